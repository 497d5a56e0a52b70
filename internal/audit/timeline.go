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

// spellMessageLength is in characters.
const spellMessageLength = 250

// Spells returns those of a target in a closed window, oldest first. It reads at most limit transitions:
// if the window has more, the answer covers only its end, from since on.
func (r *Reader) Spells(ctx context.Context, t Target, window Window, limit int) (spells []Spell, since time.Time, err error) {
	steps, err := collect(ctx, r, func(s *Spell) []any { return []any{&s.Type, &s.Status, &s.Reason, &s.Message, &s.Health, &s.From} }, `
		SELECT type, coalesce(to_status, ''), reason, left(message, $5), health, at FROM audit.output_transitions
		WHERE output_id = $1 AND at > $2 AND at <= $3 ORDER BY at DESC, seq DESC, position DESC LIMIT $4`,
		t.ID, window.Since, window.Until, limit+1, spellMessageLength)
	if err != nil {
		return nil, since, err
	}
	if since = window.Since; len(steps) > limit {
		since = steps[limit].From
		steps = slices.DeleteFunc(steps, func(s Spell) bool { return !s.From.After(since) })
	}
	slices.Reverse(steps)
	atStart, _, err := r.Outputs(ctx, OutputFilter{Scope: t.Scope(), Projection: t.Projection, At: since})
	for _, output := range atStart {
		for _, c := range output.Conditions {
			if output.ID == t.ID && !slices.ContainsFunc(spells, func(s Spell) bool { return s.Type == c.Type }) {
				message := event.Cut(c.Message, spellMessageLength)
				spells = append(spells, Spell{Type: c.Type, Status: c.Status, Reason: c.Reason, Message: message, Health: c.Health, From: since})
			}
		}
	}
	spells = append(spells, steps...)
	ends := map[string]time.Time{}
	for i, s := range slices.Backward(spells) {
		end, followed := ends[s.Type]
		if !followed {
			end = window.Until
		}
		spells[i].To, ends[s.Type] = end, s.From
	}
	return slices.DeleteFunc(spells, func(s Spell) bool { return s.Health == fold.Removed || !s.To.After(s.From) }), since, err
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
