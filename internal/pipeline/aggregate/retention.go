package aggregate

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/common/model"

	"github.com/statusfold/statusfold/internal/platform/service"
	"github.com/statusfold/statusfold/internal/platform/store"
)

const (
	// leastRetentionSize catches a size that was written with no unit.
	leastRetentionSize = 8 << 20
	// bytesPerCheckSecond spaces the checks of the size limit: at 5 MB a second, a twentieth of it comes between two.
	bytesPerCheckSecond = 100 << 20
)

// Retention is how long history is kept, or 0 for ever. It is a pflag.Value.
// Until it is set, the database's default holds, so that an upgrade deletes nothing that was being kept.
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

// retainByAge deletes what is older than --retention.
func (s *session) retainByAge(ctx context.Context) error {
	keep, err := s.store.Retention(ctx, s.config.Retention.keep)
	if err != nil || keep == 0 {
		return err
	}
	s.log.Info("keeping history for a limited time: see --retention", "retention", model.Duration(keep).String())
	return s.retainEvery(ctx, min(keep/20, 6*time.Hour), func() error {
		return s.deleteBefore(ctx, s.lease.Now().Add(-keep))
	})
}

// sizeCheck is the last check of --retention-size, which all clusters share.
type sizeCheck struct {
	at, cutOff time.Time
	// reached is true once any check has found the database at its limit.
	reached bool
}

// retainBySize deletes the oldest history while the database is as large as --retention-size.
func (s *session) retainBySize(ctx context.Context) error {
	limit := s.config.RetentionSize.Value()
	if limit == 0 {
		return nil
	}
	pause := min(time.Duration(limit/bytesPerCheckSecond)*time.Second, 10*time.Minute)
	// A pass that was cut short is finished first. Its rows would count as history, and more would go than must.
	finished := false
	return s.retainEvery(ctx, pause, func() (err error) {
		var cutOff time.Time
		if finished {
			cutOff, err = s.sizeCutOff(ctx, limit, pause)
			if err != nil || cutOff.IsZero() {
				return err
			}
		}
		err = s.deleteBefore(ctx, cutOff)
		finished = err == nil
		if err != nil || cutOff.IsZero() {
			return err
		}
		return s.store.Vacuum(ctx)
	})
}

// sizeCutOff measures the database, unless another cluster's pass has done so within maxAge.
func (a *Aggregator) sizeCutOff(ctx context.Context, limit int64, maxAge time.Duration) (time.Time, error) {
	if time.Since(a.sizeCheck.at) < maxAge {
		return a.sizeCheck.cutOff, nil
	}
	// The vacuum after a deletion misses what autovacuum held, or an open snapshot could still see.
	if a.sizeCheck.reached {
		if err := a.store.Vacuum(ctx); err != nil && ctx.Err() == nil {
			a.log.Warn("could not vacuum", "error", err)
		}
	}
	cutOff, err := a.store.SizeCutOff(ctx, limit)
	if err != nil {
		return time.Time{}, err
	}
	a.sizeCheck = sizeCheck{at: time.Now(), cutOff: cutOff, reached: a.sizeCheck.reached || !cutOff.IsZero()}
	if !cutOff.IsZero() {
		a.log.Info("the database has reached --retention-size, so its oldest history goes", "before", cutOff)
	}
	return cutOff, nil
}

// retainEvery runs a pass of retention beside the fold. A failure waits for the next pass, unless the lease is lost.
func (s *session) retainEvery(ctx context.Context, pause time.Duration, pass func() error) error {
	pause = max(pause, time.Second)
	for going := true; going; going = service.Sleep(ctx, pause, nil) {
		if err := s.retaining.Acquire(ctx, 1); err != nil {
			return err
		}
		err := pass()
		s.retaining.Release(1)
		switch {
		case errors.Is(err, store.ErrLeaseLost), ctx.Err() != nil:
			return err
		case err != nil:
			s.log.Warn("could not delete old rows", "error", err, "retry", pause.String())
		}
	}
	return nil
}

func (s *session) deleteBefore(ctx context.Context, cutOff time.Time) error {
	started := time.Now()
	deleted, err := s.lease.Retain(ctx, cutOff)
	if len(deleted) > 0 {
		s.log.Info("deleted old rows", "before", cutOff, "rows", deleted, "took", time.Since(started).String())
	}
	return err
}

// tidy keeps the tables quick to read. If it fails, autovacuum does the same later.
func (s *session) tidy(ctx context.Context) error {
	for service.Sleep(ctx, time.Second, nil) {
		if err := s.lease.Tidy(ctx); err != nil && ctx.Err() == nil {
			s.log.Warn("could not vacuum or analyze", "error", err)
		}
	}
	return nil
}
