package aggregate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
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
	snapshots map[event.GroupKind]*snapshot
	warnings  warnings
	watermark time.Time
	// lastStored is JetStream's time for the last message folded.
	lastStored time.Time

	batch  store.Batch
	faults []error
	// spill is as in [fold.Changes].
	spill func(*fold.Changes)
	// before holds the JSON of the version that an event replaces.
	before []byte
	// strangers are the epochs of watchers in another cluster with this one's name.
	strangers map[string]bool
}

// newSequencer goes on from an engine that has folded the log up to seq.
func newSequencer(
	projections []*fold.Projection, engine *fold.Engine, seq int64, uid string, saved json.RawMessage,
) (*sequencer, error) {
	s := &sequencer{engine: engine, versions: fold.Versions(projections), uid: uid, seq: seq,
		snapshots: map[event.GroupKind]*snapshot{}, strangers: map[string]bool{}}
	s.loadWarnings()
	return s, json.Unmarshal(saved, &s.checkpoint)
}

// take handles one message. stored is JetStream's time for it, and now the database's.
func (s *sequencer) take(m *event.Message, decoded fold.Decoded, stored, now time.Time) {
	foreign := s.uid != "" && m.ClusterUID != s.uid
	if !m.Type.InEpoch() {
		if !foreign && m.Type == event.Audited {
			s.batch.Requests = append(s.batch.Requests, m.Requests...)
		} else if !foreign {
			s.batch.Excerpts = append(s.batch.Excerpts, *m.Excerpt)
		}
		return
	}
	if foreign {
		s.strangers[m.Epoch] = true
		if m.Type == event.Open {
			s.refuse(stored, fmt.Errorf("a watcher in another cluster (kube-system UID %s) used this name",
				m.ClusterUID), nil)
		}
		return
	}
	switch s.admit(m.Epoch, m.Counter) {
	case duplicate:
		return
	case outOfTurn:
		s.openGap("messages from the watcher were lost or came out of order")
		s.Ask, s.Silenced = m.Epoch, nil
		return
	case inTurn:
	}

	at := m.Time.Truncate(time.Microsecond)
	if at.After(now) || at.IsZero() {
		at = now
	}
	at = later(at, s.LastAt)
	if s.Ask == "" && m.Type != event.Open && s.followsSilence(at, stored) {
		s.silence()
	}
	s.lastStored = stored
	if s.Ask != "" && m.Type != event.Open {
		s.Ask = m.Epoch
		s.resume(at)
	}
	// A message that tells of a hole does not show that nothing happened until then.
	if m.Type != event.Open && m.Type != event.Lost && m.Type != event.Begin {
		s.passDeadlines(at)
	}
	switch m.Type {
	case event.Open:
		s.open(m, at)
	case event.Watching:
		s.watch(m.Kinds, m.Undiscovered, at)
		s.releaseIgnored(m.Ignored, at)
	case event.Lost:
		s.lost(m.GroupKind, *m.State, at)
	case event.Begin:
		s.begin(m, at)
	case event.End:
		s.end(m, at)
	case event.Upsert:
		s.upsert(m, decoded, at)
	case event.Delete:
		s.remove(m.Key, m.ResourceVersion, m.Controlled, at)
	case event.Heartbeat:
	}
	// What waited in the watcher is no fresher for having been stored just now.
	s.Heard, s.watermark = at, later(s.watermark, stored.Add(-max(m.Waited, 0)))
	s.batch.Watermark = s.watermark
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (s *sequencer) refuse(stored time.Time, cause error, message []byte) {
	s.batch.Refusals = append(s.batch.Refusals, store.Refusal{At: stored, Error: cause.Error(), Message: message})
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
	s.uid, s.Ask, s.Silenced = m.ClusterUID, "", nil
	clear(s.snapshots)
	s.upgrade(at)
	s.openGap(cmp.Or(m.Error, "the watcher started"))
	if s.Heard.IsZero() || !s.engine.Settings().Equal(*m.Settings) {
		s.append(event.Record{Op: event.OpSettings, Control: &event.Control{Settings: m.Settings}}, at)
		s.Configured = at
	}
}

func (s *sequencer) append(rec event.Record, at time.Time) { s.appendDecoded(rec, fold.Decoded{}, at) }

func (s *sequencer) appendDecoded(rec event.Record, decoded fold.Decoded, at time.Time) {
	s.LastAt = later(s.LastAt, at)
	s.seq++
	rec.Seq, rec.At = s.seq, s.LastAt
	s.batch.Records = append(s.batch.Records, rec)
	changes := fold.Changes{Outputs: s.batch.Outputs, Transitions: s.batch.Transitions, Faults: s.faults,
		Spill: s.spill}
	s.engine.ApplyDecoded(&s.batch.Records[len(s.batch.Records)-1], decoded, &changes)
	s.batch.Outputs, s.batch.Transitions, s.faults = changes.Outputs, changes.Transitions, changes.Faults
}

// flush hands over the batch, and starts the next.
func (s *sequencer) flush() (*store.Batch, error) {
	batch := s.batch
	// The next is likely to be of the same size.
	s.batch = store.Batch{Records: make([]event.Record, 0, len(batch.Records)),
		Outputs:     make([]fold.Output, 0, min(len(batch.Outputs), 2*len(batch.Records))),
		Transitions: make([]fold.Transition, 0, min(len(batch.Transitions), 2*len(batch.Records)))}
	batch.UID, batch.Seq = s.uid, s.seq
	batch.Settings, batch.Current, batch.Unknown = s.engine.Settings(), s.engine.Current(), s.engine.UnknownKinds()
	var err error
	batch.Checkpoint, err = json.Marshal(s.checkpoint)
	return &batch, err
}
