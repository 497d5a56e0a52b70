package write

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/platform/service"
	"github.com/statusfold/statusfold/internal/platform/store"
	"github.com/statusfold/statusfold/internal/projection"
)

const (
	partFold = "fold"
	// maxAge is how old a watermark may be before acting on it could roll the cluster back.
	maxAge      = 30 * time.Second
	pollEvery   = 2 * time.Second
	readTimeout = time.Minute
)

// slot names what one projection has to say about one object.
type slot struct {
	projection string
	role       fold.Role
	key        event.Key
}

// desired is the writer's copy of the cluster's outputs.
type desired struct {
	head store.Head
	// trustedUntil is zero until the watermark has advanced on this connection: a restored backup's never does.
	trustedUntil time.Time
	outputs      map[slot]*output
	parts        map[slot]map[string]json.RawMessage
	// counts has the number of outputs of each kind.
	counts map[event.GroupKind]int
}

// output is never changed once made.
type output struct {
	seq        int64
	at         time.Time
	uid        string
	generation int64
	body       json.RawMessage
	notes      *fold.Notes
}

// current reports whether a projection's outputs may be acted on.
func (d *desired) current(projection string) bool {
	return time.Now().Before(d.trustedUntil) && slices.Contains(d.head.Current, projection)
}

// holdOn returns why a projection must keep off what stems from those keys, or "".
func (d *desired) holdOn(projection string, keys ...event.Key) string {
	for _, key := range append([]event.Key{{}}, keys...) {
		if hold := d.outputs[slot{projection, fold.RoleHold, key}]; hold != nil {
			return hold.notes.Hold
		}
	}
	return ""
}

// followFold keeps desired up to date. It fails only if the log is another cluster's.
func (t *term) followFold(ctx context.Context) error {
	t.health.Set(partFold, service.ErrStarting)
	defer t.health.Set(partFold, nil)
	for going := true; going; going = service.Sleep(ctx, 250*time.Millisecond, nil) {
		err := t.readFeed(ctx)
		t.distrust()
		if errors.Is(err, errStranger) {
			return event.NameTaken(t.cluster)
		}
		t.health.Set(partFold, err)
	}
	return nil
}

// distrust stops all comparing until the watermark advances again.
func (t *term) distrust() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.desired.trustedUntil = time.Time{}
}

var errStranger = errors.New("the log is another cluster's")

func (t *term) readFeed(ctx context.Context) error {
	feed, err := t.store.OpenFeed(ctx, t.cluster)
	if err != nil {
		return err
	}
	defer feed.Close(ctx)
	var firstWatermark *time.Time
	for {
		reading, cancel := context.WithTimeout(ctx, readTimeout)
		update, err := feed.Read(reading)
		cancel()
		switch {
		case errors.Is(err, store.ErrNoCluster):
			firstWatermark = &time.Time{}
			t.distrust()
		case err != nil:
			return err
		case update.UID != t.kube.UID():
			return errStranger
		default:
			if firstWatermark == nil {
				firstWatermark = &update.Watermark
			}
			if err := t.take(ctx, &update, !update.Watermark.Equal(*firstWatermark)); err != nil {
				return err
			}
			if update.Age > maxAge {
				err = fmt.Errorf("the watermark is over %s old", maxAge)
			} else if update.Watermark.Equal(*firstWatermark) {
				err = service.ErrStarting
			}
		}
		t.health.Set(partFold, err)
		if err := feed.Wait(ctx, pollEvery); err != nil {
			return err
		}
	}
}

// take applies an update, and queues the targets that it concerns.
func (t *term) take(ctx context.Context, update *store.Update, advanced bool) error {
	notes := map[fold.Hash]*fold.Notes{}
	for i := range update.Outputs {
		if out := &update.Outputs[i]; out.Notes != nil && notes[out.NotesHash] == nil {
			decoded := &fold.Notes{}
			if err := json.Unmarshal(out.Notes, decoded); err != nil {
				return fmt.Errorf("the stored output for %s is damaged (run `statusfold rebuild`): %w", out.Key, err)
			}
			decoded.Conditions, decoded.Warnings = nil, nil // of no use here, and the bulk of it
			notes[out.NotesHash] = decoded
		}
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	d := &t.desired
	recheck := map[string]bool{}
	for _, p := range projection.All() {
		recheck[p.Name] = update.Full || !d.current(p.Name)
	}
	if update.Full {
		*d = desired{outputs: map[slot]*output{}, parts: map[slot]map[string]json.RawMessage{}, counts: map[event.GroupKind]int{}}
		t.remember(update.Recorded)
	}
	d.head = update.Head
	if advanced {
		d.trustedUntil = time.Now().Add(maxAge - update.Age)
	}
	for i := range update.Outputs {
		out := &update.Outputs[i]
		switch d.set(out, notes[out.NotesHash]); out.Role {
		case fold.RoleHold:
			recheck[out.Projection] = true
		case fold.RoleStatus:
			t.queue.Add(out.Key)
		case fold.RoleObject:
			t.enqueueWanted(slot{out.Projection, out.Role, out.Key})
		case fold.RolePart, fold.RoleObserved: // a part comes with a new version of its whole
		}
	}
	t.followKinds(ctx)
	for _, p := range projection.All() {
		if recheck[p.Name] && d.current(p.Name) {
			t.enqueueAll(p)
		}
	}
	return nil
}

func (d *desired) set(out *fold.Output, notes *fold.Notes) {
	s := slot{out.Projection, out.Role, out.Key}
	switch out.Role {
	case fold.RoleObserved:
		return
	case fold.RolePart:
		s.role = fold.RoleStatus
		if d.parts[s] == nil {
			d.parts[s] = map[string]json.RawMessage{}
		}
		if d.parts[s][out.Part] = out.Body; out.Body == nil {
			delete(d.parts[s], out.Part)
		}
		if len(d.parts[s]) == 0 {
			delete(d.parts, s)
		}
		return
	case fold.RoleStatus, fold.RoleObject, fold.RoleHold:
	}
	before := len(d.outputs)
	if out.Body == nil || notes == nil {
		delete(d.outputs, s)
	} else {
		d.outputs[s] = &output{seq: out.Seq, at: out.At, uid: out.UID, generation: out.Generation, body: out.Body, notes: notes}
	}
	if out.Role == fold.RoleStatus {
		d.counts[out.GroupKind] += len(d.outputs) - before
	}
}

// enqueueAll queues every target that a projection has, had, or might have to delete.
func (t *term) enqueueAll(p *fold.Projection) {
	for _, slots := range []func(func(slot) bool){maps.Keys(t.desired.outputs), maps.Keys(t.memories)} {
		for s := range slots {
			if s.projection == p.Name && s.role != fold.RoleHold {
				t.enqueueWanted(s)
			}
		}
	}
	for _, generator := range p.Generators {
		if kind := t.kinds[generator.Resource.GroupKind]; kind != nil {
			for key := range kind.objects {
				t.enqueueLive(kind, key)
			}
		}
	}
}

// enqueueWanted queues an output's target, or the owner of the set that it is in.
func (t *term) enqueueWanted(s slot) {
	_, generator := generatorOf(s.key.GroupKind)
	if s.role != fold.RoleObject || generator == nil || generator.Set == nil {
		t.queue.Add(s.key)
		return
	}
	if out := t.desired.outputs[s]; out != nil {
		if want, err := fold.Assemble(s.key, out.notes, out.body, nil); err == nil {
			t.enqueueMember(generator.Set.Owner(want), s.key)
			return
		}
	}
	t.enqueueLive(t.kinds[s.key.GroupKind], s.key)
}

// comparing reports whether outcomes are being kept up to date.
func (t *term) comparing() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sweep()
	for _, kind := range t.kinds {
		if kind.declared && !kind.listed {
			return false
		}
	}
	return time.Now().Before(t.desired.trustedUntil)
}
