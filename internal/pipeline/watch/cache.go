package watch

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/event/pack"
	"github.com/statusfold/statusfold/internal/event/trim"
	"github.com/statusfold/statusfold/internal/fold"
)

// objectName names an object within its kind.
type objectName struct{ namespace, name string }

func nameOf(key event.Key) objectName { return objectName{key.Namespace, key.Name} }

func (n objectName) compare(other objectName) int {
	return cmp.Or(strings.Compare(n.namespace, other.namespace), strings.Compare(n.name, other.name))
}

// kindCache is one follower's objects. Its state is Unwatched until the follower first reports.
type kindCache struct {
	kind    event.GroupKind
	state   event.KindState
	objects pack.Set[objectName, *cached]
	// snapshot is set while one waits or is being sent.
	snapshot *snapshot
	// postponed has the objects whose latest version has not been sent.
	postponed map[objectName]postponed
}

func (k *kindCache) inOrder() []*cached {
	objects := k.objects.Values()
	slices.SortFunc(objects, func(a, b *cached) int { return a.compare(b.objectName) })
	return objects
}

// cached is a version of an object. It is shared with the messages that wait, so only busyUntil ever changes.
type cached struct {
	objectName
	uid, resourceVersion string
	generation           int64
	// body is the trimmed JSON.
	body pack.Text
	// spec is 0 for an object that has not changed since it was listed, which spares a list the hashing.
	spec   trim.SpecHash
	stamps stamps
	// unusual is never nil.
	*unusual
	controlled bool
	// busyUntil is how far the object's changes have used up its allowance: see [cached.pace].
	// It is in Unix nanoseconds, which take a third of a time.Time.
	busyUntil int64
}

// unusual has the fields of a [cached] that are empty for most objects, which share usual.
type unusual struct {
	problem string
	wants   []fold.Need
	// inCluster is the object's name in the cluster. An Event has another in the log.
	inCluster objectName
}

var usual = &unusual{}

func newCached(name objectName, change event.Change, body pack.Text, wants []fold.Need) *cached {
	c := &cached{objectName: objectName{unique.Make(change.Namespace).Value(), change.Name}, uid: change.UID,
		resourceVersion: change.ResourceVersion, generation: change.Generation, body: body, unusual: usual}
	if change.Error != "" || len(wants) > 0 || name != c.objectName {
		c.unusual = &unusual{problem: change.Error, wants: wants, inCluster: name}
	}
	return c
}

// SetKey is the object's name in the cluster.
func (c *cached) SetKey() objectName { return cmp.Or(c.inCluster, c.objectName) }

// owed is how much of its allowance the object has yet to earn back.
func (c *cached) owed(now time.Time) time.Duration { return max(time.Unix(0, c.busyUntil).Sub(now), 0) }
