package write

import (
	"time"

	"github.com/statusfold/statusfold/internal/platform/store"
)

// A message with a fresh request id at each retry would otherwise cause a write at each retry.
const (
	rewordingBurst    = 5
	rewordingInterval = 15 * time.Second
	rewordingDetail   = "only a message differs, and it changes too often to be written each time"
)

// rewording limits the writes to one target that change only a message. It is when the burst will be whole again.
type rewording struct{ rested time.Time }

// take uses up a write and returns 0, or else returns how long it is until there is one.
func (r *rewording) take(now time.Time) time.Duration {
	owed := max(r.rested.Sub(now), 0)
	if wait := owed - (rewordingBurst-1)*rewordingInterval; wait > 0 {
		return wait
	}
	r.rested = now.Add(owed + rewordingInterval)
	return 0
}

// putOffRewording reports whether a write must wait, and if so records that.
func (l *leader) putOffRewording(c *comparison, m *syncState, now time.Time) bool {
	if !c.onlyMessagesDiffer() {
		return false
	}
	wait := m.rewording.take(now)
	if wait > 0 {
		l.record(c, store.Pending, rewordingDetail, false)
		l.queue.AddAfter(c.queued, wait)
	}
	return wait > 0
}
