package web

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/query/audit"
)

// tally counts outputs. One output may be both unhealthy and out of sync.
type tally struct {
	Attention int `json:"attention"`
	Unhealthy int `json:"unhealthy"`
	Drifted   int `json:"drifted"`
	Contested int `json:"contested"`
	Failed    int `json:"failed"`
	All       int `json:"all"`
}

func (t *tally) add(count audit.Count) {
	t.All += count.Outputs
	outOfSync := map[string]*int{"drifted": &t.Drifted, "contested": &t.Contested, "failed": &t.Failed}[count.Sync]
	if outOfSync != nil {
		*outOfSync += count.Outputs
	}
	if count.Health.Unhealthy() {
		t.Unhealthy += count.Outputs
	}
	if outOfSync != nil || count.Health.Unhealthy() {
		t.Attention += count.Outputs
	}
}

// figure is one of a tally's counts, and the value of "show" that lists its outputs.
type figure struct {
	Show, Title string
	Count       int
	Look        look
}

// Figures lists the counts in the order of the page.
func (t tally) Figures() []figure {
	return []figure{
		{"attention", "Need attention", t.Attention, look{"bad", "alert", ""}},
		{"unhealthy", "Unhealthy", t.Unhealthy, healthLook(fold.Bad)},
		{"drifted", "Drifted", t.Drifted, syncLook("drifted")},
		{"contested", "Contested", t.Contested, syncLook("contested")},
		{"failed", "Write failed", t.Failed, syncLook("failed")},
		{"all", "All objects", t.All, look{"plain", "all", ""}},
	}
}

type kindTally struct {
	Cluster  string `json:"cluster"`
	APIGroup string `json:"api_group"`
	Kind     string `json:"kind"`
	tally
}

// GroupKind is the kind as links spell it.
func (k kindTally) GroupKind() string {
	return event.GroupKind{Group: k.APIGroup, Kind: k.Kind}.String()
}

type overviewPage struct {
	Now      time.Time       `json:"now"`
	Clusters []audit.Cluster `json:"clusters"`
	Totals   tally           `json:"totals"`
	Kinds    []kindTally     `json:"kinds"`
	Outputs  []audit.Output  `json:"outputs"`
	paging
	Transitions []event.Transition `json:"transitions"`

	Shown        figure   `json:"-"`
	ClusterNames []string `json:"-"`
}

const (
	latestTransitions = 12
	maxKindRows       = 30
)

// WorstKinds keeps the table short for a fleet.
func (p *overviewPage) WorstKinds() []kindTally { return p.Kinds[:min(len(p.Kinds), maxKindRows)] }

func overview(ctx context.Context, r *request) (any, error) {
	scope, err := r.scope(ctx)
	if err != nil {
		return nil, err
	}
	p := &overviewPage{Now: r.now, Clusters: r.clustersIn(scope), Kinds: []kindTally{}, ClusterNames: r.clusterNames()}
	if p.paging, err = r.paging(maxPage); err != nil {
		return nil, err
	}
	filter := audit.OutputFilter{Scope: scope, Search: r.query.Get("q"), WorstFirst: true, Limit: pageSize, Offset: p.offset()}
	counts, err := r.Counts(ctx, filter)
	if err != nil {
		return nil, err
	}
	p.sum(counts)

	show := cmp.Or(r.query.Get("show"), "attention")
	if filter.Search != "" && !r.query.Has("show") {
		show = "all"
	}
	figures := p.Totals.Figures()
	at := slices.IndexFunc(figures, func(f figure) bool { return f.Show == show })
	if at < 0 {
		return nil, badInput("show must be attention, unhealthy, drifted, contested, failed or all")
	}
	p.Shown = figures[at]
	switch p.count(p.Shown.Count); show {
	case "attention":
		filter.Troubled = true
	case "unhealthy":
		filter.Unhealthy = true
	case "drifted", "contested", "failed":
		filter.Sync = show
	}
	if p.Outputs, _, err = r.Outputs(ctx, filter); err != nil {
		return nil, err
	}
	p.Transitions, err = r.newestTransitions(ctx, audit.TransitionFilter{Scope: audit.Scope{Cluster: scope.Cluster}, Limit: latestTransitions})
	return p, err
}

// sum takes counts in which those of one cluster and kind are together.
func (p *overviewPage) sum(counts []audit.Count) {
	for _, count := range counts {
		last := len(p.Kinds) - 1
		if last < 0 || p.Kinds[last].Cluster != count.Cluster || p.Kinds[last].APIGroup != count.APIGroup || p.Kinds[last].Kind != count.Kind {
			p.Kinds, last = append(p.Kinds, kindTally{Cluster: count.Cluster, APIGroup: count.APIGroup, Kind: count.Kind}), last+1
		}
		p.Kinds[last].add(count)
		p.Totals.add(count)
	}
	slices.SortStableFunc(p.Kinds, func(a, b kindTally) int { return cmp.Compare(b.Attention, a.Attention) })
}

func (r *request) clustersIn(scope audit.Scope) []audit.Cluster {
	return slices.DeleteFunc(slices.Clone(r.clusters), func(c audit.Cluster) bool { return scope.Cluster != "" && c.Name != scope.Cluster })
}

func (r *request) clusterNames() (names []string) {
	for _, c := range r.clusters {
		names = append(names, c.Name)
	}
	return names
}
