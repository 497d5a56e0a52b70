package kinds

import (
	"fmt"
	"slices"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/health/kind"
	"github.com/statusfold/statusfold/internal/health/state"
)

func init() {
	kind.Define(kind.Spec[budget]{
		Kinds: only(event.GroupKind{Group: "policy", Kind: "PodDisruptionBudget"}),
		Reads: only(podKind, nodeKind),
		Judge: (*budget).judge,
		Blame: func(b *budget, blame *kind.Blame) { followSelected(blame, blame.Namespace, b.Spec.Selector.Labels) },
	})
}

// budget is a PodDisruptionBudget.
type budget struct {
	kind.Base
	Spec struct {
		Selector struct {
			Labels kind.Labels `json:"matchLabels"`
		} `json:"selector"`
	} `json:"spec"`
	Status struct {
		Allowed  int `json:"disruptionsAllowed"`
		Expected int `json:"expectedPods"`
		Healthy  int `json:"currentHealthy"`
		Desired  int `json:"desiredHealthy"`
	} `json:"status"`
}

func (b *budget) judge(s *kind.Subject) kind.Verdict {
	result := s.ByStatus()
	if result.Reason == "InsufficientPods" && b.awaitsSlowStart(s) {
		return kind.Progressing(result.Reason, kind.Sentences(result.Message, "the rest are still starting"))
	}
	if result.Reason == "InsufficientPods" && s.FirstSight() {
		return result.Dated(s.WaitingSince("", b.lastLoss(s)))
	}
	if result.State != state.Healthy || b.Status.Allowed > 0 || b.Status.Expected == 0 {
		return result
	}
	result.Message = fmt.Sprintf("it allows no eviction: it needs %d healthy Pods, and has %d",
		b.Status.Desired, b.Status.Healthy)
	if !s.Sees(podKind) || !s.Sees(nodeKind) {
		return result
	}
	selector := b.Spec.Selector.Labels
	pods := selectPods(s.Cluster, s.Namespace, selector)
	for _, object := range pods {
		p := kind.As[pod](object)
		key := nodeKind.Key("", p.Spec.node)
		n := kind.As[node](s.Get(key))
		if n == nil || !n.Spec.Unschedulable || !p.live() || !p.evictable() {
			continue
		}
		message := kind.Sentences(result.Message,
			fmt.Sprintf("so Pod %s cannot be drained from the cordoned Node %s", object.Name, key.Name))
		since := n.cordonedAt()
		if !since.IsZero() {
			// A drain that has just had a Pod replaced is still getting on.
			since = kind.Later(since, slices.MaxFunc(pods, byCreation).Value.Meta().Created)
		}
		blocks := kind.Waiting(s.WaitingSince("", since), "BlocksDrain", message)
		// A Node that still has other Pods was perhaps only cordoned.
		others := podsOn(s.Cluster, key, func(other *pod) bool { return other.live() && other.evictable() })
		uncovered := func(other *kind.Object) bool { return !other.Value.Meta().Labels.Includes(selector) }
		if slices.ContainsFunc(others, uncovered) {
			return blocks.Within(0, state.Unknown)
		}
		return blocks
	}
	return result
}

// awaitsSlowStart reports whether it lacks only Pods that their probes allow more time to start.
func (b *budget) awaitsSlowStart(s *kind.Subject) bool {
	starting := 0
	for _, judged := range s.FailingAmong(selectPods(s.Cluster, s.Namespace, b.Spec.Selector.Labels)) {
		if judged.Value.Reason == reasonStarting {
			starting++
		}
	}
	return starting > 0 && b.Status.Healthy+starting >= b.Status.Desired
}

// lastLoss is when the latest of its unready Pods became so, or zero. Its condition may be older than the shortage.
func (b *budget) lastLoss(s *kind.Subject) time.Time {
	var last time.Time
	for _, object := range selectPods(s.Cluster, s.Namespace, b.Spec.Selector.Labels) {
		if p := kind.As[pod](object); !p.ready() {
			last = kind.Later(last, kind.Later(p.Metadata.Created, p.readiness().Since))
		}
	}
	return last
}
