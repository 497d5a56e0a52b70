package watch

import (
	"cmp"
	"strings"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/statusfold/statusfold/internal/event"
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
	// body is the trimmed JSON, compressed if dictionary is set.
	body       []byte
	dictionary *s2.Dict
	stamps     stamps
	wants      []fold.Need
	controlled bool
	// busyUntil is how far the object's changes have used up its allowance: see [pace].
	busyUntil time.Time
}

func (c *cached) json() []byte {
	if c.dictionary == nil {
		return c.body
	}
	document, _ := c.dictionary.Decode(nil, c.body) // we encoded it
	return document
}

func (c *cached) change(kind event.GroupKind, version string) event.Change {
	return event.Change{Key: kind.Key(c.namespace, c.name), Version: version, UID: c.uid, Generation: c.generation,
		ResourceVersion: c.resourceVersion, Object: c.json(), Error: c.problem}
}

// packer compresses a kind's objects against a sample of them, as most of each is like the others.
// A kind with few objects gets no dictionary, which would cost more than it saves.
type packer struct {
	seen       int
	sample     []byte
	dictionary *s2.Dict
	scratch    []byte
}

func (p *packer) pack(change event.Change) *cached {
	const sampleEvery, sampled, longestSample = 32, 128, 4 << 10
	c := &cached{objectName: nameOf(change.Key), uid: change.UID, resourceVersion: change.ResourceVersion,
		problem: change.Error, generation: change.Generation, body: change.Object}
	switch p.seen++; {
	case p.dictionary != nil && len(c.body) > 0 && len(c.body) <= s2.MaxDictSrcOffset:
		p.scratch = p.dictionary.Encode(p.scratch[:cap(p.scratch)], c.body)
		c.body, c.dictionary = append([]byte(nil), p.scratch...), p.dictionary
	case p.seen <= sampled && p.seen%sampleEvery == 0:
		p.sample = append(p.sample, c.body[:min(len(c.body), longestSample)]...)
		if p.seen == sampled {
			p.dictionary = s2.MakeDict(p.sample, nil)
		}
	}
	return c
}
