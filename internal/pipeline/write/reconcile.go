package write

import (
	"context"
	"errors"
	"slices"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/projection"
)

// reconcile brings one object in line with all projections' outputs, in as few writes as it can.
func (t *term) reconcile(ctx context.Context, key event.Key) error {
	claims := t.claimsOn(key)
	var acting []*claim
	var retry error
	for _, c := range claims {
		if err := t.prepare(c); err != nil {
			return err
		}
		if t.judge(c) {
			acting = append(acting, c)
		} else if c.differs && c.role == fold.RoleObject && c.waiting != "" && c.out != nil {
			retry = errTooEarly // no event on this object tells that its owner has arrived
		}
	}
	if len(acting) == 0 {
		return retry
	}
	return errors.Join(retry, t.write(ctx, acting))
}

func (t *term) claimsOn(key event.Key) []*claim {
	t.mu.Lock()
	defer t.mu.Unlock()
	on := t.subjectOf(key)
	if on == nil {
		if t.kinds[key.GroupKind] != nil {
			return nil
		}
		// Nobody follows the kind any more, so all that is left is to clear its outcomes.
		on = &subject{name: key, kind: &liveKind{kind: key.GroupKind}}
	}
	var claims []*claim
	if p, _ := generatorOf(key.GroupKind); on.kind.generator != nil && on.kind.generator.Set == nil {
		claims = append(claims, t.claimOf(p, fold.RoleObject, on, key))
	}
	for _, p := range projection.All() {
		claims = append(claims, t.claimOf(p, fold.RoleStatus, on, key))
	}
	return slices.DeleteFunc(claims, func(c *claim) bool { return c == nil })
}

// write carries out claims on one subject: the object itself first, then one status for all of them.
func (t *term) write(ctx context.Context, claims []*claim) error {
	on, first := claims[0].subject, claims[0]
	var err error
	switch {
	case first.role == fold.RoleObject && first.out == nil:
		err = t.delete(ctx, on)
	case first.send != nil:
		err = t.put(ctx, on, first.send)
	}
	if err == nil && on.live != nil {
		status, differs := statusOf(on.live), false
		for _, c := range claims {
			var changed bool
			status, changed = c.ours.Merge(status, statusOf(c.want))
			differs = differs || changed
		}
		if differs {
			err = t.putStatus(ctx, on, status)
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	version := ""
	if on.live != nil {
		version = on.live.GetResourceVersion()
	}
	for _, c := range claims {
		if err == nil {
			c.compare()
		}
		t.conclude(c, version, err)
	}
	return err
}
