package write

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
)

// reconcileSet brings the objects of one owner in line, all of them or none. Most keys own no set.
func (t *term) reconcileSet(ctx context.Context, key event.Key) error {
	owner, claims, complete := t.setOf(key)
	if owner == nil {
		return nil
	}
	if refused, err := t.attendRefusal(ctx, owner); refused || err != nil || !complete {
		return err
	}
	var puts, drops []*claim
	var blocked bool
	for _, c := range claims {
		if err := t.prepare(c); err != nil {
			return err
		}
		if !t.inSet(key, c) {
			continue
		}
		switch acting := t.judge(c); {
		case !acting:
			blocked = blocked || c.differs && c.out != nil && (c.blocked != "" || c.waiting != "")
		case c.out == nil:
			drops = append(drops, c)
		default:
			puts = append(puts, c)
		}
	}
	if blocked {
		return errTooEarly
	}
	if failed, err := t.putAll(ctx, key, puts); err != nil {
		if isRefusal(err) && owner.live != nil {
			t.refuse(owner, failed.key.Name, refusalText(err, failed, drops))
		}
		return err
	}
	var errs []error
	for _, c := range drops {
		errs = append(errs, t.write(ctx, []*claim{c}))
	}
	return errors.Join(errs...)
}

// setOf returns a set's owner and the claims on what may be its members. They are
// complete only if the fold and our copies agree on the owner, and show our own writes.
func (t *term) setOf(key event.Key) (owner *subject, claims []*claim, complete bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := setProjection(key.GroupKind)
	if p == nil || !t.desired.current(p.Name) {
		return nil, nil, false
	}
	if owner = t.subjectOf(key); owner == nil || owner.kind.denied != "" {
		return nil, nil, false
	}
	owner.writing = slices.Contains(t.writing, p.Name)
	status, live := t.desired.outputs[slot{p.Name, fold.RoleStatus, key}], owner.cached
	if live != nil && !live.terminating && (status == nil || status.uid != live.uid || status.generation != live.generation) {
		return owner, nil, false
	}
	if live != nil && live.collecting {
		return owner, nil, false // the garbage collector decides, and may have been told to orphan them
	}
	for _, member := range slices.SortedFunc(maps.Keys(t.members[key]), event.Key.Compare) {
		on := t.subjectOf(member)
		if on == nil {
			return owner, nil, false
		}
		if c := t.claimOf(p, fold.RoleObject, on, key); c != nil {
			claims = append(claims, c)
		} else if on.cached == nil && t.desired.outputs[slot{p.Name, fold.RoleObject, member}] == nil {
			t.leave(key, member)
		}
	}
	return owner, claims, true
}

// inSet reports whether a claim is this owner's to judge. An output outranks what the live object says.
func (t *term) inSet(owner event.Key, c *claim) bool {
	belongsTo := owner // with neither, whoever sees it last clears its outcome
	if c.want != nil {
		belongsTo = c.kind.generator.Set.Owner(c.want)
	} else if c.cached != nil {
		belongsTo = cmp.Or(c.cached.owner, owner)
	}
	if belongsTo != owner || c.want == nil && !c.differs {
		t.mu.Lock()
		defer t.mu.Unlock()
		// Whatever has changed since the claim was made has queued the owner again, and needs the link.
		if t.desired.outputs[c.slot] == c.out && c.kind.objects[c.key] == c.cached {
			t.leave(owner, c.key)
		}
	}
	return belongsTo == owner
}

func (t *term) leave(owner, member event.Key) {
	unlink(t.members, owner, member)
	unlink(t.owners, member, owner)
}

// putAll dry-runs every claim, then writes them. On an error it returns the claim that failed.
func (t *term) putAll(ctx context.Context, owner event.Key, claims []*claim) (*claim, error) {
	for _, c := range claims {
		if c.send == nil {
			continue
		}
		if _, err := t.createOrUpdate(ctx, c.subject, c.send, metav1.DryRunAll); err != nil {
			err = classify(err, c.live == nil)
			t.conclude(c, "", err)
			return c, err
		}
	}
	var created []*subject
	for _, c := range claims {
		creating := c.live == nil
		err := t.write(ctx, []*claim{c})
		if creating && c.live != nil {
			created = append(created, c.subject)
		}
		if err != nil {
			// An object that appeared since the dry run may be foreign.
			if isRefusal(err) || creating && isConflict(err) {
				t.rollBack(owner, created)
			}
			return c, err
		}
	}
	return nil, nil
}

// isRefusal tells the API server's no, or a webhook's, from a timeout or a 5xx.
func isRefusal(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) || apierrors.IsRequestEntityTooLargeError(err)
}

func refusalText(err error, failed *claim, drops []*claim) string {
	hint := failed.kind.generator.Set.Hint
	if hint == nil {
		return err.Error()
	}
	var dropped []*unstructured.Unstructured
	for _, c := range drops {
		dropped = append(dropped, c.live)
	}
	return strings.TrimSpace(err.Error() + " " + hint(failed.want, dropped))
}
