package audit

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// Caveat is a reason to doubt that an answer is what the cluster held.
type Caveat struct {
	Cluster string     `json:"cluster"`
	Kind    CaveatKind `json:"kind"`
	Message string     `json:"message"`
}

// CaveatKind sorts caveats for programs.
type CaveatKind string

// The kinds of caveat.
const (
	Stale           CaveatKind = "stale"
	InGap           CaveatKind = "gap"
	BeforeLog       CaveatKind = "before-log"
	BeforeRetention CaveatKind = "before-retention"
	InFuture        CaveatKind = "future"
	Drifted         CaveatKind = "drifted"
)

// maxCaveatsOfAKind keeps a long window's caveats readable.
const maxCaveatsOfAKind = 3

// Caveats returns those for a window, or a [Moment], on a cluster or, for "", on all.
// With targets, it keeps to the gaps that bear on them, and adds their drift.
func (r *Reader) Caveats(ctx context.Context, cluster string, window Window, targets ...Target) ([]Caveat, error) {
	clusters, err := r.Clusters(ctx, cluster)
	if err != nil {
		return nil, err
	}
	caveats := []Caveat{}
	for _, c := range clusters {
		own := slices.DeleteFunc(slices.Clone(targets), func(t Target) bool { return t.Cluster != c.Name })
		if len(own) == 0 && len(targets) > 0 {
			continue
		}
		gaps, err := r.gapCaveats(ctx, &c, window, own)
		if err != nil {
			return nil, err
		}
		drift, err := r.driftCaveats(ctx, c.Name, window, own)
		if err != nil {
			return nil, err
		}
		caveats = slices.Concat(caveats, c.reach(window), gaps, drift)
	}
	return append([]Caveat{}, caveats...), nil
}

// reach says where a window lies outside what the log covers.
func (c *Cluster) reach(window Window) []Caveat {
	var caveats []Caveat
	add := func(kind CaveatKind, format string, args ...any) {
		caveats = append(caveats, Caveat{Cluster: c.Name, Kind: kind, Message: fmt.Sprintf(format, args...)})
	}
	until := orForever(window.Until)
	switch {
	case c.Watermark == nil:
		add(Stale, "the answer is stale: nothing has been folded yet")
	case c.Stale && until.After(*c.Watermark):
		add(Stale, "the answer is stale: nothing has been folded since %s (%s ago), so check the watcher and the aggregator",
			FormatTime(*c.Watermark), Age(*c.Watermark, c.Now))
	}
	switch {
	case c.StartedAt != nil && until.Before(*c.StartedAt):
		add(BeforeLog, "that time is before the log starts, at %s", FormatTime(*c.StartedAt))
	case c.RetainedFrom != nil && window.Since.Before(*c.RetainedFrom) && (c.StartedAt == nil || c.StartedAt.Before(*c.RetainedFrom)):
		add(BeforeRetention, "retention has deleted history before %s, so anything earlier is incomplete", FormatTime(*c.RetainedFrom))
	case !window.present() && window.Since.After(c.Now.Add(StaleAfter)):
		add(InFuture, "%s is in the future", FormatTime(window.Since))
	}
	return caveats
}

func (r *Reader) gapCaveats(ctx context.Context, c *Cluster, window Window, targets []Target) ([]Caveat, error) {
	var projections []string
	for _, t := range targets {
		projections = append(projections, t.Projection)
	}
	gaps, err := r.Gaps(ctx, c.Name, window, projections...)
	if err != nil {
		return nil, err
	}
	var messages, open []string
	// One fault opens a gap for many kinds at once.
	for len(gaps) > 0 {
		first, ended := gaps[0], gaps[0].EndedAt
		var kinds []string
		gaps = slices.DeleteFunc(gaps, func(g Gap) bool {
			if !g.StartedAt.Equal(first.StartedAt) || g.Reason != first.Reason {
				return false
			}
			if kinds = append(kinds, g.Kind); g.EndedAt == nil {
				open = append(open, g.Kind)
			}
			if ended != nil && (g.EndedAt == nil || g.EndedAt.After(*ended)) {
				ended = g.EndedAt
			}
			return true
		})
		messages = append(messages, fmt.Sprintf("in a gap %s: changes to %s may have been missed (%s)",
			span(first.StartedAt, ended), FirstFew(kinds, 4), first.Reason))
	}
	caveats := latestFew(c.Name, InGap, messages, "audit.gaps")
	// A kind that has never been known has no gap.
	var unknown []string
	for _, kind := range c.UnknownKinds {
		if window.Until.IsZero() && !slices.Contains(open, kind.Kind) && mayRead(projections, kind.GroupKind) {
			unknown = append(unknown, kind.Kind)
		}
	}
	if len(unknown) > 0 {
		caveats = append(caveats, Caveat{Cluster: c.Name, Kind: InGap,
			Message: "outputs stand still while these kinds are unknown: " + FirstFew(unknown, 4) + " ('statusfold status' says why)"})
	}
	return caveats, nil
}

func (r *Reader) driftCaveats(ctx context.Context, cluster string, window Window, targets []Target) ([]Caveat, error) {
	var messages []string
	for _, t := range targets {
		stretches, err := r.Drift(ctx, t, window)
		if err != nil {
			return nil, err
		}
		for _, s := range stretches {
			messages = append(messages, fmt.Sprintf("the live %s differed from this %s", t.Key(), span(s.From, s.To)))
		}
	}
	return latestFew(cluster, Drifted, messages, "audit.drift"), nil
}

func latestFew(cluster string, kind CaveatKind, messages []string, view string) []Caveat {
	if earlier := len(messages) - maxCaveatsOfAKind; earlier > 0 {
		messages = append(messages[earlier:], fmt.Sprintf("%s has %d more from earlier", view, earlier))
	}
	var caveats []Caveat
	for _, message := range messages {
		caveats = append(caveats, Caveat{Cluster: cluster, Kind: kind, Message: message})
	}
	return caveats
}

func span(from time.Time, to *time.Time) string {
	if to == nil {
		return "since " + FormatTime(from)
	}
	return "from " + FormatTime(from) + " to " + FormatTime(*to)
}

// Stretch is an unbroken time when a target differed from its output. To is nil while it lasts.
type Stretch struct {
	From time.Time  `json:"valid_from"`
	To   *time.Time `json:"valid_to"`
}

// Drift returns a target's stretches that touch a window, oldest first.
func (r *Reader) Drift(ctx context.Context, t Target, window Window) ([]Stretch, error) {
	c := where(t.Scope())
	c.args["projection"], c.args["since"], c.args["until"] = t.Projection, window.Since, orForever(window.Until)
	return collect(ctx, r, func(s *Stretch) []any { return []any{&s.From, &s.To} }, `
		SELECT since, CASE WHEN every(valid_to IS NOT NULL) THEN max(valid_to) END FROM audit.drift o
		WHERE `+c.String()+` AND projection = @projection AND since <= @until AND (valid_to IS NULL OR valid_to > @since)
		GROUP BY since ORDER BY since`, c.args)
}
