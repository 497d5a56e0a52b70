package web

import (
	"context"
	"slices"
	"time"

	"github.com/statusfold/statusfold/internal/query/audit"
)

// These bound a page's work, whatever the length of a history.
const (
	maxVersions   = 2000
	changeSlices  = 120
	listedChanges = 12
)

// history is what the pages with a timeline have in common.
type history struct {
	period
	audit.Bearings
	Spells []audit.Spell   `json:"conditions"`
	Gaps   []audit.Gap     `json:"gaps"`
	Drift  []audit.Stretch `json:"drift"`
	// Changes are the last few up to the moment or, with none picked, up to the window's end. The newest is first.
	Changes []audit.Change `json:"changes"`

	Timeline *timeline `json:"-"`
}

// history reads a target's. A target with no ID has never had an output, and has only gaps and drift.
func (r *request) history(ctx context.Context, cluster *audit.Cluster, t audit.Target, here link, at time.Time) (h history, err error) {
	h.Spells, h.Changes = []audit.Spell{}, []audit.Change{}
	if t.ID != "" {
		if h.Bearings, err = r.Bearings(ctx, t, at); err != nil {
			return h, err
		}
	}
	if h.period, err = r.period(here, at, h.First); err != nil {
		return h, err
	}
	var samples []time.Time
	if t.ID != "" {
		if samples, err = r.readVersions(ctx, &h, t, cluster.RetainedFrom); err != nil {
			return h, err
		}
	}
	if h.Gaps, err = r.Gaps(ctx, t.Cluster, h.window(), t.Projection); err != nil {
		return h, err
	}
	h.Drift, err = r.Drift(ctx, t, h.window())
	h.draw(samples)
	return h, err
}

func (r *request) readVersions(ctx context.Context, h *history, t audit.Target, retained *time.Time) (samples []time.Time, err error) {
	window := h.window()
	if window.Until.After(r.now) {
		window.Until = r.now
	}
	// Before the cut-off, what is left of a history is incomplete.
	if retained != nil && retained.After(window.Since) {
		window.Since = *retained
	}
	var since time.Time
	if h.Spells, since, err = r.Spells(ctx, t, window, maxVersions); err != nil {
		return nil, err
	}
	if h.Narrowed = since.After(window.Since); h.Narrowed {
		h.Since = h.Until.Add(-bounded(h.Until.Sub(since)))
	}
	listed := audit.Window{Until: h.Until}
	if h.Picked {
		listed.Until = h.At
	}
	if h.Changes, err = r.History(ctx, t, listed, listedChanges); err != nil {
		return nil, err
	}
	slices.Reverse(h.Changes)
	return r.SampleChanges(ctx, t, h.window(), changeSlices)
}

func (h *history) draw(samples []time.Time) {
	t := h.newTimeline()
	h.Timeline = t
	var types []string
	byType := map[string][]stretch{}
	for _, s := range h.Spells {
		if byType[s.Type] == nil {
			types = append(types, s.Type)
		}
		words := s.Status
		if s.Reason != "" {
			words += " · " + s.Reason
		}
		byType[s.Type] = append(byType[s.Type], stretch{s.From, s.To, string(s.Health), words, s.Message})
	}
	for _, name := range types {
		t.addBand(name, t.marks(name, byType[name]))
	}
	if gaps := h.mergedGaps(); len(gaps) > 0 {
		marks := t.marks("Gaps", gaps)
		t.addBand("Gaps", marks)
		t.Shades = slices.DeleteFunc(slices.Clone(marks), func(m mark) bool { return m.Pin })
	}
	h.addStretches("Drift", h.Drift, "drift", "the live object differed")
	var changes []mark
	for _, at := range samples {
		changes = append(changes, mark{X: t.x(at), Class: "change", Calm: true, Title: "Changed at " + audit.FormatTime(at), Link: h.here.With("at", at)})
	}
	t.addBand("Changes", changes)
}

func (h *history) addStretches(name string, found []audit.Stretch, class, words string) {
	var stretches []stretch
	for _, s := range found {
		stretches = append(stretches, stretch{from: s.From, to: h.orNow(s.To), class: class, words: words})
	}
	if len(stretches) > 0 {
		h.Timeline.addBand(name, h.Timeline.marks(name, stretches))
	}
}

// mergedGaps joins those that overlap, as one fault opens a gap for many kinds.
func (h *history) mergedGaps() (merged []stretch) {
	for _, gap := range h.Gaps {
		s := stretch{gap.StartedAt, h.orNow(gap.EndedAt), "gap", "changes may be missing", gap.Kind + ": " + gap.Reason}
		if last := len(merged) - 1; last < 0 || s.from.After(merged[last].to) {
			merged = append(merged, s)
		} else if s.to.After(merged[last].to) {
			merged[last].to = s.to
		}
	}
	return merged
}

func (h *history) orNow(end *time.Time) time.Time {
	if end == nil {
		return h.now
	}
	return *end
}
