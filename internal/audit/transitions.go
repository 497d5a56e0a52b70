package audit

import (
	"cmp"
	"context"
	"slices"

	"github.com/statusfold/statusfold/internal/event"
)

// TransitionFilter selects transitions.
type TransitionFilter struct {
	Scope
	Window
	// Type is a condition's type, in any letter case.
	Type string
	// Unhealthy keeps those to bad or unknown.
	Unhealthy, NewlyUnhealthy bool
	// Limit keeps only that many of the newest.
	Limit int
}

// Cursor has the last seq that has been seen of each cluster.
type Cursor map[string]int64

// Cursor returns the present end of a cluster's log or, for "", of each.
func (r *Reader) Cursor(ctx context.Context, cluster string) (Cursor, error) {
	clusters, err := r.Clusters(ctx, cluster)
	cursor := Cursor{}
	for _, c := range clusters {
		cursor[c.Name] = c.Seq
	}
	return cursor, err
}

// Transitions returns those that a filter selects, oldest first.
func (r *Reader) Transitions(ctx context.Context, f TransitionFilter) ([]event.Transition, error) {
	transitions, _, err := r.TransitionsAfter(ctx, f, nil)
	return transitions, err
}

// TransitionsAfter is Transitions for those that were committed after a cursor. Called again with the cursor
// that it returns, it misses none and repeats none.
func (r *Reader) TransitionsAfter(ctx context.Context, f TransitionFilter, after Cursor) ([]event.Transition, Cursor, error) {
	next, err := r.Cursor(ctx, f.Cluster)
	if err != nil {
		return nil, after, err
	}
	all := []event.Transition{}
	for cluster, last := range next {
		if last <= after[cluster] {
			continue
		}
		f.Cluster = cluster
		found, err := r.transitionsBetween(ctx, f, after[cluster], last)
		if err != nil {
			return nil, after, err
		}
		slices.Reverse(found)
		all = append(all, found...)
	}
	slices.SortStableFunc(all, func(a, b event.Transition) int {
		return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Cluster, b.Cluster))
	})
	if f.Limit > 0 {
		all = all[max(len(all)-f.Limit, 0):]
	}
	return all, next, nil
}

func (r *Reader) transitionsBetween(ctx context.Context, f TransitionFilter, after, last int64) ([]event.Transition, error) {
	c := where(f.Scope)
	c.args["after"], c.args["last"], c.args["limit"] = after, last, orAll(f.Limit)
	c.args["since"], c.args["until"], c.args["type"] = f.Since, f.Until, f.Type
	c.add(!f.Since.IsZero(), "at >= @since")
	c.add(!f.Until.IsZero(), "at <= @until")
	c.add(f.Type != "", "lower(type) = lower(@type)")
	c.add(f.Unhealthy, "health IN ('bad', 'unknown')")
	c.add(f.NewlyUnhealthy, "newly_unhealthy")
	return collect(ctx, r, func(t *event.Transition) []any {
		return []any{&t.Cluster, &t.APIGroup, &t.Kind, &t.Namespace, &t.Name, &t.Type, &t.FromStatus, &t.ToStatus,
			&t.Reason, &t.Message, &t.Health, &t.NewlyUnhealthy, &t.At, &t.CauseSeq, &t.Seq, &t.Position}
	}, `
		SELECT cluster, api_group, kind, namespace, name, type, from_status, to_status, reason, message, health, newly_unhealthy, at, cause_seq, seq, position
		FROM audit.transitions o WHERE seq > @after AND seq <= @last AND `+c.String()+`
		ORDER BY seq DESC, position DESC LIMIT @limit`, c.args)
}
