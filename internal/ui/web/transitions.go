package web

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/query/audit"
)

// maxTransitionPages bounds the work: each page reads those before it. The parameter until goes further back.
const maxTransitionPages = 20

type transitionsPage struct {
	Now         time.Time          `json:"now"`
	Clusters    []audit.Cluster    `json:"clusters"`
	Transitions []event.Transition `json:"transitions"`
	// Older is the query string of the next page, or "" on the last.
	Older        string   `json:"older"`
	ClusterNames []string `json:"-"`
}

func (r *request) newestTransitions(ctx context.Context, f audit.TransitionFilter) ([]event.Transition, error) {
	found, err := r.Transitions(ctx, f)
	slices.Reverse(found)
	return found, err
}

func transitions(ctx context.Context, r *request) (any, error) {
	f := audit.TransitionFilter{Type: r.query.Get("type"), Unhealthy: r.query.Get("show") == "unhealthy"}
	if !f.Unhealthy && r.query.Has("show") {
		return nil, badInput("show must be unhealthy, or absent")
	}
	place, err := r.paging(maxTransitionPages)
	if err != nil {
		return nil, err
	}
	if f.Scope, err = r.scope(ctx); err != nil {
		return nil, err
	}
	if f.Window, err = r.window(); err != nil {
		return nil, err
	}
	f.Limit = place.offset() + pageSize + 1
	found, err := r.newestTransitions(ctx, f)
	p := &transitionsPage{Now: r.now, Clusters: r.clustersIn(f.Scope), ClusterNames: r.clusterNames()}
	if p.Transitions = found[min(place.offset(), len(found)):]; len(p.Transitions) > pageSize {
		older := link{Query: r.query}.With("page", place.Page+1)
		if place.Page == maxTransitionPages {
			older = older.With("page", "", "until", p.Transitions[pageSize].At)
		}
		p.Transitions, p.Older = p.Transitions[:pageSize], older.parameters()
	}
	return p, err
}

type recordPage struct {
	*audit.Record
	// Tracked says that the object has a timeline of its own.
	Tracked bool `json:"-"`
}

func record(ctx context.Context, r *request) (any, error) {
	cluster, err := r.cluster()
	if err != nil {
		return nil, err
	}
	seq, err := strconv.ParseInt(r.query.Get("seq"), 10, 64)
	if err != nil {
		return nil, badInput("seq must be an event's number")
	}
	found, err := r.Record(ctx, cluster.Name, seq, pageSize)
	if err != nil {
		return nil, err
	}
	targets, err := r.Targets(ctx, found.Scope(), 1)
	return &recordPage{Record: found, Tracked: len(targets) > 0}, err
}
