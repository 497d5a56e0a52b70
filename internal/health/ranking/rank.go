package ranking

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/event/diff"
	"github.com/statusfold/statusfold/internal/event/mask"
	"github.com/statusfold/statusfold/internal/health/state"
)

// Edit is a candidate.
type Edit struct {
	event.Key
	Seq int64
	// An edit that a snapshot found was made between NotBefore and At.
	At, NotBefore time.Time
	Action        event.Action
	// Changes has each changed field, with its values if those are known.
	Changes []diff.Change
	// Labels are those of a Node, before the edit and after.
	Labels []map[string]string
	// Reconstructed marks an edit that was read from revisions or managedFields. Nothing says whether all
	// was well after it.
	Reconstructed bool
}

func (e *Edit) earliest() time.Time { return cmp.Or(e.NotBefore, e.At) }

func (e *Edit) changes(test func(path string) bool) bool {
	return slices.ContainsFunc(e.Changes, func(c diff.Change) bool { return test(c.Path) })
}

func (e *Edit) changesTemplate() bool { return e.changes(inTemplate) }

func (e *Edit) scalesDown() bool {
	if len(e.Changes) != 1 || e.Changes[0].Path != "spec.replicas" {
		return false
	}
	from, _ := e.Changes[0].From.(float64)
	to, _ := e.Changes[0].To.(float64)
	return to < from
}

// Ranking is what the candidates have to do with a failure.
type Ranking struct {
	// Likeliest has the edits that may lie behind it, likeliest first.
	Likeliest []Edit
	// Trigger brought it to light by having Pods replaced or added, or is nil.
	Trigger *Edit
	// Later has the edits since it began, oldest first.
	Later []Edit
}

const (
	// MaxEdits bounds each list of a [Ranking].
	MaxEdits = 10
	// slack allows for whole seconds in an object's timestamps, and for one watch being ahead of another.
	slack = 2 * time.Second
	// TriggerReach is how long before a failure its trigger may lie.
	TriggerReach = 10 * time.Minute
)

// suspect is an edit that fits, with what ranks it.
type suspect struct {
	Edit
	relation relation
	naming   naming
	// removesRoot marks the deletion or switching off of the root.
	removesRoot bool
}

// Rank orders the edits of [Failure.Related] and [Failure.Governors], and the deletions of the workload's Pods.
// It leaves out those that cannot reach the failure, and those after which all was well.
func Rank(f *Failure, candidates []Edit) Ranking {
	candidates = slices.Clone(candidates)
	slices.SortFunc(candidates, func(a, b Edit) int { return cmp.Or(b.At.Compare(a.At), cmp.Compare(b.Seq, a.Seq)) })
	candidates = slices.CompactFunc(candidates, isSame)
	r := ranker{Failure: f, candidates: candidates, relations: f.relations(), stage: f.stage(), began: f.Began()}
	var suspects []suspect
	for _, e := range candidates {
		if s, fits := r.fit(e); fits {
			suspects = append(suspects, s)
		}
	}
	slices.SortStableFunc(suspects, r.likelierFirst)
	if len(suspects) > 0 && suspects[0].Action != event.Created {
		// However short a time it ran, it ran until that other edit.
		suspects = slices.DeleteFunc(suspects, func(s suspect) bool {
			return s.Action == event.Created && s.relation <= holds && r.lastWell(s.Key, 0, candidates).After(s.At)
		})
	}
	suspects = withSourceFirst(suspects)
	var ranking Ranking
	for _, s := range suspects[:min(len(suspects), MaxEdits)] {
		ranking.Likeliest = append(ranking.Likeliest, s.Edit)
	}
	ranking.Trigger = r.trigger(ranking.Likeliest)
	for _, e := range candidates {
		if e.At.After(r.began) && len(ranking.Later) < MaxEdits && r.mayMend(e) && !ranking.has(e) {
			ranking.Later = append(ranking.Later, e)
		}
	}
	slices.Reverse(ranking.Later)
	return ranking
}

func isSame(a, b Edit) bool { return a.Seq == b.Seq && a.Key == b.Key && a.At.Equal(b.At) }

func (r *Ranking) has(e Edit) bool {
	isRanked := slices.ContainsFunc(r.Likeliest, func(other Edit) bool { return isSame(other, e) })
	return isRanked || r.Trigger != nil && isSame(*r.Trigger, e)
}

type ranker struct {
	*Failure
	// candidates has the newest first.
	candidates []Edit
	relations  map[event.Key]relation
	stage      stage
	began      time.Time
}

func (r *ranker) relationOf(key event.Key) relation {
	relation, known := r.relations[key]
	if !known || relation == isNeeded && key.Kind == "Node" {
		return governs
	}
	return relation
}

func (r *ranker) fit(e Edit) (suspect, bool) {
	s := suspect{Edit: e, relation: r.relationOf(e.Key)}
	isMissed := e.Key == r.root() && r.Reason == state.Missing
	if isPod(e.Key) && !isMissed && (s.relation != isRoot || e.Action == event.Deleted) {
		return s, false
	}
	reaches := len(e.Changes) == 0
	s.naming = r.objectNaming(e.Key)
	for _, change := range e.Changes {
		if r.reaches(e.Key, change.Path, r.stage) {
			reaches = true
			s.naming = max(s.naming, r.naming(e.Key, change))
		}
	}
	s.removesRoot = r.removesRoot(e)
	return s, s.removesRoot || reaches && r.concerns(s) && r.isInTime(s)
}

// removesRoot reports whether an edit is the last that deleted the root, or switched it off.
func (r *ranker) removesRoot(e Edit) bool {
	if e.Key != r.root() || r.object(e.Key).Degraded && e.Action != event.Deleted {
		return false
	}
	last := slices.IndexFunc(r.candidates, func(c Edit) bool {
		switches := c.changes(IsSwitch) || c.Kind == "DaemonSet" && c.changes(choosesNodes.MatchString)
		return c.Key == e.Key && (c.Action != event.Updated || switches)
	})
	return last >= 0 && isSame(r.candidates[last], e) && e.Action != event.Created
}

// concerns reports whether the edited object has a part in this kind of failure.
func (r *ranker) concerns(s suspect) bool {
	switch s.relation {
	case isAbove:
		// A symptom's edit cannot break the root. It can only have led there, as a new selector or address does.
		rootIsClosedNode := r.root().Kind == "Node" && !r.object(r.root()).Degraded
		// A call is only inferred, so a caller's release that has never run well may be at fault all the same.
		isCallersRelease := s.changesTemplate() && r.callsIntoChain(s.Key)
		return s.naming == byValue || s.naming == byField && rootIsClosedNode || isCallersRelease
	case holds:
		return !s.Reconstructed || s.naming != unnamed
	case isNeeded:
		stages, limited := neededAt[s.Kind]
		return (!limited || slices.Contains(stages, r.stage)) && !r.isUnread(s.Edit)
	case alsoCalls:
		isNewJob := s.Kind == "Job" && s.Action == event.Created
		addsLoad := s.changes(func(path string) bool { return r.signs(s.Key, path) }) && !s.scalesDown()
		return (isNewJob || addsLoad) && s.At.After(r.began.Add(-TriggerReach))
	case isCalled, isCalledInTurn:
		// The caller has not restarted since, so only the time ties an edit to its failure.
		return s.Action != event.Created && s.At.After(r.began.Add(-TriggerReach))
	case governs:
		g := governors[s.GroupKind]
		switch {
		case s.Kind == "Namespace":
			return s.Action == event.Deleted || s.Action == event.Updated && r.stage != notAPod
		case g.grants && s.Action == event.Created:
			return false
		case s.Kind == "Node" && r.stage == scheduling:
			return r.couldUse(s.Edit)
		case s.Kind == "Node":
			return s.naming != unnamed
		case g.refusesAs != "" && r.refuses(r.root()):
			// Another has refused, so this one counts only as a part of it, as a policy's binding does.
			return s.Kind == r.root().Kind+"Binding" && hasWord(r.said(), s.Name)
		case g.refusesAs != "" && !strings.Contains(r.said(), g.refusesAs):
			return false
		}
		return r.isGovernedBy(g) && (!g.needsSign || s.naming != unnamed)
	}
	return true
}

// isUnread reports whether an edit changed variables that the failing container had already been started with.
func (r *ranker) isUnread(e Edit) bool {
	container := r.object(r.root()).Container
	return r.object(r.Template()).readAtStart[e.Key] && container != nil && !container.Started.IsZero() &&
		container.Started.Add(slack).Before(e.earliest())
}

// couldUse reports whether an edit to a Node bears on a Pod that has none.
func (r *ranker) couldUse(e Edit) bool {
	pod := r.object(r.Template())
	selector := labels.SelectorFromSet(pod.NodeSelector)
	selected := func(own map[string]string) bool { return selector.Matches(labels.Set(own)) }
	if len(e.Labels) > 0 && !slices.ContainsFunc(e.Labels, selected) {
		return false
	}
	return len(e.Changes) == 0 || e.changes(func(path string) bool {
		label := strings.Trim(strings.TrimPrefix(path, "metadata.labels"), ".[]")
		return !isMetadata(path) || slices.Contains(pod.NodeLabels, label)
	})
}

// isLate reports whether an edit came after the trouble began. Whatever the clocks say, nothing fails before it exists.
func (r *ranker) isLate(e Edit) bool {
	isBirthOfFailing := e.Action == event.Created && r.object(e.Key).Degraded
	return !r.began.IsZero() && e.earliest().After(r.began.Add(slack)) && !isBirthOfFailing
}

// isInTime reports whether an edit came after all was last well, and before the trouble.
func (r *ranker) isInTime(s suspect) bool {
	// While patience runs out, one trouble can give way to another.
	isAfterPatience := s.earliest().After(r.noticed().Add(slack))
	if r.isLate(s.Edit) && (isAfterPatience || s.Action == event.Created) && !r.explainsNewerTrouble(s) {
		return false
	}
	subject := r.dependent()
	isInChain := s.relation < isNeeded || s.relation == isAbove
	if isInChain && len(r.object(s.Key).Turns) > 0 && !r.refuses(s.Key) {
		subject = s.Key
	}
	if s.Action != event.Created {
		while := time.Duration(0)
		if r.stage == running {
			while = proving
		}
		return s.At.After(r.lastWell(subject, while, r.candidates))
	}
	if s.Key == r.root() && slices.ContainsFunc(r.candidates, r.removesRoot) {
		return false
	}
	ranWell := r.lastWell(subject, briefly, r.candidates)
	if s.relation == isNeeded && ranWell.IsZero() {
		return s.naming == byValue
	}
	return s.At.After(ranWell)
}

// explainsNewerTrouble reports whether an edit to something that was failing already made the failure that it has now.
func (r *ranker) explainsNewerTrouble(s suspect) bool {
	return s.naming != unnamed && !s.earliest().After(r.object(r.root()).failingSince().Add(slack))
}

func (r *ranker) likelierFirst(a, b suspect) int {
	// A new quota or policy changes the rules for what was there.
	// Other creations say least, but for a root that never worked.
	isBirth := func(s suspect) bool {
		return s.Action == event.Created && !isGovernor(s.GroupKind) && !r.neverWorked(s.Key)
	}
	// A template that a Pod was made from is one cause among its ConfigMaps, and does not go ahead of them.
	isToRoot := func(s suspect) bool { return s.Key == r.root() }
	// A release that names a new ConfigMap prunes the old one, which the failing Pod does not read.
	isDropped := func(s suspect) bool {
		return s.relation == isNeeded && slices.Contains(r.object(r.Template()).dropped, s.Key)
	}
	births := 0
	if isBirth(a) && isBirth(b) {
		births = cmp.Compare(a.relation, b.relation)
	}
	return cmp.Or(
		TrueFirst(a.removesRoot, b.removesRoot),
		TrueFirst(!isDropped(a), !isDropped(b)),
		TrueFirst(!isBirth(a), !isBirth(b)),
		births,
		TrueFirst(isToRoot(a), isToRoot(b)),
		cmp.Compare(b.naming, a.naming),
		TrueFirst(!r.isLate(a.Edit) || a.naming != unnamed, !r.isLate(b.Edit) || b.naming != unnamed),
		TrueFirst(a.relation < isCalled, b.relation < isCalled),
		TrueFirst(a.relation < governs, b.relation < governs),
		TrueFirst(a.relation == isCalled, b.relation == isCalled))
}

// neverWorked is true of a custom resource at the root that has failed from its start.
func (r *ranker) neverWorked(key event.Key) bool {
	return key == r.root() && key.MayBeCustom() && r.object(key).Degraded && r.mayNeverHaveFit(key)
}

// withSourceFirst moves a custom resource's edit ahead of the likeliest, if that is only its operator passing it on.
func withSourceFirst(suspects []suspect) []suspect {
	source := slices.IndexFunc(suspects, func(s suspect) bool {
		isAboveIt := s.relation == holds || s.relation == isAbove
		return isAboveIt && s.MayBeCustom() && s.Key != suspects[0].Key && s.leadsTo(suspects[0].Edit)
	})
	if source < 0 {
		return suspects
	}
	return slices.Concat(suspects[source:source+1], suspects[:source], suspects[source+1:])
}

// leadsTo reports whether another edit followed at once, with a value that this one set.
func (e *Edit) leadsTo(other Edit) bool {
	if delay := other.At.Sub(e.At); delay < -slack || delay > time.Minute {
		return false
	}
	set := strings.Join(other.newValues(), " ")
	return slices.ContainsFunc(e.newValues(), func(value string) bool { return hasWord(set, value) })
}

func (e *Edit) newValues() []string {
	var values []string
	for _, change := range e.Changes {
		if !isMetadata(change.Path) {
			values = append(values, scalars(change.To)...)
		}
	}
	return slices.DeleteFunc(values, func(value string) bool { return strings.HasPrefix(value, mask.Hidden) })
}

// TrueFirst orders the one of which a test holds before the other.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// trigger finds what last had Pods replaced or added before the failure, unless a ranked edit did that itself.
func (r *ranker) trigger(likeliest []Edit) *Edit {
	workload, ranked := r.Workload(), Ranking{Likeliest: likeliest}
	for _, e := range r.candidates {
		switch {
		case e.earliest().After(r.began.Add(slack)):
			continue
		case e.At.Before(r.began.Add(-TriggerReach)), len(likeliest) > 0 && isSame(e, likeliest[0]):
			return nil
		case !e.At.After(r.lastWell(workload, briefly, nil)):
			return nil
		}
		deletesPod := isPod(e.Key) && e.Action == event.Deleted
		scales := e.changes(func(path string) bool { return path == "spec.replicas" })
		startsPods := e.Key == workload && (e.changesTemplate() || scales)
		switch {
		case startsPods && ranked.has(e):
			return nil
		case (deletesPod || startsPods) && !ranked.has(e):
			return &e
		}
	}
	return nil
}

// mayMend reports whether an edit since the failure began can have been meant to repair it.
func (r *ranker) mayMend(e Edit) bool {
	relation := r.relationOf(e.Key)
	switch {
	case relation == isAbove && r.object(r.root()).Degraded:
		return false
	case relation == governs && e.Kind == "Node":
		named := func(c diff.Change) bool { return r.naming(e.Key, c) == byValue }
		return r.couldUse(e) && slices.ContainsFunc(e.Changes, named)
	case relation == alsoCalls && e.Kind != "Job":
		return e.scalesDown()
	case len(e.Changes) == 0:
		return true
	case isWorkload(e.Key):
		return e.changes(func(path string) bool { return !isMetadata(path) })
	}
	return e.changes(func(path string) bool { return r.reaches(e.Key, path, r.stage) })
}
