// Package write is the service that compares outputs with one cluster and, in write mode, makes it hold them.
//
// It is level-triggered: whatever changes, a target is queued, and a worker
// then looks only at the latest output and the latest live object.
package write

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/workqueue"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/platform/kube"
	"github.com/statusfold/statusfold/internal/platform/service"
	"github.com/statusfold/statusfold/internal/platform/store"
)

const workers = 16

// Writer serves one cluster.
type Writer struct {
	cluster string
	writing []string
	kube    *kube.Client
	dynamic dynamic.Interface
	store   *store.Store
	log     *slog.Logger
	health  *service.Health
	metrics *metrics
}

// Ready returns nil when the fold is current and the targets are listed. A standby is ready.
func (w *Writer) Ready() error { return w.health.Ready() }

// Run works, whenever this writer is the active one, until ctx ends.
func (w *Writer) Run(ctx context.Context) error {
	defer w.store.Close()
	return w.kube.Lead(ctx, w.health, w.log, w.lead)
}

// term is all that a writer knows while it is the active one.
type term struct {
	*Writer
	queue     workqueue.TypedRateLimitingInterface[event.Key]
	recorder  *recorder
	followers sync.WaitGroup

	// mu guards the rest. It is never held during a request.
	mu       sync.Mutex
	desired  desired
	kinds    map[event.GroupKind]*liveKind
	memories map[slot]*memory
	// leftovers counts, by kind, the targets that hold conditions which we may have to remove.
	leftovers map[event.GroupKind]int
	// members has the objects that may be in each owner's set, and owners the reverse.
	members, owners links
	swept           time.Time
	sets            map[event.Key]*setMemory
}

func (w *Writer) lead(ctx context.Context) error {
	t := &term{Writer: w, recorder: newRecorder(w), kinds: map[event.GroupKind]*liveKind{}, memories: map[slot]*memory{},
		leftovers: map[event.GroupKind]int{}, members: links{}, owners: links{}, sets: map[event.Key]*setMemory{},
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[event.Key](10*time.Millisecond, time.Minute))}
	w.log.Info("comparing", "writing", w.writing)
	group, working := errgroup.WithContext(ctx)
	context.AfterFunc(working, t.queue.ShutDown)
	group.Go(func() error { w.kube.WatchCRDs(working); return nil })
	group.Go(func() error { return t.followFold(working) })
	group.Go(func() error { t.recorder.run(working, t.comparing); return nil })
	for range workers {
		group.Go(func() error { t.work(working); return nil })
	}
	err := group.Wait()
	t.followers.Wait()
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if err := t.recorder.flush(leaving, false); err != nil {
		w.log.Warn("could not record the last outcomes", "error", err)
	}
	return err
}

// errTooEarly asks for a retry: our copy of something is behind, or ahead of, the fold.
var errTooEarly = errors.New("waiting for the cluster and the fold to agree")

func (t *term) work(ctx context.Context) {
	for {
		key, shutDown := t.queue.Get()
		if shutDown || ctx.Err() != nil {
			return
		}
		t.metrics.queued.Set(float64(t.queue.Len()))
		if err := errors.Join(t.reconcileSet(ctx, key), t.reconcile(ctx, key)); err != nil {
			t.log.Debug("will try again", "target", key.String(), "error", err)
			t.queue.AddRateLimited(key)
		} else {
			t.queue.Forget(key)
		}
		t.queue.Done(key)
	}
}
