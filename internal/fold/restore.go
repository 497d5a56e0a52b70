package fold

import (
	"fmt"
	"time"

	"github.com/statusfold/statusfold/internal/event"
)

// State is enough of a log to go on from one seq, without replaying it.
type State struct {
	Seq int64
	// At is the time of record Seq.
	At time.Time
	// Frozen is that of the last control record.
	Frozen map[string]int64
	// Records are, in seq order, the last for each object, kind, the settings and
	// the versions as of Seq and as of each seq in Frozen, with their LastGood.
	// Superseded ones among them do no harm.
	Records []event.Record
	// Outputs are the versions in force at Seq, parts and holds included.
	Outputs []Output
}

// Restore returns an engine that goes on exactly as one that had folded the whole log would.
func Restore(projections []*Projection, state State) (*Engine, error) {
	if err := Check(projections); err != nil {
		return nil, err
	}
	e := New(projections)
	for i := range state.Records {
		if rec := &state.Records[i]; rec.Op == event.OpSettings || rec.Op == event.OpVersions {
			e.takeControl(rec)
		}
	}
	e.switchRunners(nil, nil)
	e.settings, e.versions = event.Settings{}, nil

	byName := map[string]*runner{}
	for _, r := range e.runners {
		if r != nil {
			byName[r.Name] = r
		}
	}
	for i := range state.Outputs {
		out := &state.Outputs[i]
		if r := byName[out.Projection]; r != nil {
			if err := r.restore(out); err != nil {
				return nil, fmt.Errorf("the stored output for %s is damaged (run `statusfold rebuild`): %w", out.Key, err)
			}
		}
	}

	// Each projection is folded once, as of where it stands, to learn what its folds read.
	// The last of these calls must not keep the records and outputs in memory.
	seq, at, stops := state.Seq, state.At, state.Frozen
	resume := func(next int64) {
		for name, r := range byName {
			stop, frozen := stops[name]
			if !frozen {
				stop = seq
			}
			if stop >= next {
				continue
			}
			if !frozen {
				e.now = at.UTC()
			}
			if stop > 0 {
				r.settle()
				r.remember()
				r.untouch()
				r.newFaults = nil
			}
			r.folded, r.frozen = stop, frozen
			delete(byName, name)
		}
	}
	for i := range state.Records {
		rec := state.Records[i]
		resume(rec.Seq)
		e.now = rec.At.UTC()
		if !rec.Op.IsEvent() {
			e.takeControl(&rec)
			continue
		}
		e.keep(&rec, e.object(rec.Key), nil)
	}
	resume(seq + 1)
	return e, nil
}
