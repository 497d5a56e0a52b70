package bus

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/statusfold/statusfold/internal/event"
)

// Limits size the streams.
type Limits struct {
	Replicas int
	// MessagesPerCluster bounds one cluster's backlog, so that it cannot crowd out the others.
	MessagesPerCluster int64
}

// EnsureStreams creates the streams, or brings them in line with the limits.
func (c *Conn) EnsureStreams(ctx context.Context, limits Limits) error {
	if err := c.Connected(); err != nil {
		return err
	}
	for _, config := range []jetstream.StreamConfig{{
		Name:        TransitionStream,
		Description: "Condition transitions, as CloudEvents",
		Subjects:    []string{transitionPrefix + ">"},
		Discard:     jetstream.DiscardOld,
		MaxAge:      7 * 24 * time.Hour,
		MaxMsgs:     200_000,
	}, {
		Name:                 EventStream,
		Description:          "Changes on their way from watchers to the log",
		Subjects:             []string{eventPrefix + "*"},
		Retention:            jetstream.WorkQueuePolicy,
		Discard:              jetstream.DiscardNew,
		DiscardNewPerSubject: true,
		MaxMsgsPerSubject:    limits.MessagesPerCluster,
	}} {
		config.Replicas, config.Storage = limits.Replicas, jetstream.FileStorage
		if _, err := c.js.CreateOrUpdateStream(ctx, config); err != nil {
			return fmt.Errorf("creating stream %s: %w", config.Name, err)
		}
	}
	return nil
}

// Backlog returns the number of waiting messages of each cluster that has any.
func (c *Conn) Backlog(ctx context.Context) (map[string]uint64, error) {
	if err := c.Connected(); err != nil {
		return nil, err
	}
	if _, err := c.js.Stream(ctx, TransitionStream); err != nil {
		return nil, err
	}
	stream, err := c.js.Stream(ctx, EventStream)
	if err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(eventPrefix+"*"))
	if err != nil {
		return nil, err
	}
	backlog := map[string]uint64{}
	for subject, count := range info.State.Subjects {
		if cluster := strings.TrimPrefix(subject, eventPrefix); event.CheckClusterName(cluster) == nil {
			backlog[cluster] = count
		}
	}
	return backlog, nil
}

// IsMissingStream reports whether [Conn.EnsureStreams] would cure the error.
func IsMissingStream(err error) bool { return errors.Is(err, jetstream.ErrStreamNotFound) }

// IsFull reports whether a publish failed because the stream has no room.
func IsFull(err error) bool {
	const storeFailed, noResources = 10077, 10023
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (refusal.ErrorCode == storeFailed || refusal.ErrorCode == noResources)
}

// Forget drops a cluster's waiting messages and its consumer.
func (c *Conn) Forget(ctx context.Context, cluster string) error {
	stream, err := c.js.Stream(ctx, EventStream)
	if err != nil {
		return err
	}
	if err := deleteConsumers(ctx, stream, cluster); err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(EventSubject(cluster)))
}
