package aggregate

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/platform/bus"
	"github.com/statusfold/statusfold/internal/platform/store"
)

// sealed is a folded batch. It shares nothing that the fold still changes.
type sealed struct {
	*store.Batch
	kinds      map[event.GroupKind]event.KindState
	deliveries []*bus.Delivery
}

func (s *session) seal(deliveries []*bus.Delivery) (*sealed, error) {
	for _, fault := range s.sequencer.faults {
		s.log.Error("a fold failed, so its outputs stay as they were", "error", fault)
	}
	s.sequencer.faults = nil
	batch, err := s.sequencer.flush()
	return &sealed{Batch: batch, kinds: maps.Clone(s.sequencer.engine.Kinds()), deliveries: deliveries}, err
}

// submit lets the next batch be folded while Postgres takes this one. If that fails, the session ends, and both are dropped.
func (s *session) submit(ctx context.Context, deliveries []*bus.Delivery) error {
	batch, err := s.seal(deliveries)
	if err != nil {
		return err
	}
	s.uncommitted.Add(1)
	select {
	case s.sealed <- batch:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *session) commitAll(ctx context.Context) error {
	for {
		select {
		case batch := <-s.sealed:
			if err := s.commit(ctx, batch); err != nil {
				return err
			}
			s.uncommitted.Add(-1)
		case <-ctx.Done():
			return nil
		}
	}
}

// commit acks only what is stored.
func (s *session) commit(ctx context.Context, batch *sealed) error {
	ctx, cancel := context.WithTimeout(ctx, dbTimeout)
	defer cancel()
	started := time.Now()
	if err := s.lease.Commit(ctx, batch.Batch); err != nil {
		return fmt.Errorf("committing: %w", err)
	}
	s.metrics.committed(s.lease.Cluster, batch.Batch, batch.kinds, time.Since(started))
	for _, delivery := range batch.deliveries {
		delivery.Ack()
		s.room.Release(weight(delivery))
	}
	s.logBatch(batch.Batch)
	if len(batch.Transitions) > 0 {
		s.committed.Send()
	}
	return nil
}

func (s *session) logBatch(batch *store.Batch) {
	for _, refusal := range batch.Refusals {
		s.log.Warn("refused a message", "error", refusal.Error)
	}
	for i := range batch.Records {
		if rec := &batch.Records[i]; rec.Error != "" {
			s.log.Warn("refused an object; its last good version stays in force", "object", rec.String(), "error", rec.Error)
		}
	}
}
