package watch

import (
	"bytes"
	"crypto/rand"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/platform/service"
)

const (
	// maxLiveBytes bounds the live changes that wait. A snapshot shares its bytes with the cache, and does not count.
	maxLiveBytes  = 32 << 20
	envelopeBytes = 512
)

// outbox holds every followed kind's trimmed objects, and the numbered messages that wait
// to be published. One lock covers both, so a snapshot is exactly what the messages before it add up to.
type outbox struct {
	clusterUID string
	settings   event.Settings
	log        *slog.Logger
	metrics    *metrics
	filled     service.Signal

	mu    sync.Mutex
	kinds map[event.GroupKind]*kindCache
	// watching is the full list of kinds, or nil while that is not known.
	watching  []event.GroupKind
	epoch     string
	counter   int64
	queue     []*queued
	liveBytes int
}

type queued struct {
	event.Message
	weight int
}

// kindCache is one follower's objects. Its state is Unwatched until the follower first reports.
type kindCache struct {
	kind    event.GroupKind
	state   event.KindState
	objects map[event.Key]*cached
}

// cached is never changed once it is in a kindCache.
type cached struct {
	change event.Change
	stamps stamps
	wants  []fold.Need
}

func newOutbox(clusterUID string, settings event.Settings, log *slog.Logger, metrics *metrics) *outbox {
	o := &outbox{clusterUID: clusterUID, settings: settings, log: log, metrics: metrics,
		filled: service.NewSignal(), kinds: map[event.GroupKind]*kindCache{}}
	o.open("the watcher started")
	return o
}

func (o *outbox) push(m event.Message, weight int) {
	o.counter++
	m.ClusterUID, m.Epoch, m.Counter, m.Time = o.clusterUID, o.epoch, o.counter, time.Now()
	o.queue = append(o.queue, &queued{Message: m, weight: weight})
	o.liveBytes += weight
	o.filled.Send()
}

// open starts an epoch behind whatever still waits, so that no change is dropped needlessly.
func (o *outbox) open(reason string) {
	o.epoch, o.counter = rand.Text(), 0
	o.metrics.epochs.Inc()
	o.log.Info("opening an epoch", "epoch", o.epoch, "reason", reason)
	o.push(event.Message{Type: event.Open, Settings: &o.settings, Change: event.Change{Error: reason}}, 0)
	if o.watching != nil {
		o.push(event.Message{Type: event.Watching, Kinds: o.watching}, 0)
	}
	for _, kind := range slices.SortedFunc(maps.Keys(o.kinds), event.GroupKind.Compare) {
		o.report(o.kinds[kind])
	}
}

// report sends a kind's snapshot, or the reason why there is none.
func (o *outbox) report(k *kindCache) {
	about, state := event.Change{Key: k.kind.Key("", "")}, k.state
	switch {
	case state.Known():
		o.push(event.Message{Type: event.Begin, Change: about}, 0)
		for _, key := range slices.SortedFunc(maps.Keys(k.objects), event.Key.Compare) {
			o.push(event.Message{Type: event.Upsert, Change: k.objects[key].change}, 0)
		}
		o.push(event.Message{Type: event.End, Change: about, State: &state, Count: len(k.objects)}, 0)
	case state.Status == event.Unknown:
		o.push(event.Message{Type: event.Lost, Change: about, State: &state}, 0)
	}
}

func (o *outbox) reopen(reason string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	// An epoch of which nothing has left yet is as good as a new one.
	if o.counter > int64(len(o.queue)) {
		o.open(reason)
	}
}

// restart gives up on what waits. The next snapshot makes up for it.
func (o *outbox) restart(reason string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.discard(reason)
}

func (o *outbox) discard(reason string) {
	o.queue, o.liveBytes = nil, 0
	o.open(reason)
}

func (o *outbox) inEpoch(epoch string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return epoch == o.epoch
}

func (o *outbox) heartbeat() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.push(event.Message{Type: event.Heartbeat}, 0)
}

// head returns the next messages. They are of one epoch, since a failure can reorder them.
func (o *outbox) head(limit int) []*queued {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.metrics.queued.Set(float64(len(o.queue)))
	count, size := 0, 0
	for count < min(limit, len(o.queue)) && o.queue[count].Epoch == o.queue[0].Epoch && size < event.MaxObjectBytes {
		size += len(o.queue[count].Object)
		count++
	}
	return slices.Clone(o.queue[:count])
}

// sent removes messages that head returned, unless they were discarded meanwhile.
func (o *outbox) sent(messages []*queued) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, message := range messages {
		if len(o.queue) > 0 && o.queue[0] == message {
			o.queue[0], o.queue = nil, o.queue[1:]
			o.liveBytes -= message.weight
		}
	}
}

// follow gives a new follower an empty cache, in place of any that the kind had.
func (o *outbox) follow(kind event.GroupKind) *kindCache {
	o.mu.Lock()
	defer o.mu.Unlock()
	k := &kindCache{kind: kind}
	if o.kinds[kind] != nil {
		k.state = event.KindState{Status: event.Unknown, Reason: "the watcher is listing it again, to keep other fields"}
		o.report(k)
	}
	o.kinds[kind] = k
	return k
}

func (o *outbox) unfollow(kind event.GroupKind) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.kinds, kind)
}

func (o *outbox) setWatching(kinds []event.GroupKind) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.watching == nil || !slices.Equal(o.watching, kinds) {
		o.watching = append([]event.GroupKind{}, kinds...)
		o.push(event.Message{Type: event.Watching, Kinds: o.watching}, 0)
	}
}

func (o *outbox) listed(k *kindCache, state event.KindState, objects map[event.Key]*cached) {
	o.mu.Lock()
	defer o.mu.Unlock()
	k.state, k.objects = state, objects
	o.report(k)
}

func (o *outbox) lost(k *kindCache, state event.KindState) {
	o.mu.Lock()
	defer o.mu.Unlock()
	// A failure's wording can differ each time. The first one tells enough, until it turns out to be permanent.
	if k.state.Status != event.Unknown || k.state.Denied != state.Denied || state.Denied && k.state.Reason != state.Reason {
		k.state = state
		o.report(k)
	}
}

// changed caches an object and, if its trimmed form is new, sends it. It reports whether it did.
func (o *outbox) changed(k *kindCache, object *cached, actor func() string) bool {
	change, before := object.change, k.objects[object.change.Key] // only the follower, who is calling, writes the map
	differs := before == nil || before.change.UID != change.UID || before.change.Generation != change.Generation ||
		before.change.Error != change.Error || !bytes.Equal(before.change.Object, change.Object)
	if differs {
		change.Actor = actor()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	k.objects[change.Key] = object
	if differs {
		o.pushLive(event.Upsert, change)
	}
	return differs
}

func (o *outbox) deleted(k *kindCache, key event.Key, resourceVersion string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(k.objects, key)
	o.pushLive(event.Delete, event.Change{Key: key, ResourceVersion: resourceVersion})
}

func (o *outbox) pushLive(messageType event.Type, change event.Change) {
	o.push(event.Message{Type: messageType, Change: change}, envelopeBytes+len(change.Object))
	if o.liveBytes > maxLiveBytes {
		o.discard("the watcher's buffer was full")
	}
}

// wants returns a kind's state, and what its objects ask to have watched.
func (o *outbox) wants(kind event.GroupKind) (event.KindState, []fold.Need) {
	o.mu.Lock()
	defer o.mu.Unlock()
	k := o.kinds[kind]
	if k == nil {
		return event.KindState{}, nil
	}
	var needs []fold.Need
	for _, key := range slices.SortedFunc(maps.Keys(k.objects), event.Key.Compare) {
		needs = append(needs, k.objects[key].wants...)
	}
	return k.state, needs
}
