package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/fold/state"
)

// member is a degraded object that belongs in the incident of its scope.
type member struct {
	scope fold.Key
	// root is zero while the object is only recovering.
	root      state.Root
	since     time.Time
	inherited bool
}

func (t *tables) member(v *fold.View, row *fold.Row[state.Cause]) []fold.Item[member] {
	f := t.failures.Get(v, row.Key).Value
	if !f.alarming {
		return nil
	}
	m := member{scope: row.Value.Scope, since: f.since, inherited: f.inherited}
	if first := row.Value.Roots[0]; row.Value.Recovering.IsZero() {
		m.root = state.Root{Key: first.Key, Missing: first.Missing, Message: first.Message}
	}
	return one(row.Key, m)
}

// trouble sums up a scope's members.
type trouble struct {
	root            fold.Key
	reason, message string
	since           time.Time
	inherited       bool
	kinds           []event.GroupKind
}

func (t *tables) trouble(v *fold.View, scope *fold.Row[struct{}]) []fold.Item[trouble] {
	members := t.membersByScope.ByIndex(v, scope.Part)
	first := slices.MinFunc(members, func(a, b *fold.Row[member]) int { return a.Value.since.Compare(b.Value.since) }).Value
	sum := trouble{since: first.since, inherited: first.inherited}
	for _, m := range members {
		if !slices.Contains(sum.kinds, m.GroupKind) {
			sum.kinds = append(sum.kinds, m.GroupKind)
		}
	}
	depth := func(m *fold.Row[member]) int {
		if m.Value.root.Name == "" {
			return -1
		}
		return depths[m.Value.root.GroupKind]
	}
	deepest := slices.MinFunc(members, func(a, b *fold.Row[member]) int {
		return cmp.Or(cmp.Compare(depth(b), depth(a)), a.Value.since.Compare(b.Value.since))
	}).Value.root
	sum.root, sum.reason, sum.message = deepest.Key, state.Missing, deepest.Message
	if row := t.degraded(v, deepest.Key); row != nil {
		sum.reason, sum.message = row.Value.Reason, row.Value.message()
	}
	return one(first.scope, sum)
}

// ledger is the incidents while one fold brings them up to date.
type ledger struct {
	*tables
	v        *fold.View
	settings event.Settings
	troubled map[fold.Key]*trouble
	// all has every incident that is kept, and byScope those that are not over.
	all     []*state.Incident
	byScope map[fold.Key]*state.Incident
}

func (t *tables) keepIncidents(v *fold.View, _ *fold.Row[struct{}]) []fold.Item[state.Incident] {
	l := &ledger{tables: t, v: v, settings: v.Settings(), troubled: map[fold.Key]*trouble{}, byScope: map[fold.Key]*state.Incident{}}
	troubles := t.troubles.Select(v, nil)
	for _, row := range troubles {
		l.troubled[row.Key] = &row.Value
	}
	for _, was := range t.incidents.AllPrevious(v) {
		// The version that closes an incident is stored before the incident leaves memory.
		if incident := new(*was); incident.Closed.IsZero() {
			l.all, l.byScope[incident.Scope] = append(l.all, incident), incident
		} else if !v.After(incident.Closed.Add(time.Second)) {
			l.all = append(l.all, incident)
		}
	}
	for _, incident := range l.all {
		l.deepen(incident)
	}
	for _, row := range troubles {
		if l.byScope[row.Key] == nil {
			l.start(row.Key, &row.Value)
		}
	}

	var items []fold.Item[state.Incident]
	for _, incident := range l.all {
		if incident.Closed.IsZero() {
			l.advance(incident)
		}
		if incident.Closed.IsZero() || !incident.Opened.IsZero() || incident.MergedInto != "" {
			items = append(items, fold.Item[state.Incident]{Key: state.IncidentKind.Key("", incident.ID), Value: *incident})
		}
	}
	return items
}

func (l *ledger) start(scope fold.Key, sum *trouble) {
	now := l.v.Now()
	digest := fold.HashOf(fmt.Append(nil, indexValue(scope), now.UnixMicro()))
	incident := &state.Incident{ID: fmt.Sprintf("%s-%x", now.Format("20060102"), digest[:4]), Scope: scope, Root: scope,
		Started: now, Due: now.Add(l.settings.IncidentAfter), Inherited: sum.inherited}
	if sum.inherited {
		incident.Started = sum.since
	}
	l.all, l.byScope[scope] = append(l.all, incident), incident
}

// deepen follows an incident whose objects have all just been traced to another root.
func (l *ledger) deepen(incident *state.Incident) {
	if !incident.Closed.IsZero() || !incident.Recovered.IsZero() || l.troubled[incident.Scope] != nil {
		return
	}
	cause := cmp.Or(l.causes.Get(l.v, incident.Root), l.causes.Get(l.v, incident.Scope))
	if cause == nil || l.troubled[cause.Value.Scope] == nil {
		return
	}
	scope := cause.Value.Scope
	delete(l.byScope, incident.Scope)
	survivor, merged := l.byScope[scope], incident
	// What people have been told of goes on, with a new root.
	if survivor == nil || survivor.Opened.IsZero() && !incident.Opened.IsZero() {
		survivor, merged = incident, survivor
		survivor.Root = scope
	}
	survivor.Scope, l.byScope[scope] = scope, survivor
	if merged == nil {
		return
	}
	merged.MergedInto, merged.Ended, merged.Closed = survivor.ID, l.v.Now(), l.v.Now()
	survivor.Merged = slices.Concat(survivor.Merged, []string{merged.ID}, merged.Merged)
	survivor.Inherited = survivor.Inherited && merged.Inherited
	if merged.Started.Before(survivor.Started) {
		survivor.Started = merged.Started
	}
	if survivor.Opened.IsZero() && merged.Due.Before(survivor.Due) {
		survivor.Due = merged.Due
	}
}

func (l *ledger) advance(incident *state.Incident) {
	now, sum := l.v.Now(), l.troubled[incident.Scope]
	if sum == nil {
		incident.Recovered = cmp.Or(incident.Recovered, now)
		if l.v.After(incident.Recovered.Add(l.settings.IncidentQuiet)) && l.watched(incident.Scope.GroupKind, incident.Root.GroupKind, podKind) {
			incident.Ended, incident.Closed = incident.Recovered, now
		}
		return
	}
	if !incident.Recovered.IsZero() && incident.Opened.IsZero() {
		incident.Due = incident.Due.Add(now.Sub(incident.Recovered)) // only time spent degraded counts, but all of it does
	}
	incident.Recovered = time.Time{}
	// A workload outlasts its failing Pods by a moment, and does not become the root for that.
	if sum.root.Name != "" && depths[sum.root.GroupKind] >= depths[incident.Root.GroupKind] {
		incident.Root, incident.Reason, incident.Message = sum.root, sum.reason, sum.message
	}
	if incident.Opened.IsZero() && l.v.After(incident.Due) && l.watched(sum.kinds...) {
		incident.Opened, incident.Due = now, time.Time{}
	}
}

// watched is false in a gap, which opens no incident and closes none.
func (l *ledger) watched(kinds ...event.GroupKind) bool {
	return !slices.ContainsFunc(kinds, func(kind event.GroupKind) bool { return lost(l.v.Kind(kind)) })
}
