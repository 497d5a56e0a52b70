// Package aggregate is the service that appends watchers' messages to the log in Postgres, and folds it.
package aggregate

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/platform/bus"
	"github.com/statusfold/statusfold/internal/platform/service"
	"github.com/statusfold/statusfold/internal/platform/store"
)

const (
	partPostgres = "Postgres"
	partNATS     = "NATS"
	pollInterval = 500 * time.Millisecond
)

func partOf(cluster string) string { return "cluster " + cluster }

// Aggregator folds its share of the clusters.
type Aggregator struct {
	config      Config
	id          string
	projections []*fold.Projection
	store       *store.Store
	bus         *bus.Conn
	log         *slog.Logger
	health      *service.Health
	metrics     *metrics
	// retaining admits one cluster's retention at a time, which leaves the pool's connections to commits.
	retaining *semaphore.Weighted

	// Only Run's goroutine uses the rest.
	sessions              map[string]*running
	migrated, haveStreams bool
}

// running is a session, seen from outside.
type running struct {
	lease *store.Lease
	stop  context.CancelFunc
	done  chan struct{}
}

// Ready returns nil when Postgres and NATS answer, and every cluster held is being folded.
func (a *Aggregator) Ready() error { return a.health.Ready() }

// Run keeps taking this aggregator's share of the clusters until ctx ends.
func (a *Aggregator) Run(ctx context.Context) error {
	defer a.store.Close()
	defer a.bus.Close()
	// It looks often at first: services that start together need each other.
	for going, delay := true, service.Backoff(pollInterval); going; going = service.Sleep(ctx, delay(), nil) {
		backlog, natsErr := a.pollNATS(ctx)
		a.health.Set(partNATS, natsErr)
		postgresErr := a.migrate(ctx)
		// An aggregator that cannot reach NATS stays off the roster, so that the others take its share.
		if postgresErr == nil && natsErr == nil {
			postgresErr = a.share(ctx, backlog)
		}
		a.health.Set(partPostgres, postgresErr)
		a.migrated = postgresErr == nil // what comes back may be an older backup
	}
	for _, session := range a.sessions {
		<-session.done
	}
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if err := a.store.CheckOut(leaving, a.id); err != nil && len(a.sessions) > 0 {
		a.log.Warn("could not give up the leases, which will expire", "error", err)
	}
	return nil
}

func (a *Aggregator) migrate(ctx context.Context) error {
	if a.migrated {
		return nil
	}
	return a.store.Migrate(ctx)
}

func (a *Aggregator) pollNATS(ctx context.Context) (map[string]uint64, error) {
	if !a.haveStreams {
		if err := a.bus.EnsureStreams(ctx, a.config.Streams); err != nil {
			return nil, err
		}
	}
	backlog, err := a.bus.Backlog(ctx)
	a.haveStreams = !bus.IsMissingStream(err)
	return backlog, err
}

// share takes free clusters up to a fair share, and gives up one that is over it.
func (a *Aggregator) share(ctx context.Context, backlog map[string]uint64) error {
	calling, cancel := context.WithTimeout(ctx, store.LeaseTime)
	defer cancel()
	roster, err := a.store.CheckIn(calling, a.id)
	if err != nil {
		return err
	}
	for cluster := range backlog {
		if _, known := roster.Free[cluster]; !known {
			roster.Free[cluster] = true
		}
	}
	var ended []string
	for cluster, session := range a.sessions {
		select {
		case <-session.done:
			delete(a.sessions, cluster)
			ended = append(ended, cluster)
		default:
			a.metrics.backlog.WithLabelValues(cluster).Set(float64(backlog[cluster]))
		}
	}
	defer func() {
		for _, cluster := range ended {
			if a.sessions[cluster] == nil {
				a.health.Set(partOf(cluster), nil) // it is somebody else's now
			}
		}
	}()

	fair := (len(roster.Free) + roster.Aggregators - 1) / max(roster.Aggregators, 1)
	if len(a.sessions) > fair {
		cluster := slices.Max(slices.Collect(maps.Keys(a.sessions)))
		a.log.Info("handing a cluster to another aggregator", "cluster", cluster)
		a.sessions[cluster].stop()
		<-a.sessions[cluster].done
		return a.sessions[cluster].lease.Release(calling)
	}
	for _, cluster := range slices.Sorted(maps.Keys(roster.Free)) {
		if !roster.Free[cluster] || a.sessions[cluster] != nil || len(a.sessions) == fair {
			continue
		}
		lease, err := a.store.Acquire(calling, cluster, a.id)
		if err != nil {
			return err
		}
		if lease != nil {
			if !slices.Contains(ended, cluster) {
				a.health.Set(partOf(cluster), service.ErrStarting)
			}
			a.start(ctx, lease)
		}
	}
	return nil
}

func (a *Aggregator) start(ctx context.Context, lease *store.Lease) {
	ctx, stop := context.WithCancel(ctx)
	session := &running{lease: lease, stop: stop, done: make(chan struct{})}
	a.sessions[lease.Cluster] = session
	go func() {
		defer close(session.done)
		defer stop()
		if err := a.runSession(ctx, lease); ctx.Err() == nil {
			a.health.Set(partOf(lease.Cluster), err)
		}
	}()
}
