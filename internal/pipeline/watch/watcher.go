// Package watch is the service that publishes one cluster's changes to JetStream.
package watch

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/platform/bus"
	"github.com/statusfold/statusfold/internal/platform/kube"
	"github.com/statusfold/statusfold/internal/platform/service"
)

// Watcher follows one cluster.
type Watcher struct {
	cluster   string
	settings  event.Settings
	digestKey []byte
	audit     AuditConfig
	kube      *kube.Client
	bus       *bus.Conn
	log       *slog.Logger
	health    *service.Health
	metrics   *metrics
	// logs is nil without --logs.
	logs *logReader

	controls    chan bus.Control
	reconnected service.Signal
	// wire and body are the publisher's scratch space.
	wire, body []byte
}

// Ready returns nil when every kind that a projection needs is listed and NATS takes messages. A standby is ready.
func (w *Watcher) Ready() error { return w.health.Ready() }

// Run publishes, whenever this watcher is the active one, until ctx ends.
func (w *Watcher) Run(ctx context.Context) error {
	defer w.bus.Close()
	err := w.bus.OnControl(w.cluster, func(control bus.Control) {
		select {
		case w.controls <- control:
		default: // it will be repeated
		}
	})
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	if w.audit.Listen != "" {
		group.Go(func() error { return w.serveAudit(ctx) })
	}
	group.Go(func() error { return w.kube.Lead(ctx, w.health, w.log, w.lead) })
	return group.Wait()
}

func (w *Watcher) lead(ctx context.Context) error {
	out := newOutbox(w.kube.UID(), w.settings, w.log, w.metrics)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { w.kube.WatchCRDs(ctx); return nil })
	group.Go(func() error { newPlanner(w, out).run(ctx); return nil })
	group.Go(func() error { w.publish(ctx, out); return nil })
	group.Go(func() error {
		for service.Sleep(ctx, time.Second, nil) {
			out.releaseDue(time.Now())
		}
		return nil
	})
	if w.logs != nil {
		group.Go(func() error { w.logs.run(ctx); return nil })
	}
	group.Go(func() error { return w.obey(ctx, out) })
	return group.Wait()
}

// obey opens a new epoch whenever the aggregator may have missed something.
func (w *Watcher) obey(ctx context.Context, out *outbox) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-w.reconnected:
			// JetStream syncs its files lazily, so a server that was away may have lost what it acked.
			if kube.Leading(ctx) {
				out.reopen("the watcher lost its connection to NATS")
			}
		case control := <-w.controls:
			switch {
			case !out.inEpoch(control.Epoch):
			case control.Refusal != "":
				return errors.New(control.Refusal)
			case control.Heartbeat:
				out.heartbeat()
			default:
				out.reopen("the aggregator asked for a snapshot")
			}
		}
	}
}
