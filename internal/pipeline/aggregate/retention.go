package aggregate

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/common/model"

	"github.com/statusfold/statusfold/internal/platform/service"
	"github.com/statusfold/statusfold/internal/platform/store"
)

// Retention is how long history is kept, or 0 for ever. Until it is set, the database's default holds. It is a pflag.Value.
type Retention struct{ keep *time.Duration }

// Set takes Go's durations, and those with days, weeks and years.
func (r *Retention) Set(text string) error {
	keep, err := time.ParseDuration(text)
	if long, longErr := model.ParseDuration(text); longErr == nil {
		keep, err = time.Duration(long), nil
	}
	if err != nil || keep != 0 && keep < time.Second {
		return errors.New("write a duration of a second or more, such as 90d or 36h, or 0 to keep everything")
	}
	r.keep = &keep
	return nil
}

func (r *Retention) String() string {
	if r.keep == nil {
		return ""
	}
	return model.Duration(*r.keep).String()
}

// Type names the value in the help.
func (r *Retention) Type() string { return "duration" }

// retain deletes old rows beside the fold. A failure waits for the next pass, unless the lease is lost.
func (s *session) retain(ctx context.Context) error {
	keep, err := s.store.Retention(ctx, s.config.Retention.keep)
	if err != nil {
		return err
	}
	if keep > 0 {
		s.log.Info("keeping history for a limited time: see --retention", "retention", model.Duration(keep).String())
	}
	pause := min(max(keep/20, time.Second), 6*time.Hour)
	for going := keep > 0; going; going = service.Sleep(ctx, pause, nil) {
		if err := s.retaining.Acquire(ctx, 1); err != nil {
			return err
		}
		started, from := time.Now(), s.lease.Now().Add(-keep)
		deleted, err := s.lease.Retain(ctx, from)
		s.retaining.Release(1)
		switch {
		case errors.Is(err, store.ErrLeaseLost), ctx.Err() != nil:
			return err
		case err != nil:
			s.log.Warn("could not delete old rows", "error", err, "retry", pause.String())
		case len(deleted) > 0:
			s.log.Info("deleted old rows", "before", from, "rows", deleted, "took", time.Since(started).String())
		}
	}
	return nil
}

// tidy keeps the tables of the present small. If it fails, autovacuum does the same later.
func (s *session) tidy(ctx context.Context) error {
	for service.Sleep(ctx, time.Second, nil) {
		if err := s.lease.Tidy(ctx); err != nil && ctx.Err() == nil {
			s.log.Warn("could not vacuum the current state", "error", err)
		}
	}
	return nil
}
