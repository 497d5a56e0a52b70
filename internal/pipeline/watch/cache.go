package watch

import (
	"cmp"
	"strings"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/event/pack"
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
	kind  event.GroupKind
	state event.KindState
	// objects go by their name in the cluster, which for an Event is not the one in the log.
	objects map[objectName]*cached
	// snapshot is set while one waits or is being sent.
	snapshot *snapshot
	// postponed has the objects whose latest version has not been sent.
	postponed map[objectName]postponed
}

// cached is a version of an object. It is shared with the messages that wait, so only busyUntil ever changes.
type cached struct {
	objectName
	uid, resourceVersion, problem string
	generation                    int64
	// body is the trimmed JSON.
	body       pack.Text
	stamps     stamps
	wants      []fold.Need
	controlled bool
	// busyUntil is how far the object's changes have used up its allowance: see [pace].
	busyUntil time.Time
}

func newCached(change event.Change, body pack.Text) *cached {
	return &cached{objectName: nameOf(change.Key), uid: change.UID, resourceVersion: change.ResourceVersion,
		problem: change.Error, generation: change.Generation, body: body}
}

func (c *cached) change(kind event.GroupKind, version string) event.Change {
	return event.Change{Key: kind.Key(c.namespace, c.name), Version: version, UID: c.uid, Generation: c.generation,
		ResourceVersion: c.resourceVersion, Object: c.body.Bytes(), Error: c.problem}
}
