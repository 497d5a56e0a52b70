package fold

import (
	"fmt"
	"reflect"
	"slices"
	"time"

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

	touched map[slot]*touch
}

// slot names an output within its projection.
type slot struct {
	role Role
	ID
}

// touch notes that an output may have changed.
type touch struct {
	table        *table
	cause        int64
	partsChanged bool
}

func newRunner(e *Engine, p *Projection) *runner {
	r := &runner{Projection: p, engine: e, controls: newTable(&tableDef{}), held: map[slot]*held{}, frozen: true,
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

// queue notes an object's change, and reports whether the projection reads its kind.
func (r *runner) queue(key Key, seq int64) bool {
	reads := slices.ContainsFunc(r.Projection.tables, func(def *tableDef) bool { return def.takes(key.GroupKind) })
	if reads {
		r.pendingObjects[key] = seq
	}
	return reads
}

func (r *runner) ready() bool {
	return !slices.ContainsFunc(r.Inputs, func(in *Source) bool { return !r.engine.kinds[in.GroupKind].Provides(in.Paths) })
}

// settle takes all pending changes at once, then runs each fold that they woke.
// Tables are folded in declared order, so each fold sees settled rows.
func (r *runner) settle() (faults []error) {
	for key := range r.pendingControls {
		var data any = r.engine.settings
		if key != (Key{}) {
			data = r.engine.kinds[key.GroupKind]
		}
		if control := r.rowFor(r.controls, ID{Key: key}); !reflect.DeepEqual(control.data, data) {
			r.controls.change(control, data, false, 0)
		}
	}
	for key, seq := range r.pendingObjects {
		for _, t := range r.tables {
			if t.def.takes(key.GroupKind) {
				r.load(t, key, seq)
			}
		}
	}
	for _, t := range r.tables {
		// The order matters only when a row passes from one cell to another.
		slices.SortStableFunc(t.dirty, func(a, b *cell) int { return a.driver.id.Compare(b.driver.id) })
		for _, c := range t.dirty {
			if err := r.run(c); err != nil {
				faults = append(faults, err)
			}
		}
		t.dirty = nil
	}
	if r.pendingVersion {
		r.touchAll()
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

func (r *runner) load(t *table, key Key, seq int64) {
	id, object := ID{Key: key}, r.engine.Object(key)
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

func (r *runner) touch(t *table, id ID, cause int64) *touch {
	if t.def.role == "" {
		return nil
	}
	s := slot{role: t.def.role, ID: id}
	touched := r.touched[s]
	if touched == nil {
		touched = &touch{}
		r.touched[s] = touched
	}
	if touched.table == nil || t.rows[id] != nil {
		touched.table = t
	}
	touched.cause = max(touched.cause, cause)
	return touched
}

// touchAll has every output compared with what is held, which another version of the folds may have made.
func (r *runner) touchAll() {
	for s := range r.held {
		if r.touched[s] == nil {
			r.touched[s] = &touch{}
		}
	}
	for _, t := range r.tables {
		if t.def.role != "" {
			for id := range t.rows {
				r.touch(t, id, 0)
			}
		}
	}
}

// emit turns the touched outputs that really changed into new versions.
func (r *runner) emit(rec *event.Record, changes *Changes) {
	if len(r.touched) == 0 {
		return
	}
	// Parts go first: a changed one makes a new version of its whole.
	for s, touched := range r.touched {
		if s.role == RolePart && r.emitOne(s, touched, rec, changes) {
			for _, t := range r.tables {
				if whole := t.def.whole; whole != nil && (touched.table == nil || touched.table == t) {
					r.touch(r.tables[whole.position], ID{Key: s.Key}, touched.cause).partsChanged = true
				}
			}
		}
	}
	for s, touched := range r.touched {
		if s.role != RolePart {
			r.emitOne(s, touched, rec, changes)
		}
	}
	r.touched = emptied(r.touched)
}

func (r *runner) emitOne(s slot, touched *touch, rec *event.Record, changes *Changes) bool {
	previous := r.held[s]
	var current *row
	if touched.table != nil {
		current = touched.table.rows[s.ID]
	}
	var out Output
	switch {
	case current != nil:
		var err error
		if out, err = touched.table.def.render(current.data, previous, rec.At.UTC().Format(time.RFC3339)); err != nil {
			changes.Faults = append(changes.Faults, fmt.Errorf("projection %s failed on %s: %w", r.Name, s.Key, err))
			return false
		}
		out.BodyHash = HashOf(out.Body)
		if out.Notes != nil {
			out.NotesHash = HashOf(out.Notes)
		}
		out.Changed = previous == nil || previous.body != out.BodyHash || previous.uid != out.UID || touched.partsChanged
		if !out.Changed && previous.notes == out.NotesHash && previous.generation == out.Generation {
			return false
		}
		out.Evidence = evidenceOf(current.maker)
		r.held[s] = heldOf(&out)
	case previous != nil:
		out.Changed = true
		delete(r.held, s)
	default:
		return false
	}
	out.Projection, out.Role, out.ID = r.Name, s.role, s.ID
	out.Seq, out.At, out.Cause = rec.Seq, rec.At, touched.cause
	changes.Outputs = append(changes.Outputs, out)
	// A first sighting, an end and a replacement raise no alert.
	if current != nil && previous != nil && previous.uid == out.UID {
		for _, t := range transitions(previous.conditions, &out) {
			if s.role != RoleObserved || !r.engine.computes(s.Key, t.Type) {
				changes.Transitions = append(changes.Transitions, t)
			}
		}
	}
	return true
}

// retire ends every output of a projection that was turned off.
func (r *runner) retire(rec *event.Record, changes *Changes) {
	for s := range r.held {
		r.emitOne(s, &touch{}, rec, changes)
	}
}
