package audit

import (
	"context"
	"slices"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
)

// Spell is a time when a condition kept its status, cut to a window. Its reason and message are those that it began with.
type Spell struct {
	Type    string      `json:"type"`
	Status  string      `json:"status"`
	Reason  string      `json:"reason"`
	Message string      `json:"message"`
	Health  fold.Health `json:"health"`
	From    time.Time   `json:"from"`
	To      time.Time   `json:"to"`
}

const spellMessageBytes = 250

// Spells returns those of a target in a closed window, oldest first. It reads at most limit versions:
// if the window has more, the answer covers only its end, from since on.
// Transitions would not do, since an object's first sighting and its deletion make none.
func (r *Reader) Spells(ctx context.Context, t Target, window Window, limit int) (spells []Spell, since time.Time, err error) {
	type step struct {
		at         time.Time
		conditions []fold.Condition
	}
	steps, err := collect(ctx, r, func(s *step) []any { return []any{&s.at, &s.conditions} }, `
		SELECT valid_from, CASE WHEN NOT ended THEN notes -> 'conditions' END FROM audit.output_versions
		WHERE output_id = $1 AND valid_from <= $3
			AND valid_from >= coalesce((SELECT max(valid_from) FROM audit.output_versions WHERE output_id = $1 AND valid_from <= $2), $2)
		ORDER BY valid_from DESC, seq DESC LIMIT $4`, t.ID, window.Since, window.Until, limit)
	if since = window.Since; len(steps) == limit && steps[limit-1].at.After(since) {
		since = steps[limit-1].at
	}
	// Of the versions that share a time, only the last was ever in force.
	steps = slices.CompactFunc(steps, func(a, b step) bool { return a.at.Equal(b.at) })
	spells, latest := []Spell{}, map[string]int{}
	for i, s := range slices.Backward(steps) {
		from, to := s.at, window.Until
		if i > 0 {
			to = steps[i-1].at
		}
		if from.Before(since) {
			from = since
		}
		for _, c := range s.conditions {
			if at, seen := latest[c.Type]; seen && spells[at].To.Equal(from) && spells[at].Status == c.Status && spells[at].Health == c.Health {
				spells[at].To = to
			} else if to.After(from) {
				latest[c.Type] = len(spells)
				spells = append(spells, Spell{c.Type, c.Status, c.Reason, event.Cut(c.Message, spellMessageBytes), c.Health, from, to})
			}
		}
	}
	return spells, since, err
}

// SampleChanges cuts a closed window into slices, and returns the time of a target's last change in each that has one.
func (r *Reader) SampleChanges(ctx context.Context, t Target, window Window, slices int) ([]time.Time, error) {
	return collect(ctx, r, func(at *time.Time) []any { return []any{at} }, `
		SELECT v.valid_from FROM generate_series(0, $4::int - 1) i
		CROSS JOIN LATERAL (
			SELECT valid_from FROM audit.output_versions
			WHERE output_id = $1 AND changed AND valid_from > $2::timestamptz + i * $5::interval
				AND valid_from <= least($2::timestamptz + (i + 1) * $5::interval, $3)
			ORDER BY valid_from DESC LIMIT 1) v
		ORDER BY i`, t.ID, window.Since, window.Until, slices, window.Until.Sub(window.Since)/time.Duration(slices)+time.Microsecond)
}

// Bearings places a moment among a target's changes. A field is nil where there is no such change.
type Bearings struct {
	// First is the oldest that is stored. Previous is the one before that in force, and Next the one after.
	First    *time.Time `json:"first_change"`
	Previous *time.Time `json:"previous_change"`
	Next     *time.Time `json:"next_change"`
}

// Bearings counts changes that share a time as one.
func (r *Reader) Bearings(ctx context.Context, t Target, at time.Time) (b Bearings, err error) {
	err = r.db.QueryRow(ctx, `
		WITH change AS NOT MATERIALIZED (SELECT valid_from FROM audit.output_versions WHERE output_id = $1 AND changed)
		SELECT (SELECT min(valid_from) FROM change),
			(SELECT max(valid_from) FROM change WHERE valid_from < (SELECT max(valid_from) FROM change WHERE valid_from <= $2)),
			(SELECT min(valid_from) FROM change WHERE valid_from > $2)`, t.ID, orForever(at)).Scan(&b.First, &b.Previous, &b.Next)
	return b, err
}
