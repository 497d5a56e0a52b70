package watch

import (
	"maps"
	"slices"
	"time"

	"github.com/statusfold/statusfold/internal/event"
)

// snapshot is a kind's objects on their way out. It shares them with the cache, and
// makes each message only when the stream can take it.
type snapshot struct {
	cache *kindCache
	state event.KindState
	// at is the moment that it shows.
	at     time.Time
	unsent []version
	count  int
	// later are the kind's changes since then, which must not fall between its markers.
	later []*waiting
}

// version is an object as it is or, if gone, as it last was.
type version struct {
	*cached
	gone bool
}

func inOrder(a, b version) int { return a.compare(b.objectName) }

func newSnapshot(k *kindCache) *snapshot {
	s := &snapshot{cache: k, state: k.state, at: time.Now(), unsent: make([]version, 0, k.objects.Len())}
	for _, object := range k.inOrder() {
		s.unsent = append(s.unsent, version{cached: object})
	}
	return s
}

// next returns the next message, of which End is the last.
func (s *snapshot) next() *numbered {
	if len(s.unsent) == 0 {
		about := event.Change{Key: s.cache.kind.Key("", "")}
		return &numbered{Message: event.Message{Type: event.End, Time: s.at, Change: about, State: &s.state,
			Count: s.count}}
	}
	object := s.unsent[0]
	s.unsent[0], s.unsent = version{}, s.unsent[1:]
	if !object.gone {
		s.count++
	}
	return object.message(s.cache.kind, s.state.Version, s.at)
}

func (v version) message(kind event.GroupKind, apiVersion string, at time.Time) *numbered {
	m := &numbered{Message: event.Message{Type: event.Delete, Time: at, Controlled: v.controlled}}
	m.Key, m.ResourceVersion = kind.Key(v.namespace, v.name), v.resourceVersion
	if !v.gone {
		m.Type, m.body, m.Error = event.Upsert, v.body, v.problem
		m.Version, m.UID, m.Generation = apiVersion, v.uid, v.generation
	}
	return m
}

// catchUp makes the snapshot show the present, so that nothing waits behind it. The
// versions in between are lost, but within the gap that the snapshot is to close.
func (s *snapshot) catchUp() {
	latest := make(map[objectName]version, len(s.unsent))
	for _, object := range s.unsent {
		latest[object.objectName] = object
	}
	for _, change := range s.later {
		latest[change.object.objectName] = change.object
	}
	s.unsent, s.later, s.at = slices.SortedFunc(maps.Values(latest), inOrder), nil, time.Now()
}
