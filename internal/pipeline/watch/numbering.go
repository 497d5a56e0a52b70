package watch

import (
	"slices"
	"time"

	"github.com/statusfold/statusfold/internal/event"
)

// head returns the next messages. They are of one epoch, since a failure can reorder them.
func (o *outbox) head(limit int) []*numbered {
	o.mu.Lock()
	defer o.mu.Unlock()
	count, size := 0, 0
	for count < limit && size < event.MaxObjectBytes && (count < len(o.numbered) || o.numberNext()) &&
		o.numbered[count].Epoch == o.numbered[0].Epoch {
		size += o.numbered[count].body.Len()
		count++
	}
	queued := len(o.numbered) + len(o.live)
	for _, s := range o.begun {
		queued += len(s.unsent) + len(s.later)
	}
	o.metrics.queued.Set(float64(queued))
	return slices.Clone(o.numbered[:count])
}

// numberNext gives the next message its place in the epoch, and reports whether there was one.
func (o *outbox) numberNext() bool {
	var m *numbered
	switch {
	case len(o.begun) > 0 && (len(o.live) == 0 || o.last.Counter%2 == 0 || o.catchingUp()):
		m = o.nextOfSnapshot(o.begun[0])
	case len(o.live) > 0:
		m = o.nextLive()
	default:
		return false
	}
	if m.Type == event.Open {
		m.Counter = 1
	} else {
		m.Epoch, m.Counter = o.last.Epoch, o.last.Counter+1
	}
	m.ClusterUID, o.last = o.clusterUID, event.Message{Epoch: m.Epoch, Counter: m.Counter}
	m.asOf = o.oldest(m.Time)
	o.numbered = append(o.numbered, m)
	return true
}

// catchingUp reports whether the next live message has waited out an outage. Snapshots then go first: the log's
// time never falls, so a message that overtook one would misdate the older changes that wait behind it.
func (o *outbox) catchingUp() bool { return time.Since(o.live[0].at) > outageHeartbeat }

// oldest returns the time of the oldest news that waits, if that is before at.
func (o *outbox) oldest(at time.Time) time.Time {
	if len(o.live) > 0 && o.live[0].at.Before(at) {
		at = o.live[0].at
	}
	for _, s := range o.begun {
		if s.at.Before(at) {
			at = s.at
		}
	}
	return at
}

func (o *outbox) nextOfSnapshot(s *snapshot) *numbered {
	m := s.next()
	if m.Type == event.End {
		later, weight := o.endSnapshot(s.cache)
		o.live, o.liveBytes = append(later, o.live...), o.liveBytes+weight
		slices.SortStableFunc(o.live, func(a, b *waiting) int { return a.at.Compare(b.at) })
	}
	return m
}

func (o *outbox) nextLive() *numbered {
	w := o.live[0]
	o.live[0], o.live, o.liveBytes = nil, o.live[1:], o.liveBytes-w.weight()
	if w.control == nil {
		m := w.object.message(w.cache.kind, w.apiVersion, w.at)
		m.Actor = w.actor
		return m
	}
	if s := w.begins; s != nil && s.cache.snapshot == s {
		place := slices.IndexFunc(o.begun, func(other *snapshot) bool { return len(other.unsent) > len(s.unsent) })
		if place < 0 {
			place = len(o.begun)
		}
		o.begun = slices.Insert(o.begun, place, s)
	}
	m := &numbered{Message: *w.control}
	m.Time = w.at
	return m
}

// sent removes the first of the messages that head returned.
func (o *outbox) sent(messages []*numbered) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, message := range messages {
		o.numbered[0], o.numbered = nil, o.numbered[1:]
		o.unheard = o.unheard && message.Epoch != o.epoch
	}
}

// hasSnapshots reports whether any is being sent.
func (o *outbox) hasSnapshots() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.begun) > 0
}
