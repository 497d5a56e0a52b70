package kind

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/statusfold/statusfold/internal/event"
)

// Labels is a set of labels, or a selector that needs them all. It is one text, in which a NUL ends each key and
// each value, in the order of the keys: a map takes four times the memory. No stored text has a NUL of its own.
type Labels string

const labelEnd = "\x00"

// LabelsOf returns the labels of a map.
func LabelsOf(set map[string]string) Labels {
	parts := make([]string, 0, 2*len(set)+1)
	for _, key := range slices.Sorted(maps.Keys(set)) {
		parts = append(parts, event.CleanText(key), event.CleanText(set[key]))
	}
	return Labels(strings.Join(append(parts, ""), labelEnd))
}

// UnmarshalJSON shares the set.
func (l *Labels) UnmarshalJSON(text []byte) error { return DecodeShared(text, (*labelsJSON)(l)) }

type labelsJSON Labels

func (l *labelsJSON) UnmarshalJSON(text []byte) error {
	var set map[string]string
	err := event.Unmarshal(text, &set)
	*l = labelsJSON(LabelsOf(set))
	return err
}

// All yields the keys and their values, in order.
func (l Labels) All() iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		var key, value string
		for rest := string(l); rest != ""; {
			key, rest, _ = strings.Cut(rest, labelEnd)
			value, rest, _ = strings.Cut(rest, labelEnd)
			if !yield(key, value) {
				return
			}
		}
	}
}

// Keys lists them in order.
func (l Labels) Keys() []string {
	var keys []string
	for key := range l.All() {
		keys = append(keys, key)
	}
	return keys
}

// Values lists the distinct ones, in order.
func (l Labels) Values() []string {
	values := make([]string, 0, strings.Count(string(l), labelEnd)/2)
	for _, value := range l.All() {
		values = append(values, value)
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// Lookup is, with Get and Has, what Kubernetes' selectors ask of labels.
func (l Labels) Lookup(key string) (value string, has bool) {
	for own, value := range l.All() {
		if own == key {
			return value, true
		}
	}
	return "", false
}

// Get returns "" for a key that is absent.
func (l Labels) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}

// Has reports whether the key is there.
func (l Labels) Has(key string) bool {
	_, has := l.Lookup(key)
	return has
}

// Includes reports whether the set has every wanted label.
func (l Labels) Includes(wanted Labels) bool {
	for key, value := range wanted.All() {
		if own, has := l.Lookup(key); !has || own != value {
			return false
		}
	}
	return true
}

// String is the form of kubectl's --selector.
func (l Labels) String() string {
	var pairs []string
	for key, value := range l.All() {
		pairs = append(pairs, key+"="+value)
	}
	slices.Sort(pairs)
	return strings.Join(pairs, ",")
}
