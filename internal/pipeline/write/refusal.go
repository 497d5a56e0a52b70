package write

import (
	"context"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/fold/target"
	"github.com/statusfold/statusfold/internal/projection"
)

const (
	refusedField   = "refused"
	firstRefusal   = 10 * time.Second
	longestRefusal = 10 * time.Minute
)

// setMemory is what outlasts a failed attempt at a set. Only the owner's worker uses it.
type setMemory struct {
	uid     string
	refusal target.Refusal
	// backoff grows with each refusal of one generation, and no event shortens it.
	backoff time.Duration
	until   time.Time
	// undo has the objects that the attempt created, and that are still to be deleted.
	undo []*subject
}

// setProjection returns the projection for which objects of that kind own sets, or nil.
func setProjection(kind event.GroupKind) *fold.Projection {
	for _, p := range projection.All() {
		if slices.ContainsFunc(p.Generators, func(g target.Generator) bool { return g.Set != nil }) &&
			slices.ContainsFunc(p.Statuses, func(s fold.StatusTarget) bool { return s.Resource.GroupKind == kind }) {
			return p
		}
	}
	return nil
}

func (t *term) setMemoryOf(owner event.Key) *setMemory {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.sets[owner] == nil {
		t.sets[owner] = &setMemory{}
	}
	return t.sets[owner]
}

// rollBack leaves the deleting to the owner's next turn, which repeats it until it is done.
func (t *term) rollBack(owner event.Key, created []*subject) {
	m := t.setMemoryOf(owner)
	m.undo = append(m.undo, created...)
}

func (t *term) refuse(owner *subject, name, message string) {
	m := t.setMemoryOf(owner.name)
	if m.uid != owner.cached.uid || m.refusal.Generation != owner.cached.generation {
		m.backoff = 0
	}
	m.uid, m.backoff = owner.cached.uid, min(max(2*m.backoff, firstRefusal), longestRefusal)
	m.refusal = target.Refusal{Generation: owner.cached.generation, Name: name, Message: event.Cut(message, fold.MaxMessageBytes)}
	m.until = time.Now().Add(m.backoff)
}

// attendRefusal finishes a rollback, and keeps status.refused set for as long as the back-off lasts.
// It reports whether the set must be left alone for now.
func (t *term) attendRefusal(ctx context.Context, owner *subject) (refused bool, err error) {
	if !owner.writing {
		return false, nil
	}
	m := t.setMemoryOf(owner.name)
	for ; len(m.undo) > 0; m.undo = m.undo[1:] {
		// A conflict means that the name now belongs to another object.
		if err := t.deleteIf(ctx, m.undo[0], metav1.Preconditions{UID: new(m.undo[0].live.GetUID())}); err != nil && !isConflict(err) {
			return true, err
		}
		t.queue.Add(owner.name)
		refused = true // the claims were made before this
	}
	if owner.live, err = owner.cached.decode(); err != nil || owner.live == nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.sets, owner.name)
		return refused, err
	}

	status := maps.Clone(statusOf(owner.live))
	field, present := status[refusedField].(map[string]any)
	var live target.Refusal
	if runtime.DefaultUnstructuredConverter.FromUnstructured(field, &live) == nil && m.until.IsZero() && live.Generation == owner.cached.generation {
		t.refuse(owner, live.Name, live.Message) // an earlier writer's
	}
	wait := time.Until(m.until)
	if wait <= 0 || m.uid != owner.cached.uid || m.refusal.Generation != owner.cached.generation {
		if !present {
			return refused, nil
		}
		delete(status, refusedField)
		return true, t.putStatus(ctx, owner, status)
	}
	t.queue.AddAfter(owner.name, wait)
	if live == m.refusal {
		return true, nil
	}
	if status == nil {
		status = map[string]any{}
	}
	status[refusedField] = m.refusal
	return true, t.putStatus(ctx, owner, status)
}
