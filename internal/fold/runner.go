package fold

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/statusfold/statusfold/internal/event"
)

// runner is one projection's state in one engine. It has tables of its own, so
// that it can stand still, with changes queueing up, while other projections go on.
type runner struct {
	*Projection
	engine *Engine
	tables []*table
	// controls has the settings under the zero ID, and each kind's state under its key.
	controls *table
	held     map[slot]*held

	// folded is the last seq that the tables reflect. The pending changes came later.
	folded          int64
	frozen          bool
	pendingObjects  map[Key]int64
	pendingControls map[Key]bool
	pendingVersion  bool
	// reconfigured says whether the last settling took new settings or versions.
	reconfigured bool
	faulted      bool

	touched map[slot]*touch
}

func newRunner(e *Engine, p *Projection) *runner {
	r := &runner{Projection: p, engine: e, controls: newTable(&p.controls), held: map[slot]*held{}, frozen: true,
		pendingObjects: map[Key]int64{}, pendingControls: map[Key]bool{{}: true}, touched: map[slot]*touch{}}
	for _, def := range p.tables {
		r.tables = append(r.tables, newTable(def))
	}
	for kind := range e.kinds {
		r.pendingControls[kind.Key("", "")] = true
	}
	for _, objects := range e.objects {
		for key, object := range objects {
			r.queue(key, object.Seq)
		}
	}
	return r
}

func (def *tableDef) takes(kind event.GroupKind) bool {
	return def.wrap != nil && (def.source == nil || def.source.GroupKind == kind)
}

// queue notes an object's change, if the projection reads its kind.
func (r *runner) queue(key Key, seq int64) {
	if slices.ContainsFunc(r.Projection.tables, func(def *tableDef) bool { return def.takes(key.GroupKind) }) {
		r.pendingObjects[key] = seq
	}
}

func (r *runner) ready() bool {
	return !slices.ContainsFunc(r.Inputs, func(in *Source) bool { return !r.engine.kinds[in.GroupKind].Provides(in.Paths) })
}

// settle takes all pending changes at once, then runs each fold that they woke.
// Tables are folded in declared order, so each fold sees settled rows.
func (r *runner) settle() (faults []error) {
	r.reconfigured = r.pendingControls[Key{}]
	if r.pendingVersion {
		r.redraftAll()
	}
	for key := range r.pendingControls {
		var data any = r.engine.settings
		if key != (Key{}) {
			data = r.engine.kinds[key.GroupKind]
		}
		if control := r.rowFor(r.controls, ID{Key: key}); !reflect.DeepEqual(control.data, data) {
			r.controls.change(control, data, false, 0)
		}
	}
	for _, t := range r.tables {
		if t.def.wrap != nil {
			r.loadPending(t)
		}
		// The order matters only when a row passes from one cell to another.
		slices.SortStableFunc(t.dirty, func(a, b *cell) int { return a.driver.id.Compare(b.driver.id) })
		for _, c := range t.dirty {
			if err := r.run(c); err != nil {
				faults, r.faulted = append(faults, err), true
			}
		}
		t.dirty = nil
	}
	// After a fault, an output with no draft may still be wanted.
	if r.pendingVersion && !r.faulted {
		r.endUnwanted()
	}
	r.pendingObjects, r.pendingControls, r.pendingVersion = emptied(r.pendingObjects), emptied(r.pendingControls), false
	return faults
}

// emptied reuses a small map. Clearing a large one would cost its capacity every time.
func emptied[K comparable, V any](m map[K]V) map[K]V {
	if len(m) > 8 {
		return map[K]V{}
	}
	clear(m)
	return m
}

// loadPending brings an input table up to date.
func (r *runner) loadPending(t *table) {
	if t.def.choices != nil && r.tables[t.def.choices.position].changed {
		choices := r.tables[t.def.choices.position]
		choices.changed = false
		for id, choice := range choices.rows {
			r.take(t, id.GroupKind, choice.data.(bool), choice.cause)
		}
	}
	for key, seq := range r.pendingObjects {
		if t.def.takes(key.GroupKind) && (t.def.choices == nil || t.taken[key.GroupKind]) {
			r.load(t, key, r.engine.Object(key), seq)
		}
	}
}

// take adds all of a kind's objects to a table, or removes them.
func (r *runner) take(t *table, kind event.GroupKind, taken bool, cause int64) {
	if t.taken[kind] == taken {
		return
	}
	if t.taken[kind] = taken; taken {
		for key, object := range r.engine.objects[kind] {
			r.load(t, key, object, cause)
		}
		return
	}
	for id := range t.rows {
		if id.GroupKind == kind {
			r.load(t, id.Key, nil, cause)
		}
	}
}

func (r *runner) load(t *table, key Key, object *Object, seq int64) {
	id := ID{Key: key}
	if object == nil {
		if gone := t.rows[id]; gone != nil {
			t.change(gone, nil, false, seq)
		}
		return
	}
	header := Header{ID: id, Version: object.Version, UID: object.UID, Generation: object.Generation, Error: object.Error}
	value, err := object.good.decoded(t.def.source)
	if err != nil && header.Error == "" {
		header.Error = err.Error()
	}
	header.Unread = value == nil
	input := r.rowFor(t, id)
	input.object = object
	t.change(input, t.def.wrap(header, value), !header.Unread, seq)
}

// rowFor returns the row with that ID, adding an empty one if need be.
func (r *runner) rowFor(t *table, id ID) *row {
	found := t.rows[id]
	if found == nil {
		found = &row{id: id}
		for _, def := range t.def.driven {
			found.cells = append(found.cells, &cell{table: r.tables[def.position], driver: found})
		}
		t.rows[id] = found
	}
	return found
}

// run folds one cell, and brings its table in line with the result.
func (r *runner) run(c *cell) (err error) {
	v := View{run: r, cell: c}
	defer func() {
		for _, unused := range c.reads[v.used:] {
			unused.cancel()
		}
		c.reads, c.dirty, c.cause = c.reads[:v.used], false, 0
		// A bug that one object triggers must not stop the others. Its rows stay as they were.
		if problem := recover(); problem != nil {
			err = fmt.Errorf("projection %s failed on %s: %v", r.Name, c.driver.id.Key, problem)
		}
	}()

	c.found, c.absent, c.blamed = c.found[:0], nil, nil
	var items []item
	if c.driver.data != nil {
		v.found(c.driver)
		items = c.table.def.fold(&v, c.driver.data)
	}
	t, before := c.table, c.made
	c.made = make([]ID, len(items))
	for _, id := range before {
		if old := t.rows[id]; old != nil && old.maker == c {
			old.maker = nil
		}
	}
	for i, it := range items {
		c.made[i] = it.id
		made := r.rowFor(t, it.id)
		made.maker = c
		if !reflect.DeepEqual(made.data, it.data) {
			t.change(made, it.data, true, c.cause)
			r.touch(t, it.id, c.cause)
		}
	}
	for _, id := range before {
		if old := t.rows[id]; old != nil && old.maker == nil {
			t.change(old, nil, false, c.cause)
			r.touch(t, id, c.cause)
		}
	}
	return nil
}
