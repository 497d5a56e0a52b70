package fold

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/statusfold/statusfold/internal/event"
)

// slot names an output within its projection.
type slot struct {
	role Role
	ID
}

// heldIn has the outputs of one role that are in force.
func (r *runner) heldIn(role Role) *idMap[*held] {
	if r.held[role] == nil {
		r.held[role] = &idMap[*held]{}
	}
	return r.held[role]
}

func (r *runner) heldSlots(yield func(slot) bool) {
	for role, all := range r.held {
		for id := range all.all {
			if !yield(slot{role: role, ID: id}) {
				return
			}
		}
	}
}

// touch notes that an output may have changed.
type touch struct {
	table        *table
	cause        int64
	partsChanged bool
}

// rendered stands in for a transient row's data.
type rendered struct{}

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
	if touched.table == nil || t.rows.get(id) != nil {
		touched.table = t
	}
	touched.cause = max(touched.cause, cause)
	return touched
}

// redraftAll has every output compared with what is held, which another version of the folds may have made.
func (r *runner) redraftAll() {
	for _, t := range r.tables {
		for id, row := range t.rows.all {
			if t.def.transient {
				row.maker.wake(0)
			} else {
				r.touch(t, id, 0)
			}
		}
	}
}

// endUnwanted ends the outputs that no fold has drafted since redraftAll.
func (r *runner) endUnwanted() {
	for s := range r.heldSlots {
		if r.touched[s] == nil {
			r.touched[s] = &touch{}
		}
	}
}

// untouch forgets what was touched, and the drafts that are no longer needed.
func (r *runner) untouch() {
	for s, touched := range r.touched {
		if t := touched.table; t != nil && t.def.transient && t.rows.get(s.ID) != nil {
			t.rows.get(s.ID).data = rendered{}
		}
	}
	r.touched, r.reconfigured = emptied(r.touched), false
}

// emit turns the touched outputs that really changed into new versions.
func (r *runner) emit(rec *event.Record, changes *Changes) {
	if many := len(r.touched); many > 64 { // a snapshot's end may judge a whole kind
		changes.Outputs = slices.Grow(changes.Outputs, many)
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
	r.untouch()
}

func (r *runner) emitOne(s slot, touched *touch, rec *event.Record, changes *Changes) bool {
	all := r.heldIn(s.role)
	previous := all.get(s.ID)
	var current *row
	if touched.table != nil {
		current = touched.table.rows.get(s.ID)
	}
	var out Output
	switch {
	case current != nil:
		var err error
		render := func() { out, err = touched.table.def.render(current.data, previous, rec.At.UTC().Format(time.RFC3339)) }
		if err := cmp.Or(contain(render), err); err != nil {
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
		out.Evidence = touched.table.evidence(current)
		out.Seq = rec.Seq
		all.set(s.ID, heldOf(&out))
	case previous != nil:
		out.Changed = true
		all.delete(s.ID)
	default:
		return false
	}
	out.Projection, out.Role, out.ID = r.Name, s.role, s.ID
	out.Seq, out.At, out.Cause = rec.Seq, rec.At, touched.cause
	// A fold that waited for a kind by itself is woken by the kind's record, but the cause is what the snapshot brought.
	if out.Cause == 0 && rec.Op == event.OpKind && !r.reconfigured && len(out.Evidence.Reads) > 0 {
		if newest := slices.Max(out.Evidence.Reads); previous == nil || newest > previous.seq {
			out.Cause = newest
		}
	}
	changes.Outputs = append(changes.Outputs, out)
	r.engine.share(r, &out)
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
	for s := range r.heldSlots {
		r.emitOne(s, &touch{}, rec, changes)
	}
}
