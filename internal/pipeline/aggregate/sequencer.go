package aggregate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/platform/store"
)

// sequencer turns a watcher's messages into the log, and folds each record as it
// appends it. It does no I/O: what it decides piles up in a batch for somebody to commit.
type sequencer struct {
	engine   *fold.Engine
	versions map[string]int
	uid      string
	seq      int64
	checkpoint
	// snapshots has the keys mentioned so far by each snapshot under way.
	snapshots map[event.GroupKind]map[event.Key]bool

	batch  store.Batch
	faults []error
	// strangers are the epochs of watchers in another cluster with this one's name.
	strangers map[string]bool
}

func newSequencer(projections []*fold.Projection, state fold.State, uid string, saved json.RawMessage) (*sequencer, error) {
	engine, err := fold.Restore(projections, state)
	if err != nil {
		return nil, err
	}
	s := &sequencer{engine: engine, versions: fold.Versions(projections), uid: uid, seq: state.Seq,
		snapshots: map[event.GroupKind]map[event.Key]bool{}, strangers: map[string]bool{}}
	return s, json.Unmarshal(saved, &s.checkpoint)
}

// take handles one message. stored is JetStream's time for it, and now the database's.
func (s *sequencer) take(m *event.Message, stored, now time.Time) {
	if s.uid != "" && m.ClusterUID != s.uid {
		s.strangers[m.Epoch] = true
		if m.Type == event.Open {
			s.refuse(stored, fmt.Errorf("a watcher in another cluster (kube-system UID %s) used this name", m.ClusterUID), nil)
		}
		return
	}
	switch s.admit(m.Epoch, m.Counter) {
	case duplicate:
		return
	case outOfTurn:
		s.openGap("messages from the watcher were lost or came out of order")
		s.Ask = m.Epoch
		return
	case inTurn:
	}

	at := m.Time.Truncate(time.Microsecond)
	if at.After(now) || at.IsZero() {
		at = now
	}
	if at.Before(s.LastAt) {
		at = s.LastAt
	}
	if s.Ask != "" {
		s.Ask = m.Epoch
	}
	// A message that tells of a hole does not show that nothing happened until then.
	if m.Type != event.Open && m.Type != event.Lost && m.Type != event.Begin {
		s.passDeadlines(at)
	}
	switch m.Type {
	case event.Open:
		s.open(m, at)
	case event.Watching:
		s.watch(m.Kinds, at)
	case event.Lost:
		delete(s.snapshots, m.GroupKind)
		s.batch.Gaps = append(s.batch.Gaps, store.GapChange{Kind: m.GroupKind, At: s.Heard, Reason: cmp.Or(m.State.Reason, "unknown")})
		s.setUnknown(m.GroupKind, m.State.Reason, m.State.Denied, at)
	case event.Begin:
		s.snapshots[m.GroupKind] = map[event.Key]bool{}
		s.lose(m.GroupKind, "the watcher is sending a new snapshot", at)
	case event.End:
		s.end(m, at)
	case event.Upsert:
		s.upsert(m.Change, at)
	case event.Delete:
		s.remove(m.Key, m.ResourceVersion, at)
	case event.Heartbeat:
	}
	s.Heard, s.batch.Watermark = at, stored
}

func (s *sequencer) refuse(stored time.Time, cause error, message []byte) {
	s.batch.Refusals = append(s.batch.Refusals, store.Refusal{At: stored, Error: cause.Error(), Message: message})
}

// silence opens a gap for a watcher that has stopped sending, and reports whether that is news.
// Kinds can be known while a snapshot is asked for, so that alone does not say.
func (s *sequencer) silence(limit time.Duration) bool {
	seq, ask := s.seq, s.Ask
	s.openGap(fmt.Sprintf("the watcher was silent for %s", limit))
	s.Ask = cmp.Or(s.Ask, s.Epoch)
	return s.seq != seq || s.Ask != ask
}

// passDeadlines logs each moment that a fold was waiting for, up to a message's time.
func (s *sequencer) passDeadlines(until time.Time) {
	for due := s.engine.NextDeadline(); !due.IsZero() && !due.After(until); due = s.engine.NextDeadline() {
		s.append(event.Record{Op: event.OpTime, Control: &event.Control{}}, due)
	}
}

// upgrade logs this build's projection versions, if the log has others.
func (s *sequencer) upgrade(at time.Time) {
	if !maps.Equal(s.engine.Versions(), s.versions) {
		s.append(event.Record{Op: event.OpVersions, Control: &event.Control{Versions: s.versions}}, at)
	}
}

func (s *sequencer) open(m *event.Message, at time.Time) {
	s.uid, s.Ask = m.ClusterUID, ""
	clear(s.snapshots)
	s.upgrade(at)
	s.openGap(cmp.Or(m.Error, "the watcher started"))
	if s.Heard.IsZero() || !s.engine.Settings().Equal(*m.Settings) {
		s.append(event.Record{Op: event.OpSettings, Control: &event.Control{Settings: m.Settings}}, at)
	}
}

func (s *sequencer) watchedKinds() []event.GroupKind {
	kinds := s.engine.Kinds()
	return slices.DeleteFunc(slices.SortedFunc(maps.Keys(kinds), event.GroupKind.Compare),
		func(kind event.GroupKind) bool { return kinds[kind].Status == event.Unwatched })
}

// openGap makes every kind unknown, from the last message that was folded.
func (s *sequencer) openGap(reason string) {
	for _, kind := range s.watchedKinds() {
		s.lose(kind, reason, s.Heard)
	}
}

// lose makes a kind unknown, unless it is already. Only what was known can have a gap.
func (s *sequencer) lose(kind event.GroupKind, reason string, at time.Time) {
	state := s.engine.Kinds()[kind]
	if state.Known() {
		s.batch.Gaps = append(s.batch.Gaps, store.GapChange{Kind: kind, At: s.Heard, Reason: reason})
	}
	if state.Status != event.Unknown {
		s.setUnknown(kind, reason, false, at)
	}
}

func (s *sequencer) setUnknown(kind event.GroupKind, reason string, denied bool, at time.Time) {
	state := s.engine.Kinds()[kind]
	state.Status, state.Reason, state.Denied = event.Unknown, reason, denied
	s.setKind(kind, state, at)
}

func (s *sequencer) setKind(kind event.GroupKind, state event.KindState, at time.Time) {
	if reflect.DeepEqual(s.engine.Kinds()[kind], state) {
		return
	}
	if state.Status != event.Unknown {
		s.batch.Gaps = append(s.batch.Gaps, store.GapChange{Kind: kind, At: at})
	}
	s.append(event.Record{Op: event.OpKind, Change: event.Change{Key: kind.Key("", "")}, Control: &event.Control{Kind: &state}}, at)
}

func (s *sequencer) watch(kinds []event.GroupKind, at time.Time) {
	for _, kind := range s.watchedKinds() {
		if !slices.Contains(kinds, kind) {
			// Its objects stay: nobody saw them go.
			was := s.engine.Kinds()[kind]
			s.setKind(kind, event.KindState{Plural: was.Plural, ShortNames: was.ShortNames, Namespaced: was.Namespaced}, at)
			delete(s.snapshots, kind)
		}
	}
	for _, kind := range kinds {
		if s.engine.Kinds()[kind].Status == event.Unwatched {
			s.setUnknown(kind, "the watcher has not listed it yet", false, at)
		}
	}
}

func (s *sequencer) end(m *event.Message, at time.Time) {
	mentioned, begun := s.snapshots[m.GroupKind]
	delete(s.snapshots, m.GroupKind)
	if !begun || len(mentioned) != m.Count {
		// A takeover in the middle of a snapshot does not know what it mentioned.
		s.Ask = m.Epoch
		return
	}
	for _, key := range s.engine.Keys(m.GroupKind) {
		if !mentioned[key] {
			s.remove(key, "", at)
		}
	}
	state := *m.State
	if state.JudgedSince = s.engine.Kinds()[m.GroupKind].JudgedSince; !state.Judged {
		state.JudgedSince = time.Time{}
	} else if state.JudgedSince.IsZero() {
		state.JudgedSince = at.UTC()
	}
	s.setKind(m.GroupKind, state, at)
}

func (s *sequencer) upsert(change event.Change, at time.Time) {
	if mentioned := s.snapshots[change.GroupKind]; mentioned != nil {
		mentioned[change.Key] = true
	}
	if held := s.engine.Object(change.Key); held != nil {
		if change.UID == "" && change.Error != "" {
			change.UID = held.UID // a stub that cannot say must not pass for a replacement
		}
		if change.UID != held.UID {
			s.remove(change.Key, "", at)
		}
	}
	if !s.engine.Holds(&change) {
		s.append(event.Record{Op: event.OpUpsert, Change: change}, at)
	}
}

func (s *sequencer) remove(key event.Key, resourceVersion string, at time.Time) {
	if held := s.engine.Object(key); held != nil {
		change := event.Change{Key: key, Version: held.Version, UID: held.UID, ResourceVersion: resourceVersion}
		s.append(event.Record{Op: event.OpDelete, Change: change}, at)
	}
}

func (s *sequencer) append(rec event.Record, at time.Time) {
	if at.After(s.LastAt) {
		s.LastAt = at
	}
	s.seq++
	rec.Seq, rec.At = s.seq, s.LastAt
	changes := s.engine.Apply(&rec)
	s.batch.Records = append(s.batch.Records, rec)
	s.batch.Outputs = append(s.batch.Outputs, changes.Outputs...)
	s.batch.Transitions = append(s.batch.Transitions, changes.Transitions...)
	s.faults = append(s.faults, changes.Faults...)
}

// flush hands over the batch, and starts the next.
func (s *sequencer) flush() (*store.Batch, error) {
	batch := s.batch
	s.batch = store.Batch{}
	batch.UID, batch.Seq = s.uid, s.seq
	batch.Settings, batch.Current, batch.Unknown = s.engine.Settings(), s.engine.Current(), s.engine.UnknownKinds()
	var err error
	batch.Checkpoint, err = json.Marshal(s.checkpoint)
	return &batch, err
}
