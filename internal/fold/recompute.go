package fold

import (
	"fmt"
	"time"
)

// Recompute returns every output as its fold gives it now, and changes nothing. It lets the
// stored outputs of a restored engine be checked. at tells the time for a condition that is new.
func (e *Engine) Recompute(at func(projection string, role Role, id ID) time.Time) ([]Output, error) {
	var outputs []Output
	for _, r := range e.runners {
		if r == nil {
			continue
		}
		for _, t := range r.tables {
			if t.def.role == "" {
				continue
			}
			for id, current := range t.rows {
				stamp := at(r.Name, t.def.role, id).UTC().Format(time.RFC3339)
				out, err := t.def.render(current.data, r.held[slot{role: t.def.role, ID: id}], stamp)
				if err != nil {
					return nil, fmt.Errorf("projection %s failed on %s: %w", r.Name, id.Key, err)
				}
				out.Projection, out.Role, out.ID = r.Name, t.def.role, id
				out.BodyHash, out.Evidence = HashOf(out.Body), evidenceOf(current.maker)
				if out.Notes != nil {
					out.NotesHash = HashOf(out.Notes)
				}
				outputs = append(outputs, out)
			}
		}
	}
	return outputs, nil
}

// Made reports whether this build's version of a projection made the outputs that are in force.
func (e *Engine) Made(projection string) bool {
	for _, r := range e.runners {
		if r != nil && r.Name == projection {
			return r.folded > 0 && !r.pendingVersion && e.versions[r.Name] == r.Version
		}
	}
	return false
}

// Restorable reports whether [Restore] can read a stored output's body and notes.
func (o Output) Restorable() bool { return o.decodeConditions() == nil }
