package fold

import (
	"reflect"

	"github.com/statusfold/statusfold/internal/event"
)

// Aspect is something that is computed from a row, and changes less often than the row does. It is for a row that
// many folds read: a ReplicaSet changes with each of its Pods, but its Pods need only to know who owns it.
type Aspect[V any] struct {
	def      *tableDef
	position int
	of       func(data any) V
}

// AspectOf declares an aspect. of must be pure. A row that is absent has the zero value.
func AspectOf[T, V any](t Table[T], of func(*Row[T]) V) Aspect[V] {
	a := Aspect[V]{def: t.def, position: len(t.def.aspects), of: func(data any) (value V) {
		if data != nil {
			value = of(data.(*Row[T]))
		}
		return value
	}}
	t.def.aspects = append(t.def.aspects, func(before, after any) bool {
		return reflect.DeepEqual(a.of(before), a.of(after))
	})
	return a
}

// Get returns the aspect of an object's row, which is no evidence.
// The fold runs again only if that changes, as reflect.DeepEqual sees it.
func (a Aspect[V]) Get(v *View, key event.Key) V {
	t, id := v.table(a.def), ID{Key: key}
	v.record(t.byAspect[a.position].bucketFor(id), nil)
	var data any
	if found := t.rows.Get(id); found != nil {
		v.mayBeCause(found)
		data = found.data
	}
	return a.of(data)
}

// notifyAspects wakes the readers of each aspect that a row's change alters.
func (t *table) notifyAspects(id ID, before, after any, cause int64) {
	for position, isSame := range t.def.aspects {
		b := t.byAspect[position].Get(id)
		if b == nil {
			continue
		}
		// An aspect that panics counts as changed: its readers then run, and meet the fault themselves.
		same := false
		_ = contain(func() { same = isSame(before, after) })
		if !same {
			b.notify(before, after, cause)
		}
	}
}
