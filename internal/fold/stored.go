package fold

import (
	"errors"
	"reflect"

	"github.com/statusfold/statusfold/internal/event"
)

// Form says how a table's values are stored.
type Form[T any] struct {
	Role Role
	// Split points at the body and the notes, which between them must hold all of a value. If it is nil, the value is the body.
	Split func(*T) (body, notes any)
	// Health may be nil.
	Health func(*T) Health
}

// Stored is a table whose rows are outputs, with no evidence. Its fold may read the table's
// other rows, so long as no row depends on itself, and may remember: see [Stored.Previous].
type Stored[T any] struct{ Table[T] }

// Store declares a [Stored] table. A row with its driver's key takes that one's UID and generation.
func Store[D, T any](name string, driver Table[D], form Form[T], fold func(*View, *Row[D]) []Item[T], reads ...Readable) Stored[T] {
	if form.Split == nil {
		form.Split = func(value *T) (any, any) { return value, nil }
	}
	def := Derive(name, driver, fold, reads...).def
	folded := def.fold
	def.fold = func(v *View, data any) []item {
		from, items := data.(*Row[D]), folded(v, data)
		for _, it := range items {
			row := it.data.(*Row[T])
			var last *held
			if v.unchanged {
				last = v.run.heldIn(form.Role).get(row.ID)
			}
			switch {
			case last != nil:
				row.UID, row.Generation = last.uid, last.generation
			case from.ID == row.ID && from.Error == "" && !from.Unread:
				row.Header = from.Header
			case from.Key == row.Key:
				row.UID, row.Generation = from.UID, from.Generation
			}
		}
		return items
	}
	def.role, def.recursive = form.Role, true
	def.render = func(data any, _ *held, _ string) (out Output, err error) {
		row := data.(*Row[T])
		out.UID, out.Generation = row.UID, row.Generation
		if form.Health != nil {
			out.Health = form.Health(&row.Value)
		}
		body, notes := form.Split(&row.Value)
		if out.Body, err = marshal(body); err == nil && notes != nil {
			out.Notes, err = marshal(notes)
		}
		return out, err
	}
	def.value = func(data any) any { return &data.(*Row[T]).Value }
	def.load = func(out *Output) (any, error) {
		value := new(T)
		body, notes := form.Split(value)
		err := event.Unmarshal(out.Body, body)
		if notes != nil {
			err = errors.Join(err, event.Unmarshal(out.Notes, notes))
		}
		return value, err
	}
	return Stored[T]{Table[T]{def}}
}

// Previous returns the value that the table's own fold last gave a row that it makes, or nil. It must not be
// changed. After a change the fold runs again, and must then give the same: that is all that a restart has.
func (t Stored[T]) Previous(v *View, id ID) *T {
	v.cell.recalls = true
	value, _ := v.table(t.def).previous.get(id).(*T)
	return value
}

// Unchanged is the result of a fold that cannot tell. Its row stays as it was, and speaks for no newer generation.
func (t Stored[T]) Unchanged(v *View, id ID) []Item[T] {
	previous := t.Previous(v, id)
	if v.unchanged = true; previous == nil {
		return nil
	}
	return []Item[T]{{Key: id.Key, Part: id.Part, Value: *previous}}
}

// Continue lets the table's rows outlive their driver's. It returns a table of the previous values, which any
// fold may read, and which drives a second fold. The first must make no row that is there.
func (t Stored[T]) Continue(fold func(*View, *Row[T]) []Item[T]) Table[T] {
	past := t.def.projection.declare(&tableDef{name: "previous " + t.def.name, anyOrder: true, driven: []*tableDef{t.def}})
	t.def.past = past
	t.def.recall = func(id ID, value any) any { return &Row[T]{Header: &Header{ID: id}, Value: *value.(*T)} }
	first := t.def.fold
	t.def.fold = func(v *View, data any) []item {
		if v.cell.driver != v.table(past).rows.get(*v.cell.driver.id) {
			return first(v, data)
		}
		return itemsOf(fold(v, data.(*Row[T])))
	}
	return Table[T]{past}
}

// setPrevious takes nil for a row that has ended.
func (t *table) setPrevious(id ID, value any, cause int64) {
	if value == nil {
		t.previous.delete(id)
	} else {
		t.previous.set(id, value)
	}
	if t.def.past != nil {
		var data any
		if value != nil {
			data = t.def.recall(id, value)
		}
		past := t.runner.tables[t.def.past.position]
		past.change(past.rowFor(id), data, data != nil, cause)
	}
}

// revision is a stored row that a cell has changed, and that is not yet its previous value.
type revision struct {
	id   *ID
	cell *cell
}

// remember makes the settled values the previous ones, and folds again until that changes nothing.
// It comes after settling, so that no fold remembers a value from half way through.
func (r *runner) remember() {
	for round, again := 0, true; again && round < maxRounds; round++ {
		again = false
		for _, t := range r.tables {
			for _, revised := range t.revised {
				var value any
				id := *revised.id
				if current := t.rows.get(id); current != nil {
					value = t.def.value(current.data)
				}
				if reflect.DeepEqual(t.previous.get(id), value) {
					if value != nil {
						t.previous.set(id, value) // in place of the copy that a restart loaded
					}
					continue
				}
				cause := r.touched[slot{role: t.def.role, ID: id}].cause
				if t.setPrevious(id, value, cause); revised.cell.recalls {
					revised.cell.wake(cause)
				}
			}
			again = again || len(t.dirty) > 0
			t.revised = nil
		}
		if again {
			r.runDirty()
		}
	}
}

// restore takes a stored output as what was last said.
func (r *runner) restore(out *Output) error {
	if err := out.decodeConditions(); err != nil {
		return err
	}
	r.heldIn(out.Role).set(out.ID, heldOf(out))
	for _, t := range r.tables {
		if t.def.role == out.Role && t.def.load != nil {
			// A value that does not decode is as good as none. Its hash shows verify the damage.
			if value, err := t.def.load(out); err == nil {
				t.setPrevious(out.ID, value, 0)
			}
		}
	}
	r.engine.share(r, out)
	return nil
}
