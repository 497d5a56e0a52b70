package kind

import (
	"cmp"
	"slices"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/health/rules"
	"github.com/statusfold/statusfold/internal/health/state"
)

// Subject is an object while it is being judged.
type Subject struct {
	Cluster
	// Object is the one that is judged. Get finds any other.
	*Object
	// Was is the last judgement, and is empty at the first sighting. A rule may only add to Now.
	Was Judgement
	Now state.Detail

	// blind says that the rule read a kind whose changes may be missing.
	blind bool
}

// FirstSight reports whether nothing is known of the object's past but its own timestamps.
func (s *Subject) FirstSight() bool { return s.Was.State == "" }

// ByStatus judges the object by what it says of itself: by a built-in HealthRule, or by the conventions of controllers.
func (s *Subject) ByStatus() Verdict {
	return Verdict{Result: rules.Judge(s.GroupKind, s.View.JSON(), s.View.Settings().NegativePolarity)}
}

// Patience is --patience.
func (s *Subject) Patience() time.Duration { return s.View.Settings().Patience }

// Sees reports whether a kind is observed, and is among [Spec.Reads]. While it is lost, the state stays as it was.
func (s *Subject) Sees(kind event.GroupKind) bool {
	if kind != s.GroupKind && !slices.Contains(definitionOf(s.GroupKind).reads(), kind) {
		return false
	}
	if !s.blind && s.Lost(kind) {
		s.blind = true
		// The start of a wait is not stored now, so its deadline would move with each restart.
		s.View.Decided()
	}
	return s.Observes(kind)
}

// LastedUntil reports whether a moment has passed with the object as it is. In a gap, nobody can say.
func (s *Subject) LastedUntil(moment time.Time) bool {
	return s.View.After(moment) && s.Sees(s.GroupKind)
}

// WaitingSince returns the start of a wait, which ends when a judging does not ask, or asks with another stage.
// guess is the start by the object's own timestamps, for a wait that began before the first sighting.
func (s *Subject) WaitingSince(stage string, guess time.Time) time.Time {
	var since time.Time
	switch {
	case s.FirstSight():
		since = guess.UTC()
	case s.Was.Past.Stage == stage:
		since = s.Was.Past.Waiting
	}
	s.Now.Past.Stage = stage
	s.Now.Past.Waiting = Earlier(since, s.View.Now())
	return s.Now.Past.Waiting
}

// NoLaterThanSeen corrects a timestamp from a clock that is fast, to when statusfold first saw it.
func (s *Subject) NoLaterThanSeen(stamp time.Time) time.Time {
	switch skew := s.Was.Past.Skew; {
	case skew != nil && skew.Stamp.Equal(stamp):
		s.Now.Past.Skew = skew
	case stamp.After(s.View.Now().Add(StampSlack)):
		s.Now.Past.Skew = &state.Skew{Stamp: stamp.UTC(), Seen: s.View.Now()}
	default:
		return stamp
	}
	return s.Now.Past.Skew.Seen
}

// StampSlack covers timestamps that are written in one go, by clocks that count whole seconds.
const StampSlack = 2 * time.Second

// DependOn adds a dependency that takes other objects to find, such as a workload that a selector matches.
func (s *Subject) DependOn(key Key, how state.Edge) {
	s.Now.Uses = append(s.Now.Uses, Dependency{Key: key, Edge: how})
}

// Suspect says that the object may be why an application answers with errors. The first call counts.
func (s *Subject) Suspect(reason, message string, callers int) {
	s.Now.Suspect = cmp.Or(s.Now.Suspect, &state.Suspect{Reason: reason, Message: message, Callers: callers})
}

// Summary returns what [Spec.Summarize] made of the first object in this one's group, or nil.
func (s *Subject) Summary() any { return s.summaryOf(s.Object) }

// HasGroup reports whether any object is in a [Spec.Group]. Unlike a count, it is not disturbed by one more.
func (c Cluster) HasGroup(group string) bool {
	return c.tables.Summaries.GetPart(c.View, Key{}, group) != nil
}

func (c Cluster) summaryOf(object *Object) any {
	row := c.tables.Summaries.GetPart(c.View, Key{}, definitionOf(object.GroupKind).group(object))
	if row == nil {
		return nil
	}
	return row.Value
}
