package kind

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/health/state"
)

// Judgement is an object's state. Its three parts are shared with other objects', and must never be changed:
// nearly all Pods have the same verdict, a workload's Pods the same owners, and a Node's Pods the same dependency.
type Judgement struct {
	*standing
	Owners []Key
	Uses   []Dependency
}

// standing is a state as it is stored. In a [Judgement] it has no owners or dependencies.
type standing struct {
	state.Verdict
	state.Detail
}

// Judged is an object's row in the table of states.
type Judged = fold.Row[Judgement]

// Text is the message.
func (j *Judgement) Text() string { return j.Detail.Message }

// Failing reports whether a chain may lead through the object: it is degraded, or known to be blocked.
func (j *Judgement) Failing() bool { return j.State == state.Degraded || j.Blocked }

var neverJudged = Judgement{standing: &standing{}}

// newJudgement takes the owners and dependencies out of detail.
func newJudgement(verdict state.Verdict, detail *state.Detail) Judgement {
	j := Judgement{Owners: shareList(detail.Owners), Uses: shareList(detail.Uses)}
	detail.Owners, detail.Uses = nil, nil

	type likeness struct {
		state           state.State
		reason, message string
		available       bool
		served          bool
		// A Deployment that makes calls has a state of its own. It must not evict the one that its
		// ReplicaSet, with the same message, shares with others.
		calls int
	}
	slot := slotOf(likeness{verdict.State, verdict.Reason, detail.Message, verdict.Available != nil,
		detail.Past.Served, len(detail.Past.Calls)})
	j.standing, _ = slot.get().(*standing)
	if j.standing == nil || !j.is(verdict, detail) {
		j.standing = &standing{Verdict: verdict, Detail: *detail}
		slot.set(j.standing)
	}
	return j
}

// is reports whether s has that verdict and detail.
func (s *standing) is(verdict state.Verdict, detail *state.Detail) bool {
	return s.Verdict.Equal(verdict) && s.Detail.Equal(detail)
}

// shareList returns an equal list that was seen lately, or else a copy.
func shareList[T comparable](list []T) []T {
	if len(list) == 0 {
		return nil
	}
	slot := slotOf([2]T{list[0], list[len(list)-1]})
	if known, _ := slot.get().([]T); slices.Equal(known, list) {
		return known
	}
	list = slices.Clone(list)
	slot.set(list)
	return list
}

var healths = map[state.State]fold.Health{state.Healthy: fold.Good, state.Degraded: fold.Bad}

var stateForm = fold.Form[Judgement]{
	Role: fold.RoleState,
	Split: func(j *Judgement) (any, any) {
		detail := j.Detail
		detail.Owners, detail.Uses = j.Owners, j.Uses
		return &j.Verdict, &detail
	},
	Join: func(body, notes json.RawMessage) (Judgement, error) {
		var stored standing
		err := errors.Join(DecodeShared(body, &stored.Verdict), event.Unmarshal(notes, &stored.Detail))
		return newJudgement(stored.Verdict, &stored.Detail), err
	},
	Health: func(j *Judgement) fold.Health { return healths[j.State] },
	Doubted: func(j *Judgement) bool {
		return j.State == state.Unknown || j.State == state.Progressing && j.Outage || j.Suspect != nil
	},
	Equal: func(a, b *Judgement) bool {
		sameStanding := a.standing == b.standing || a.is(b.Verdict, &b.Detail)
		return sameStanding && slices.Equal(a.Owners, b.Owners) && slices.Equal(a.Uses, b.Uses)
	},
}
