package aggregate

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/statusfold/statusfold/internal/event"
)

const (
	// maxWarnings is the most that one object keeps: its newest.
	maxWarnings = 8
	// maxEarlyWarnings bounds each of the two generations of [warnings.early].
	maxEarlyWarnings = 5000
)

// warnings ties Warning Events to their objects. The log has one only while it has its object.
type warnings struct {
	// logged are in order, oldest first.
	logged map[event.Key][]warning
	// early are about objects that the log does not have. Kinds are watched apart, so some may
	// yet come. Most are gone for good, so when the first generation is full, the second is dropped.
	early      [2]map[event.Key][]event.Change
	earlyCount int
}

type warning struct {
	name  string
	first time.Time
}

func (w warning) compare(other warning) int {
	return cmp.Or(w.first.Compare(other.first), strings.Compare(w.name, other.name))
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
			s.warnings.add(w.InvolvedObject.Key(), warning{name: key.Name, first: w.FirstTimestamp})
		}
	}
}

func (w *warnings) add(about event.Key, next warning) {
	place, _ := slices.BinarySearchFunc(w.logged[about], next, warning.compare)
	w.logged[about] = slices.Insert(w.logged[about], place, next)
}

// warn logs a Warning Event, unless it is a repeat.
func (s *sequencer) warn(change event.Change, at time.Time) {
	w, ok := decodeWarning(change.Object)
	if !ok || s.engine.Object(change.Key) != nil {
		return
	}
	about, next := w.InvolvedObject.Key(), warning{name: change.Name, first: w.FirstTimestamp}
	if object := s.engine.Object(about); object == nil || !w.InvolvedObject.Is(object.UID) {
		s.warnings.keepEarly(about, change)
		return
	}
	if logged := s.warnings.logged[about]; len(logged) >= maxWarnings {
		if next.compare(logged[0]) < 0 {
			return // it was dropped before, and a snapshot has brought it back
		}
		s.deleteWarning(about, logged[0], at)
		s.warnings.logged[about] = logged[1:]
	}
	s.warnings.add(about, next)
	s.append(event.Record{Op: event.OpUpsert, Change: change}, at)
}

func (w *warnings) keepEarly(about event.Key, change event.Change) {
	if w.early[0] == nil || w.earlyCount == maxEarlyWarnings {
		w.early, w.earlyCount = [2]map[event.Key][]event.Change{{}, w.early[0]}, 0
	}
	if !slices.ContainsFunc(w.early[0][about], func(other event.Change) bool { return other.Key == change.Key }) {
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
