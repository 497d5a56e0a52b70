// Package ranking says which edits may lie behind a failure, likeliest first. It does no I/O:
// the database and saved clusters each describe a [Failure], find its candidates, and call [Rank].
package ranking

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/health/state"
)

// Failure is a root, the way to it, and what is known of the objects around it.
type Failure struct {
	// Chain has the root first, and then what it degrades, nearest first.
	Chain []event.Key
	// Reason and Message are the root's, and Log has the telling lines of its container.
	Reason, Message string
	Log             []string
	// Objects has an entry for each key of [Failure.Unloaded], which is zero for an object with no state.
	Objects map[event.Key]*Object
	// Newcomers are the namespace's Jobs and workloads that were created or scaled just before the failure.
	// They matter only with a [Failure.ComplainedOf].
	Newcomers []event.Key
}

// Object is the state of one object, and its recent past.
type Object struct {
	Degraded bool
	// Detail has the owners and dependencies that the object has now, and those that it had when it was last well.
	state.Detail
	// Turns are its changes of state, newest first. Without a history there are none.
	Turns []Turn
	// dropped are the dependencies that it had when it was last well, and has no longer.
	dropped []event.Key
	// NodeSelector and NodeLabels, which has each label that its selector or affinity reads,
	// are set by [Object.AddSpec].
	NodeSelector map[string]string
	NodeLabels   []string
	// Images has each container's, by its name. [Object.AddSpec] sets it too.
	Images map[string]string
	// readAtStart is true of the ConfigMaps and Secrets that only set variables.
	readAtStart map[event.Key]bool
}

// AddPast adds the owners and dependencies that the object had when it was last well.
func (o *Object) AddPast(well *state.Detail) {
	for _, was := range well.Uses {
		if !slices.ContainsFunc(o.Uses, func(used state.Dependency) bool { return used.Key == was.Key }) {
			o.dropped = append(o.dropped, was.Key)
		}
	}
	o.Owners = append(o.Owners, well.Owners...)
	o.Uses = append(o.Uses, well.Uses...)
}

// Turn is the start of a time in one state.
type Turn struct {
	At                time.Time
	Healthy, Degraded bool
}

// Unloaded lists what Objects still lacks of the chain, its owners, what the log complains of, and the newcomers.
func (f *Failure) Unloaded() []event.Key {
	var keys []event.Key
	called := f.ComplainedOf()
	for _, key := range slices.Concat(f.withOwners(f.Chain...), called, f.calledBy(called), f.Newcomers) {
		if f.Objects[key] == nil {
			keys = append(keys, key)
		}
	}
	return keys
}

// ComplainedOf lists the called Services that the log last names, each followed by the workloads behind it.
// They may well be healthy: a release that drops an API breaks only its callers.
func (f *Failure) ComplainedOf() []event.Key {
	for _, line := range slices.Backward(f.Log) {
		words := hostName.FindAllString(strings.ToLower(line), -1)
		var keys []event.Key
		for _, service := range f.object(f.Template()).usedVia(state.Calls) {
			if slices.Contains(words, service.Name) {
				keys = append(keys, service)
				keys = append(keys, f.object(service).usedVia(state.Selects)...)
			}
		}
		if len(keys) > 0 {
			return keys
		}
	}
	return nil
}

// calledBy lists the Services that some workloads call, each followed by the workloads behind it.
func (f *Failure) calledBy(callers []event.Key) []event.Key {
	var keys []event.Key
	for _, workload := range callers {
		for _, service := range f.object(workload).usedVia(state.Calls) {
			keys = append(keys, service)
			keys = append(keys, f.object(service).usedVia(state.Selects)...)
		}
	}
	return keys[:min(len(keys), maxNeeded)]
}

func (f *Failure) callsIntoChain(key event.Key) bool {
	return slices.ContainsFunc(f.object(key).Uses, func(used state.Dependency) bool {
		return used.Inferred && slices.Contains(f.Chain, used.Key)
	})
}

var hostName = regexp.MustCompile(`[a-z0-9-]+`)

func (o *Object) usedVia(via state.Via) []event.Key {
	var keys []event.Key
	for _, used := range o.Uses {
		if used.Via == via && !slices.Contains(keys, used.Key) {
			keys = append(keys, used.Key)
		}
	}
	return keys
}

func (f *Failure) object(key event.Key) *Object { return cmp.Or(f.Objects[key], &Object{}) }

func (f *Failure) root() event.Key { return f.Chain[0] }

// withOwners returns the keys, each followed by its owners to any depth, and none twice.
func (f *Failure) withOwners(keys ...event.Key) []event.Key {
	var all []event.Key
	var add func(key event.Key)
	add = func(key event.Key) {
		if slices.Contains(all, key) {
			return
		}
		all = append(all, key)
		for _, owner := range f.object(key).Owners {
			add(owner)
		}
	}
	for _, key := range keys {
		add(key)
	}
	return all
}

func isWorkload(key event.Key) bool { return key.Group == "apps" || key.Group == "batch" }

func isPod(key event.Key) bool { return key.GroupKind == event.GroupKind{Kind: "Pod"} }

// Workload is the nearest one of the chain that people edit, such as a Pod's Deployment. It is zero if there is none.
func (f *Failure) Workload() event.Key {
	for _, key := range f.withOwners(f.Chain...) {
		isCopy := (key.Kind == "ReplicaSet" || key.Kind == "Job") &&
			slices.ContainsFunc(f.object(key).Owners, isWorkload)
		if isWorkload(key) && !isCopy {
			return key
		}
	}
	return event.Key{}
}

// Template is the object that has the spec of a Pod at the root: its workload, or the Pod itself. It
// is zero for any other root.
func (f *Failure) Template() event.Key {
	if !isPod(f.root()) {
		return event.Key{}
	}
	return cmp.Or(f.Workload(), f.root())
}

// dependent is the object whose last good start bounds the search: the workload, or else the nearest with a state.
func (f *Failure) dependent() event.Key {
	for _, key := range f.Chain {
		if isPod(key) || isWorkload(key) {
			return cmp.Or(f.Workload(), key)
		}
		if len(f.object(key).Turns) > 0 && key.Kind != "Node" && !f.refuses(key) {
			return key
		}
	}
	return f.root()
}

// relation is how an object stands to a root. The nearest comes first.
type relation int

const (
	// isRoot is also the workload of a Pod at the root.
	isRoot relation = iota
	// holds marks the object that first failed for the root, and owners.
	holds
	// isNeeded marks what the root, or its workload, depends on.
	isNeeded
	// isCalled marks the workload behind a Service that the root's log complains of, and what that workload reads.
	isCalled
	// isCalledInTurn is the same for the Services which that workload calls, as a proxy calls its database.
	isCalledInTurn
	// alsoCalls marks a newcomer that calls that Service too, as a migration does.
	alsoCalls
	governs
	// isAbove marks the further symptoms.
	isAbove
)

// maxNeeded bounds the dependencies of one object whose edits are read.
const maxNeeded = 60

func (f *Failure) relations() map[event.Key]relation {
	relations := map[event.Key]relation{}
	relate := func(r relation, keys ...event.Key) {
		for _, key := range keys {
			if _, known := relations[key]; !known {
				relations[key] = r
			}
		}
	}
	own := []event.Key{f.root()}
	if isPod(f.root()) || isWorkload(f.root()) {
		own = slices.DeleteFunc(f.withOwners(f.root()),
			func(key event.Key) bool { return !isPod(key) && !isWorkload(key) })
	}
	relate(isRoot, own...)
	relate(holds, f.withOwners(f.root())...)
	for i := 1; i < len(f.Chain) && f.mayNeverHaveFit(f.Chain[i-1]); i++ {
		relate(holds, f.withOwners(f.Chain[i])...)
	}
	for _, key := range own {
		uses := f.object(key).Uses
		for _, used := range uses[:min(len(uses), maxNeeded)] {
			relate(isNeeded, used.Key)
		}
	}
	relate(isAbove, f.withOwners(f.Chain...)...)
	relateWithReads := func(r relation, keys []event.Key) {
		for _, key := range keys {
			reads := f.object(key).usedVia(state.Uses)
			relate(r, key)
			relate(r, reads[:min(len(reads), maxNeeded)]...)
		}
	}
	called := f.ComplainedOf()
	relateWithReads(isCalled, called)
	relateWithReads(isCalledInTurn, f.calledBy(called))
	isComplainedOf := func(service event.Key) bool { return slices.Contains(called, service) }
	for _, key := range f.Newcomers {
		if slices.ContainsFunc(f.object(key).usedVia(state.Calls), isComplainedOf) {
			relate(alsoCalls, key)
		}
	}
	return relations
}

// mayNeverHaveFit is true of an object that is missing, refuses, or has never been well. The edit
// may then be the one that came to need it, as a new volume needs a claim that cannot be bound.
func (f *Failure) mayNeverHaveFit(key event.Key) bool {
	object := f.object(key)
	// A claim that waits for its first Pod is healthy, but has not been put to the test.
	tested := f.Began().Add(-briefly)
	wasWell := slices.ContainsFunc(object.Turns, func(turn Turn) bool { return turn.Healthy && turn.At.Before(tested) })
	switch {
	case key == f.root() && f.Reason == state.Missing && len(object.Turns) == 0:
		return true
	case isPod(key), isWorkload(key):
		return false
	case key == f.root() && (isGovernor(key.GroupKind) || !object.Degraded):
		return true
	}
	return !wasWell && key.Kind != "Node"
}

// Related lists the objects whose edits are candidates. So are those of [Failure.Governors].
func (f *Failure) Related() []event.Key {
	var keys []event.Key
	for key := range f.relations() {
		keys = append(keys, key)
	}
	if namespace := f.Namespace(); namespace != "" {
		keys = append(keys, event.GroupKind{Kind: "Namespace"}.Key("", namespace))
	}
	slices.SortFunc(keys, event.Key.Compare)
	return slices.Compact(keys)
}

// Namespace is that of the root, or of the nearest object that has one.
func (f *Failure) Namespace() string {
	for _, key := range f.Chain {
		if key.Namespace != "" {
			return key.Namespace
		}
	}
	return ""
}

// Began is when the trouble of the root, or of its workload, began. For a root that
// is missing or switched off, it is when the nearest object failed for the lack of it.
func (f *Failure) Began() time.Time {
	var began time.Time
	for _, link := range f.Chain {
		for _, key := range f.withOwners(link) {
			since := f.object(key).failingSince()
			if !since.IsZero() && (key == link || isWorkload(key)) && (began.IsZero() || since.Before(began)) {
				began = since
			}
		}
		if !began.IsZero() {
			break
		}
	}
	return began
}

// noticed is when the first object of the chain that is degraded turned so.
func (f *Failure) noticed() time.Time {
	for _, key := range f.Chain {
		if isPod(key) {
			key = f.Template()
		}
		if at := f.object(key).noticed(); !at.IsZero() {
			return at
		}
	}
	return time.Time{}
}

// failingSince is zero for an object that is not degraded.
func (o *Object) failingSince() time.Time {
	if !o.Degraded {
		return time.Time{}
	}
	return cmp.Or(o.LastTurn(), o.noticed())
}

// noticed is when the object turned degraded, which is after [Object.failingSince] if patience had to run out.
func (o *Object) noticed() (at time.Time) {
	for _, turn := range o.Turns {
		if !turn.Degraded {
			break
		}
		at = turn.At
	}
	return at
}

const (
	// A container with no readiness probe is ready for a moment each time that it crashes.
	briefly = 5 * time.Second
	// A Pod that crashes within this time did not start well.
	proving = 5 * time.Minute
)

// lastWell is when an object last turned healthy before a failure and stayed so for a while, or
// until one of its own edits replaced its Pods. It is zero if it never did. The edits have the newest first.
func (f *Failure) lastWell(key event.Key, while time.Duration, edits []Edit) time.Time {
	// A CronJob is healthy before its first run, which proves nothing.
	if key.Kind == "CronJob" && !f.object(key).Past.Served {
		return time.Time{}
	}
	turns, began := f.object(key).Turns, f.Began()
	edits = slices.DeleteFunc(slices.Clone(edits), func(e Edit) bool { return e.Key != key })
	ended := began
	if since := f.object(key).Since; while > 0 && f.object(key).Degraded && !since.IsZero() && since.Before(began) {
		began = since // it has only flapped since then
	}
	for i, turn := range turns {
		if !turn.Healthy {
			ended = turn.At
			continue
		}
		replaced := slices.ContainsFunc(edits, func(e Edit) bool {
			return e.At.After(turn.At) && !e.At.After(ended) && e.changesTemplate()
		})
		// A workload also turns healthy by scaling down, which starts no Pod.
		scaledDown := i+1 < len(turns) && slices.ContainsFunc(edits, func(e Edit) bool {
			return e.scalesDown() && !e.At.After(turn.At) && e.At.Sub(turns[i+1].At).Abs() <= slack
		})
		if turn.At.Before(began) && !scaledDown && (ended.Sub(turn.At) >= while || replaced) {
			return turn.At
		}
	}
	return time.Time{}
}

// Governors lists the kinds whose edits in the [Failure.Namespace], and at the cluster's scope, are candidates
// if they were made after a time.
func (f *Failure) Governors() (namespaced, clusterScoped []string, since time.Time) {
	for kind, g := range governors {
		switch {
		case !f.isGovernedBy(g):
		case g.clusterScoped:
			clusterScoped = append(clusterScoped, kind.Kind)
		default:
			namespaced = append(namespaced, kind.Kind)
		}
	}
	since = f.lastWell(f.dependent(), briefly, nil)
	if turns := f.object(f.dependent()).Turns; since.IsZero() && len(turns) > 0 {
		// What was there before the workload did not change under it, unless the two came together.
		since = turns[len(turns)-1].At.Add(-time.Minute)
	}
	return namespaced, clusterScoped, since
}

// PodNames is a regular expression for the names of the workload's Pods, whose deletions are
// candidates for the trigger.
func (f *Failure) PodNames() string {
	workload := f.Workload()
	suffix := map[string]string{"Deployment": `-[a-z0-9]+-[a-z0-9]{5}`, "CronJob": `-[0-9]+-[a-z0-9]{5}`,
		"StatefulSet": `-[0-9]+`}
	return "^" + regexp.QuoteMeta(workload.Name) + cmp.Or(suffix[workload.Kind], `-[a-z0-9]{5}`) + "$"
}

// IncidentChain makes a chain of an incident's root and what it degrades. A workload fails before the
// Service in front of it.
func IncidentChain(keys []event.Key) []event.Key {
	chain := slices.Compact(slices.Clone(keys))
	slices.SortStableFunc(chain[1:], func(a, b event.Key) int { return TrueFirst(isWorkload(a), isWorkload(b)) })
	return chain
}
