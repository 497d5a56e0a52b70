package fold

import (
	"iter"

	"github.com/statusfold/statusfold/internal/event"
)

// idMap is a map by ID that spends only a name on each entry: thousands of objects share the rest of theirs.
// Its zero value is empty.
type idMap[V any] struct {
	places map[place]map[string]V
	size   int
}

// place is an ID without its name.
type place struct {
	kind            event.GroupKind
	namespace, part string
}

func placeOf(id ID) place { return place{id.GroupKind, id.Namespace, id.Part} }

func (m *idMap[V]) get(id ID) V { return m.places[placeOf(id)][id.Name] }

func (m *idMap[V]) set(id ID, value V) {
	names := m.places[placeOf(id)]
	if names == nil {
		if m.places == nil {
			m.places = map[place]map[string]V{}
		}
		names = map[string]V{}
		m.places[placeOf(id)] = names
	}
	before := len(names)
	names[id.Name] = value
	m.size += len(names) - before
}

func (m *idMap[V]) delete(id ID) {
	names := m.places[placeOf(id)]
	before := len(names)
	delete(names, id.Name)
	if m.size -= before - len(names); len(names) == 0 {
		delete(m.places, placeOf(id))
	}
}

// all may be used while entries are deleted, as a map's range may.
func (m *idMap[V]) all(yield func(ID, V) bool) {
	for at, names := range m.places {
		for name, value := range names {
			if !yield(ID{Key: at.kind.Key(at.namespace, name), Part: at.part}, value) {
				return
			}
		}
	}
}

func (m *idMap[V]) values() iter.Seq[V] {
	return func(yield func(V) bool) {
		m.all(func(_ ID, value V) bool { return yield(value) })
	}
}
