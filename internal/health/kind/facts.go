package kind

import (
	"hash/maphash"
	"slices"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
)

// Facts are the fields of an object that its kind's rule reads.
type Facts interface{ Meta() *Metadata }

// Object is one of any kind. Its Value is nil if it could not be read.
type Object = fold.Row[Facts]

// As returns an object's facts, or nil if it is absent, unread, or of another kind.
func As[T any](object *Object) *T {
	if object == nil {
		return nil
	}
	facts, _ := any(object.Value).(*T)
	return facts
}

// Base has the facts that every kind has.
type Base struct {
	Metadata Metadata `json:"metadata"`
}

// Meta makes whatever embeds Base a [Facts].
func (b *Base) Meta() *Metadata { return &b.Metadata }

// Metadata is an object's, less its name.
type Metadata struct {
	*Common
	Created time.Time `json:"creationTimestamp"`
}

// Common is the metadata that a workload's Pods share. It is never nil, and only [Spec.Compact] may change it.
type Common struct {
	Labels     Labels            `json:"labels"`
	Deletion   time.Time         `json:"deletionTimestamp"`
	Finalizers []string          `json:"finalizers"`
	Owners     SharedList[Owner] `json:"ownerReferences"`
}

var commons Interner[Common]

// shared returns an equal one that a sibling has, or else c.
func (c *Common) shared() *Common {
	if len(c.Owners) != 1 || !c.Deletion.IsZero() || len(c.Finalizers) > 0 {
		return c
	}
	type likeness struct {
		Labels
		Owner
	}
	var hash textHash
	for i, seed := range seeds {
		hash[i] = maphash.Comparable(seed, likeness{c.Labels, c.Owners[0]})
	}
	if known := commons.get(hash); known != nil {
		return known
	}
	commons.put(hash, c)
	return c
}

// Deleting reports whether somebody has asked for the object's deletion.
func (m *Metadata) Deleting() bool { return !m.Deletion.IsZero() }

// OwnedBy reports whether an owner is of one of those kinds.
func (m *Metadata) OwnedBy(kinds ...event.GroupKind) bool {
	return slices.ContainsFunc(m.Owners, func(owner Owner) bool {
		return slices.Contains(kinds, owner.Key("").GroupKind)
	})
}

// Owner is an owner reference.
type Owner struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

// Key names the owner, if it is in that namespace.
func (o Owner) Key(namespace string) Key {
	kind, _ := event.KindOf(o.APIVersion, o.Kind)
	return kind.Key(namespace, o.Name)
}

// Condition is an entry of status.conditions.
type Condition struct {
	Type    string    `json:"type"`
	Status  string    `json:"status"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Since   time.Time `json:"lastTransitionTime"`
}

// IsTrue reports whether the condition is there, and True.
func (c Condition) IsTrue() bool { return c.Status == fold.True }

// Conditions is status.conditions.
type Conditions []Condition

// Of returns the zero value for a type that is absent.
func (cs Conditions) Of(conditionType string) Condition {
	for _, c := range cs {
		if c.Type == conditionType {
			return c
		}
	}
	return Condition{}
}

// LastTransition is zero if there is no condition.
func (cs Conditions) LastTransition() time.Time {
	var last time.Time
	for _, c := range cs {
		last = Later(last, c.Since)
	}
	return last
}

// SharedList is a list that many objects have in common, such as the owners of a workload's Pods.
type SharedList[T any] []T

// UnmarshalJSON shares the list.
func (l *SharedList[T]) UnmarshalJSON(text []byte) error { return DecodeShared(text, (*[]T)(l)) }

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Earlier returns the earlier of two times, where the zero time counts as none.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
