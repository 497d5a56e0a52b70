package write

import (
	"slices"
	"time"

	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/platform/store"
)

// grace is how long a target may differ in shadow mode before that is drift: its controller needs a moment too.
const grace = 500 * time.Millisecond

// memory is what a writer knows about one slot from earlier comparisons.
type memory struct {
	contest
	// agreed is the state in which the target last held its output, and stuck one in which writing it did not help.
	agreed, stuck *state
	differsSince  time.Time
	// types are the conditions that we have written, and must remove when no output has them.
	types []string
	// recorded is the last outcome. It is zero if the database's is not known.
	recorded digest
}

// state is a version of an output, and one of its target.
type state struct {
	seq     int64
	version string
}

func (t *term) memoryOf(s slot) *memory {
	if t.memories[s] == nil {
		t.memories[s] = &memory{}
	}
	return t.memories[s]
}

func (t *term) setTypes(s slot, types []string) {
	m := t.memoryOf(s)
	t.leftovers[s.key.GroupKind] += min(len(types), 1) - min(len(m.types), 1)
	m.types = types
}

// remember takes what the database says, which after a restore is not what we told it.
func (t *term) remember(recorded []store.Outcome) {
	for _, m := range t.memories {
		m.recorded, m.agreed, m.stuck = digest{}, nil, nil
	}
	for _, outcome := range recorded {
		s := slot{outcome.Projection, outcome.Role, outcome.Key}
		m := t.memoryOf(s)
		t.setTypes(s, union(m.types, outcome.WrittenTypes))
		if outcome.Sync == store.Synced {
			m.agreed = &state{seq: outcome.Seq}
		}
	}
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// sweep forgets targets that are gone. One that we just deleted stays, in case a rival brings it back.
func (t *term) sweep() {
	now := time.Now()
	if now.Sub(t.swept) < contestWindow {
		return
	}
	t.swept = now
	for s, m := range t.memories {
		if m.recorded.sync == store.Gone && m.forgettable(now) {
			delete(t.memories, s)
		}
	}
}

// judge decides whether to write a claim now. If not, it records why.
func (t *term) judge(c *claim) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !c.differs {
		t.agree(c, c.state())
		return false
	}
	m, now := t.memoryOf(c.slot), time.Now()
	if m.differsSince.IsZero() {
		m.differsSince = now
	}
	writing := slices.Contains(t.writing, c.projection)
	reverted := m.agreed != nil && m.agreed.seq == c.seq() && c.waiting == ""
	if m.agreed = nil; reverted && writing {
		m.reverted(now)
	}
	switch {
	case c.waiting != "":
		t.record(c, store.Pending, c.waiting, false)
	case !writing && now.Sub(m.differsSince) < grace:
		t.queue.AddAfter(c.queued, grace)
	case !writing:
		t.record(c, store.Drifted, c.blocked, true)
	case c.blocked != "":
		t.record(c, store.Failed, c.blocked, true)
	case m.stuck != nil && *m.stuck == c.state():
	case m.wait(now) > 0:
		t.record(c, store.Contested, "something else keeps changing it back", true)
		t.queue.AddAfter(c.queued, m.wait(now))
	default:
		if reverted {
			t.record(c, store.Pending, "something else changed it", true)
		}
		c.repair = reverted || m.contested(now)
		// The write may land though its reply is lost.
		t.setTypes(c.slot, union(m.types, c.types))
		return true
	}
	return false
}

// conclude records how a write went. The claim has been compared again, with the server's reply.
func (t *term) conclude(c *claim, version string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	m, written := t.memoryOf(c.slot), state{seq: c.seq(), version: version}
	if err == nil {
		m.lastRepair = time.Now()
	}
	switch {
	case isConflict(err): // the newer object is on its way
	case err != nil:
		t.record(c, store.Failed, err.Error(), true)
	case c.differs:
		m.stuck = &written
		t.record(c, store.Failed, "the API server took the write but stored something else: its schema may prune a field", true)
	default:
		if c.out != nil && !c.repair {
			t.metrics.lag.Observe(time.Since(c.out.at).Seconds())
		}
		t.agree(c, written)
	}
}

func (t *term) agree(c *claim, now state) {
	if c.out == nil && t.memories[c.slot] == nil {
		return
	}
	m := t.memoryOf(c.slot)
	m.agreed, m.stuck, m.differsSince = &now, nil, time.Time{}
	if slices.Contains(t.writing, c.projection) || now.version == "" {
		t.setTypes(c.slot, c.types)
	}
	sync := store.Synced
	if c.out == nil && len(m.types) == 0 {
		sync = store.Gone
	} else if m.contested(time.Now()) {
		sync = store.Contested
		t.queue.AddAfter(c.queued, time.Until(m.until))
	}
	t.record(c, sync, "", false)
}

// digest is an outcome in a form that is small and can be compared.
type digest struct {
	seq              int64
	sync             store.Sync
	detail, types    string
	drifting, agrees bool
	live             fold.Hash
}

// record passes an outcome on, unless it is the one that the database has.
func (t *term) record(c *claim, sync store.Sync, detail string, drifting bool) {
	m := t.memoryOf(c.slot)
	outcome := store.Outcome{Projection: c.projection, Role: c.role, Key: c.key, Seq: c.seq(), Sync: sync, Detail: detail,
		WrittenTypes: m.types, At: time.Now(), Drifting: drifting, Agrees: !c.differs}
	if drifting {
		if outcome.Live = c.liveJSON(); !m.recorded.drifting {
			outcome.At = m.differsSince
		}
	}
	next := digest{outcome.Seq, sync, detail, fold.Join(m.types...), drifting, outcome.Agrees, fold.HashOf(outcome.Live)}
	if m.recorded != next {
		m.recorded = next
		t.recorder.outcome(outcome)
	}
}
