package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// A stream reads ahead by a few batches, each of at most this size.
const (
	streamBatchRows  = 256
	streamBatchBytes = 1 << 20
	streamBatches    = 4
)

// Stream is a query's rows, read and decoded ahead of their use in bounded memory.
type Stream[T any] struct {
	batches chan []T
	rest    []T
	// spare has batches that may be filled again.
	spare chan []T
	// err is set before batches is closed.
	err error
}

// Peek returns the next row, or nil at the end.
func (s *Stream[T]) Peek() (*T, error) {
	for len(s.rest) == 0 {
		var more bool
		s.rest, more = <-s.batches
		if !more {
			return nil, s.err
		}
	}
	return &s.rest[0], nil
}

// Skip passes the row that Peek returned.
func (s *Stream[T]) Skip() { s.rest = s.rest[1:] }

// readAhead starts a stream of the rows that read passes to its argument.
func readAhead[T any](
	ctx context.Context, scan pgx.RowToFunc[T], read func(take func(pgx.Rows) error) error,
) *Stream[T] {
	s := &Stream[T]{batches: make(chan []T, streamBatches), spare: make(chan []T, streamBatches)}
	send := func(batch []T) error {
		var own []T
		select {
		case own = <-s.spare:
		default:
		}
		select {
		case s.batches <- append(own[:0], batch...):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	go func() {
		defer close(s.batches)
		s.err = read(func(rows pgx.Rows) error { return inBatches(rows, scan, send) })
	}()
	return s
}

// stream runs a query on a connection of its own, in the history's snapshot.
func stream[T any](ctx context.Context, h *History, scan pgx.RowToFunc[T], sql string, args ...any) *Stream[T] {
	return readAhead(ctx, scan, func(take func(pgx.Rows) error) error {
		return h.inSnapshot(ctx, func(tx pgx.Tx) error {
			// An index gives the order. A sort would read the whole table before the first row.
			if _, err := tx.Exec(ctx, `SET LOCAL enable_sort = off`); err != nil {
				return err
			}
			rows, _ := tx.Query(ctx, sql, args...)
			return take(rows)
		})
	})
}

// eachAhead scans rows on another goroutine than the one that uses them, which must not keep its argument.
// It returns once they are closed.
func eachAhead[T any](ctx context.Context, rows pgx.Rows, scan pgx.RowToFunc[T], use func(*T) error) error {
	ctx, stop := context.WithCancel(ctx)
	s := readAhead(ctx, scan, func(take func(pgx.Rows) error) error { return take(rows) })
	defer func() {
		stop()
		for range s.batches { // until the other goroutine has ended
		}
	}()
	for batch := range s.batches {
		for i := range batch {
			if err := use(&batch[i]); err != nil {
				return err
			}
		}
		select {
		case s.spare <- batch:
		default:
		}
	}
	return s.err
}

// inBatches hands over rows as they arrive, in a slice that it then fills again. It closes them.
func inBatches[T any](rows pgx.Rows, scan pgx.RowToFunc[T], take func([]T) error) error {
	defer rows.Close()
	var batch []T
	var size int
	for rows.Next() {
		row, err := scan(rows)
		if err != nil {
			return err
		}
		for _, value := range rows.RawValues() {
			size += len(value)
		}
		batch = append(batch, row)
		if len(batch) == streamBatchRows || size > streamBatchBytes {
			if err := take(batch); err != nil {
				return err
			}
			batch, size = batch[:0], 0
		}
	}
	if rows.Err() != nil || len(batch) == 0 {
		return rows.Err()
	}
	return take(batch)
}
