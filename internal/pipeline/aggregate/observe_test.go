package aggregate

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/event/trim"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/fold/foldtest"
	"github.com/statusfold/statusfold/internal/projection"
)

// playing returns a script that has opened, and a function that plays what is new in it.
func playing(t *testing.T) (*script, *sequencer, func() []string) {
	s, err := newSequencer(projection.All(), fold.New(projection.All()), 0, "", []byte("{}"))
	if err != nil {
		t.Fatal(err)
	}
	w, played := &script{}, 0
	w.open()
	return w, s, func() []string {
		takeAll(s, w.messages[played:])
		played = len(w.messages)
		return told(t, s)
	}
}

func TestAChangeThatWaitedDoesNotPassForFresh(t *testing.T) {
	w, s, play := playing(t)
	play()
	w.send(event.Message{Type: event.Heartbeat, Waited: 50 * time.Second})
	s.take(&w.messages[1], fold.Decoded{}, start.Add(time.Minute), start.Add(time.Minute))
	if got := s.batch.Watermark.Sub(start); got != 10*time.Second {
		t.Errorf("the watermark is at %s", got)
	}
}

func TestAnObjectKeepsItsNewestWarnings(t *testing.T) {
	w, s, play := playing(t)
	var all []event.Change
	for i := range maxWarnings + 2 {
		all = append(all, trim.New(nil).Judging(nil).Change(foldtest.Parse(t, fmt.Sprintf(
			`{apiVersion: v1, kind: Event, involvedObject: {kind: Node, name: a, uid: a}, message: "trouble %d", firstTimestamp: "2026-01-05T03:12:%02dZ"}`, i, i))))
	}
	snapshot := func(warnings []event.Change) {
		about, state := event.Change{Key: event.WarningKind.Key("", "")}, &event.KindState{Status: event.Served, Judged: true}
		w.send(event.Message{Type: event.Begin, Change: about, State: state})
		for _, warning := range warnings {
			w.upsert(warning)
		}
		w.send(event.Message{Type: event.End, Change: about, State: state, Count: len(warnings)})
	}
	snapshot(all)
	w.snapshot(nodeKind, node("a", "a1", "x"))
	play()
	if got := len(s.engine.Keys(event.WarningKind)); got != maxWarnings || s.engine.Object(all[1].Key) != nil {
		t.Errorf("it keeps %d, or the old ones", got)
	}
	s.loadWarnings() // as a takeover does
	snapshot(all)
	snapshot(nil)
	if got := play(); slices.ContainsFunc(got, func(line string) bool { return line[:3] != "Eve" && line[:3] != "gap" }) {
		t.Errorf("snapshots with all of them, and with none, gave %q", got)
	}
	w.upsert(node("a", "a2", "x"))
	if play(); len(s.engine.Keys(event.WarningKind)) != 0 {
		t.Error("they outlive their object")
	}
}

func TestAWarningThatComesBeforeItsObjectOutlastsItsDelivery(t *testing.T) {
	w, s, play := playing(t)
	about, state := event.Change{Key: event.WarningKind.Key("", "")}, &event.KindState{Status: event.Served, Judged: true}
	w.send(event.Message{Type: event.Begin, Change: about, State: state})
	w.send(event.Message{Type: event.End, Change: about, State: state})
	early := trim.New(nil).Judging(nil).Change(foldtest.Parse(t,
		`{apiVersion: v1, kind: Event, involvedObject: {kind: Node, name: a, uid: a}, message: trouble}`))
	want := string(early.Object)
	w.upsert(early)
	play()
	clear(early.Object) // as the next bundle does
	w.snapshot(nodeKind, node("a", "a1", "x"))
	play()
	if logged := s.engine.Object(early.Key); logged == nil || string(logged.Object) != want {
		t.Errorf("the log has %+v", logged)
	}
}

func TestWarningsThatExplainAndGoOnAreKept(t *testing.T) {
	w, s, play := playing(t)
	warn := func(reason, message string, first, last int) event.Key {
		change := trim.New(nil).Judging(nil).Change(foldtest.Parse(t, fmt.Sprintf(
			`{apiVersion: v1, kind: Event, involvedObject: {kind: Node, name: a, uid: a}, reason: %s, message: %q,
			firstTimestamp: "2026-01-05T03:%02d:00Z", lastTimestamp: "2026-01-05T03:%02d:00Z"}`, reason, message, first, last)))
		w.upsert(change)
		return change.Key
	}
	about, state := event.Change{Key: event.WarningKind.Key("", "")}, &event.KindState{Status: event.Served, Judged: true}
	w.send(event.Message{Type: event.Begin, Change: about, State: state})
	w.send(event.Message{Type: event.End, Change: about, State: state})
	w.snapshot(nodeKind, node("a", "a1", "x"))
	lasting := warn("FailedMount", "access denied", 0, 0)
	for i := range 2 * maxWarnings {
		warn("PolicyViolation", fmt.Sprint("rule ", i, " fails"), 1, 1)
	}
	play()
	if s.engine.Object(lasting) == nil {
		t.Fatal("a policy engine's remarks pushed out the Warning that explains")
	}

	warn("FailedMount", "access denied", 0, 2)
	if got := play(); len(got) != 0 {
		t.Errorf("a repeat with no rival logged %q", got)
	}
	warn("FailedAttachVolume", "busy", 3, 3)
	play()
	for _, minute := range []int{4, 5, 6} {
		warn("FailedMount", "access denied", 0, minute)
	}
	play()
	if kept, _ := decodeWarning(s.engine.Object(lasting).Object); kept.Last().Minute() != 4 {
		t.Errorf("it is known to go on until %s, and only the repeat that overtakes the other should be logged", kept.Last())
	}
}

func TestOnlyAKindThatWasNeverServedIsUnobserved(t *testing.T) {
	w, s, play := playing(t)
	forbid := func() {
		w.send(event.Message{Type: event.Lost, Change: event.Change{Key: nodeKind.Key("", "")},
			State: &event.KindState{Status: event.Unknown, Reason: "forbidden", Denied: true, Unobserved: true}})
	}
	forbid()
	if got := play(); !slices.Equal(got, []string{"Node unknown"}) || len(s.engine.UnknownKinds()) > 0 {
		t.Errorf("got %q, and the unknown kinds %v", got, s.engine.UnknownKinds())
	}
	w.snapshot(nodeKind, node("a", "a1", "x"))
	play()
	forbid()
	if got := play(); len(got) != 2 || len(s.engine.UnknownKinds()) != 1 {
		t.Errorf("once served, got %q, and the unknown kinds %v", got, s.engine.UnknownKinds())
	}
}

func TestAnIgnoredKindIsLetGoOfWithNoEvent(t *testing.T) {
	h, w := newHub(t), judgingNodes(time.Hour)
	aggregator := h.start(nil)
	h.publish("local", w)
	h.await(`SELECT count(*) = 1 FROM audit.health WHERE valid_to IS NULL`)

	w.send(event.Message{Type: event.Watching, Ignored: []event.GroupKind{nodeKind}})
	h.publish("local", w)
	h.await(`SELECT NOT EXISTS (SELECT FROM audit.current_objects)`)
	h.await(`SELECT NOT EXISTS (SELECT FROM audit.health WHERE valid_to IS NULL)`)
	h.await(`SELECT array_agg(op) = '{upsert}' AND bool_and(known IS NOT NULL) FROM audit.events`)
	aggregator.stop()

	h.start(nil)
	w.snapshot(nodeKind, node("a", "a", "x"))
	h.publish("local", w)
	h.await(`SELECT count(*) = 1 FROM audit.current_objects`)
	h.await(`SELECT count(*) = 1 FROM audit.changes`) // the creation that was seen
}
