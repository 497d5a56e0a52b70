package aggregate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/statusfold/statusfold/internal/event"
)

const (
	// maxWarnings is the most that one object keeps.
	maxWarnings = 8
	// maxEarlyWarnings bounds each of the two generations of [warnings.early].
	maxEarlyWarnings = 5000
)

// warnings ties Warning Events to their objects. The log has one only while it has its object.
type warnings struct {
	logged map[event.Key][]warning
	// early are about objects that the log does not have. Kinds are watched apart, so some may
	// yet come. Most are gone for good, so when the first generation is full, the second is dropped.
	early      [2]map[event.Key][]event.Change
	earlyCount int
}

// warning is a logged one, less its message.
type warning struct {
	name string
	event.Warning
}

func newWarning(name string, w event.Warning) warning {
	return warning{name: name,
		Warning: event.Warning{Reason: w.Reason, FirstTimestamp: w.FirstTimestamp, LastTimestamp: w.LastTimestamp}}
}

// leastTelling picks the Warning to let go. Those that can explain a state outlast a policy engine's
// remarks, and a rare reason outlasts a crowd of one reason.
func leastTelling(all []warning) warning {
	worth := func(w warning) int {
		alike := 0
		for _, other := range all {
			if other.Reason == w.Reason {
				alike++
			}
		}
		switch {
		case w.Explains():
			return 4*maxWarnings - alike
		case w.IsAdvice():
			return -alike
		}
		return 2*maxWarnings - alike
	}
	return slices.MinFunc(all, func(a, b warning) int {
		return cmp.Or(cmp.Compare(worth(a), worth(b)), a.Last().Compare(b.Last()), strings.Compare(a.name, b.name))
	})
}

// overtakes reports whether a repeat at that time shows that the Warning has outlasted another that seemed newer.
// Two that both go on take turns, so a turn is logged only each time that their age has doubled.
func (w warning) overtakes(others []warning, repeated time.Time) bool {
	doubled := repeated.Sub(w.Last()) > max(w.Last().Sub(w.FirstTimestamp), time.Minute)
	return slices.ContainsFunc(others, func(other warning) bool {
		passed := other.name != w.name && !other.Last().Before(w.Last()) && repeated.After(other.Last())
		return passed && w.Explains() && other.Explains() && (other.LastTimestamp.IsZero() || doubled)
	})
}

func (s *sequencer) isWarning(kind event.GroupKind) bool {
	return kind == event.WarningKind && s.form(kind).Judged
}

// decodeWarning reports false for an Event that is logged as it is, for a rollup.
func decodeWarning(object []byte) (w event.Warning, ok bool) {
	var fields struct {
		event.Warning
		Metadata json.RawMessage `json:"metadata"`
	}
	err := json.Unmarshal(object, &fields)
	return fields.Warning, err == nil && fields.Metadata == nil
}

func (s *sequencer) loadWarnings() {
	s.warnings = warnings{logged: map[event.Key][]warning{}}
	for _, key := range s.engine.Keys(event.WarningKind) {
		if w, ok := decodeWarning(s.engine.Object(key).Object); ok {
			about := w.InvolvedObject.Key()
			s.warnings.logged[about] = append(s.warnings.logged[about], newWarning(key.Name, w))
		}
	}
}

// warn logs a Warning Event, unless it is a repeat that tells nothing.
func (s *sequencer) warn(change event.Change, at time.Time) {
	w, ok := decodeWarning(change.Object)
	if !ok {
		return
	}
	about := w.InvolvedObject.Key()
	if held := s.engine.Object(change.Key); held != nil {
		s.repeatWarning(held.Change, about, w.Last(), at)
		return
	}
	if object := s.engine.Object(about); object == nil || !w.InvolvedObject.Is(object.UID) {
		s.warnings.keepEarly(about, change)
		return
	}
	logged := append(slices.Clip(s.warnings.logged[about]), newWarning(change.Name, w))
	if len(logged) > maxWarnings {
		dropped := leastTelling(logged)
		if dropped.name == change.Name {
			return
		}
		s.deleteWarning(about, dropped, at)
		logged = slices.DeleteFunc(logged, func(other warning) bool { return other.name == dropped.name })
	}
	// The order is that in which a restart loads them.
	slices.SortFunc(logged, func(a, b warning) int { return strings.Compare(a.name, b.name) })
	s.warnings.logged[about] = logged
	s.append(event.Record{Op: event.OpUpsert, Change: change}, at)
}

func (s *sequencer) repeatWarning(held event.Change, about event.Key, repeated, at time.Time) {
	logged := s.warnings.logged[about]
	place := slices.IndexFunc(logged, func(other warning) bool { return other.name == held.Name })
	if place < 0 || !logged[place].overtakes(logged, repeated) {
		return
	}
	w, _ := decodeWarning(held.Object)
	w.LastTimestamp = repeated
	logged[place] = newWarning(held.Name, w)
	held.Object, _ = json.Marshal(w) // it was decoded from JSON
	s.append(event.Record{Op: event.OpUpsert, Change: held}, at)
}

func (w *warnings) keepEarly(about event.Key, change event.Change) {
	if w.early[0] == nil || w.earlyCount == maxEarlyWarnings {
		w.early, w.earlyCount = [2]map[event.Key][]event.Change{{}, w.early[0]}, 0
	}
	if !slices.ContainsFunc(w.early[0][about], func(other event.Change) bool { return other.Key == change.Key }) {
		change.Object = bytes.Clone(change.Object) // it outlasts its delivery
		w.early[0][about] = append(w.early[0][about], change)
		w.earlyCount++
	}
}

// admitWarnings logs those that came before their object.
func (s *sequencer) admitWarnings(about event.Key, at time.Time) {
	early := slices.Concat(s.warnings.early[1][about], s.warnings.early[0][about])
	delete(s.warnings.early[0], about)
	delete(s.warnings.early[1], about)
	for _, change := range early {
		s.warn(change, at)
	}
}

func (s *sequencer) dropWarnings(about event.Key, at time.Time) {
	for _, w := range s.warnings.logged[about] {
		s.deleteWarning(about, w, at)
	}
	delete(s.warnings.logged, about)
}

func (s *sequencer) deleteWarning(about event.Key, w warning, at time.Time) {
	if held := s.engine.Object(event.WarningKind.Key(about.Namespace, w.name)); held != nil {
		s.append(event.Record{Op: event.OpDelete, Change: event.Change{Key: held.Key, Version: held.Version}}, at)
	}
}
