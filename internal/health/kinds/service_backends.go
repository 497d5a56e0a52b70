package kinds

import (
	"slices"

	"github.com/statusfold/statusfold/internal/health/kind"
	"github.com/statusfold/statusfold/internal/health/state"
)

// noteBackends makes dependencies of what gives the Service its endpoints.
func (sv *service) noteBackends(s *kind.Subject, workloads []*kind.Object) {
	for _, w := range workloads {
		s.DependOn(w.Key, kind.Selects)
	}
	if len(workloads) > 0 || s.Key == apiServer {
		return
	}
	isHandMade := func(object *kind.Object) bool { return len(object.Value.Meta().Owners) == 0 }
	if sv.Spec.Selector == "" {
		for _, slice := range s.Find(servingTag(s.Key), isHandMade) {
			s.DependOn(slice.Key, kind.Uses)
		}
		return
	}
	bare := selectPodsThat(s.Cluster, s.Namespace, sv.Spec.Selector, isHandMade)
	for _, p := range bare[:min(len(bare), kind.Sample)] {
		s.DependOn(p.Key, kind.Selects)
	}
	sv.keepDeletedBackends(s)
}

// keepDeletedBackends remembers a deleted workload, whose Pods serve on for a while, until others take their place.
func (sv *service) keepDeletedBackends(s *kind.Subject) {
	deleted := slices.DeleteFunc(slices.Clone(s.Was.Uses), func(was state.Dependency) bool {
		object := s.Get(was.Key)
		return object != nil && (object.Unread || !object.Value.Meta().Deleting())
	})
	isLasting := func(p *kind.Object) bool {
		isGone := func(owner kind.Key) bool { return !s.Exists(owner) }
		return !p.Value.Meta().Deleting() && !slices.ContainsFunc(s.WorkloadsAbove(p), isGone)
	}
	if len(deleted) == 0 || slices.ContainsFunc(selectPods(s.Cluster, s.Namespace, sv.Spec.Selector), isLasting) {
		return
	}
	for _, was := range deleted {
		s.DependOn(was.Key, was.Edge)
	}
}

// blameDeletedBackends makes roots of what gave a Service its endpoints, and reports whether there was any.
func blameDeletedBackends(b *kind.Blame, judged *kind.Judgement) bool {
	found := false
	for _, was := range judged.Uses {
		if b.Get(was.Key) == nil {
			found = b.FollowOrMiss(was.Key, was.Edge) || found
		}
	}
	return found
}
