package web

import (
	"context"
	"strconv"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/query/audit"
)

// maxTransitionPage bounds the work of asking for a page by its number, which reads all before it. Older goes on without end.
const maxTransitionPage = 100

// transitionList is a page of transitions, newest first.
type transitionList struct {
	Transitions []event.Transition `json:"transitions"`
	// Older is the query string of the next page, or "" on the last.
	Older string `json:"older"`
}

func (r *Request) transitionList(ctx context.Context, f audit.TransitionFilter) (l transitionList, err error) {
	page, err := r.pageNumber()
	if err != nil {
		return l, err
	}
	if text := r.Get("before"); text != "" {
		if f.Before, err = audit.ParseTransitionCursor(text); err != nil {
			return l, BadInput("before: %v", err)
		}
	}
	page = min(page, maxTransitionPage)
	f.Limit = page*PageSize + 1
	found, err := r.NewestTransitions(ctx, f)
	passed := min(page-1, max(len(found)-1, 0)/PageSize) * PageSize
	l.Transitions, l.Older = Onward(r.Here.without("page"), found[passed:], "before", audit.TransitionCursor)
	return l, err
}

type transitionsPage struct {
	Now      time.Time       `json:"now"`
	Clusters []audit.Cluster `json:"clusters"`
	transitionList
}

func transitions(ctx context.Context, r *Request) (any, error) {
	f := audit.TransitionFilter{Window: r.listed(), Selector: r.Selector, Type: r.Get("type"), Unhealthy: r.Get("show") == "unhealthy"}
	if !f.Unhealthy && r.Get("show") != "" {
		return nil, BadInput("show must be unhealthy, or absent")
	}
	var err error
	if f.Scope, err = r.Scope(ctx); err != nil {
		return nil, err
	}
	if f.Search, err = r.search(ctx); err != nil {
		return nil, err
	}
	p := &transitionsPage{Now: r.Now, Clusters: r.shownClusters()}
	p.transitionList, err = r.transitionList(ctx, f)
	return p, err
}

type recordPage struct {
	*audit.Record
	transitionList
}

// HasPage is false for a Warning Event, which is evidence on another object, and for a Secret.
func (p *recordPage) HasPage() bool {
	return p.APIGroup != "" || p.Kind != "Event" && p.Kind != "Secret"
}

func record(ctx context.Context, r *Request) (any, error) {
	cluster, _, err := r.Subject()
	if err != nil {
		return nil, err
	}
	seq, err := strconv.ParseInt(r.Get("seq"), 10, 64)
	if err != nil {
		return nil, BadInput("seq must be an event's number")
	}
	p := &recordPage{}
	if p.Record, err = r.Record(ctx, cluster.Name, seq); err != nil {
		return nil, err
	}
	r.Suggest(audit.Window{Since: p.ObservedAt.Add(-time.Minute), Until: p.ObservedAt}) // only a gap just before it matters
	p.transitionList, err = r.transitionList(ctx, audit.TransitionFilter{Scope: audit.Scope{Cluster: cluster.Name}, Seq: seq})
	return p, err
}
