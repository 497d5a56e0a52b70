package health

import (
	"cmp"
	"slices"
	"time"

	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/health/kind"
	"github.com/statusfold/statusfold/internal/health/state"
)

const maxRoots = 10

// certainty is how sure it is that a root is what must be fixed.
type certainty int

const (
	// rootFailed is degraded, missing or switched off.
	rootFailed certainty = iota
	// rootBlocked cannot go on, but has not run out of patience.
	rootBlocked
	// rootTentative has nothing that is known to be wrong with it now.
	rootTentative
)

// root is the end of a chain, with what ranks it.
type root struct {
	state.Root
	scope     fold.Key
	reason    string
	since     time.Time
	certainty certainty
	// paths counts the ways from the object to here, and to the roots that this one stands for.
	paths int
}

// rooted is an object's roots, the one that explains most first.
type rooted struct {
	roots []root
	// degraded objects have a stored cause, from which a chain goes on. The others are steps on the way.
	degraded bool
}

// rootsOf gathers the roots of what is below an object.
func (t *tables) rootsOf(v *fold.View, row *fold.Row[link], below []*fold.Row[rooted]) rooted {
	l := &row.Value
	culprits := l.Roots
	if l.Shared != nil && t.sufferers.Count(v, sharedValue(l.Shared)) >= l.Shared.Least {
		culprits = append(slices.Clip(culprits), l.Shared.Culprit)
	}
	var roots []root
	for _, culprit := range culprits {
		roots = append(roots, rootOfCulprit(culprit, l.since))
	}
	for _, next := range below {
		at := slices.IndexFunc(l.Next, func(step kind.Step) bool { return step.Key == next.Key })
		for _, r := range next.Value.roots {
			roots = addRoot(roots, r.reachedBy(l.Next[at], next.Value.degraded))
		}
	}
	if len(roots) == 0 {
		own := root{Root: state.Root{Key: row.Key}, scope: l.scope, reason: l.reason, since: l.since, paths: 1}
		if !l.degraded {
			own.certainty = rootBlocked
		}
		return rooted{roots: []root{own}, degraded: l.degraded}
	}
	slices.SortFunc(roots, func(a, b root) int {
		return cmp.Or(cmp.Compare(a.certainty, b.certainty), cmp.Compare(b.paths, a.paths),
			a.since.Compare(b.since), a.Compare(b.Key))
	})
	if roots[0].Alike > 0 {
		roots[0].Alike += l.unread
	}
	return rooted{roots: slices.Clone(roots[:min(len(roots), maxRoots)]), degraded: l.degraded}
}

func rootOfCulprit(culprit kind.Culprit, since time.Time) root {
	r := root{scope: culprit.Key, reason: culprit.Reason, since: since, paths: 1}
	r.Root = state.Root{Key: culprit.Key, Missing: culprit.Missing, Reason: culprit.Reason, Message: culprit.Message,
		Via: culprit.Key, Edge: culprit.Edge, Through: culprit.Through}
	if culprit.Tentative {
		r.certainty = rootTentative
	}
	return r
}

// reachedBy returns the root as the object one step further from it sees it.
func (r root) reachedBy(step kind.Step, stepIsDegraded bool) root {
	if stepIsDegraded || r.Via == (fold.Key{}) {
		r.Via, r.Edge, r.Through = step.Key, step.Edge, step.Through
		return r
	}
	r.Through = slices.Concat(step.Through, []state.Dependency{step.Dependency}, r.Through)
	return r
}

func isSameTrouble(reason, other string) bool {
	// The kubelet goes to and fro between these.
	pulling := []string{"ErrImagePull", "ImagePullBackOff"}
	return reason == other || slices.Contains(pulling, reason) && slices.Contains(pulling, other)
}

// addRoot counts the failing Pods of one workload as one root, the earliest of them.
func addRoot(roots []root, r root) []root {
	at := slices.IndexFunc(roots, func(other root) bool {
		return other.scope == r.scope && other.Kind == r.Kind && isSameTrouble(other.reason, r.reason)
	})
	if at < 0 {
		return append(roots, r)
	}
	known := &roots[at]
	alike, paths := max(known.Alike, r.Alike), known.paths+r.paths
	if r.Key != known.Key {
		alike = known.Alike + r.Alike + 1
	}
	if cmp.Or(cmp.Compare(r.certainty, known.certainty), r.since.Compare(known.since)) < 0 {
		*known = r
	}
	known.Alike, known.paths = alike, paths
	return roots
}
