package audit

import (
	"context"
	"time"
)

// This file has what a projection's own questions are built from.

// Collect scans each row of a query into the fields that columns points at. Its result is never nil.
func Collect[T any](ctx context.Context, r *Reader, columns func(*T) []any, sql string, args ...any) ([]T, error) {
	return collect(ctx, r, columns, sql, args...)
}

// OrForever turns "now" or "no upper bound" into a time after every record.
func OrForever(t time.Time) time.Time { return orForever(t) }

// Closest returns the few candidates that a user may have meant, best first.
func Closest(typed string, candidates []string) []string { return closest(typed, candidates) }

// Without returns what the cuts leave of a window, in order. Here a zero time is only a time long ago.
func Without(whole Window, cuts ...Window) []Window { return spansOf(whole).without(spansOf(cuts...)) }
