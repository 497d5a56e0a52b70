package kinds

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/health/kind"
	"github.com/statusfold/statusfold/internal/health/state"
)

func init() {
	kind.Define(kind.Spec[node]{
		Kinds: only(nodeKind),
		Tags:  (*node).tags,
		Judge: (*node).judge,
		Blame: (*node).blame,
	})
}

const (
	reasonCordoned = "SchedulingDisabled"
	// registration is how soon after its creation a Node has its first conditions.
	registration = 10 * time.Second
	// removalTime is how long an autoscaler may take to delete a Node whose machine has gone.
	removalTime = 30 * time.Minute
)

// zoneKind is that of a root which is a zone. Its name is the Nodes' label.
var zoneKind = event.GroupKind{Kind: "Zone"}

type node struct {
	kind.Base
	Spec struct {
		Unschedulable bool           `json:"unschedulable"`
		Taints        []corev1.Taint `json:"taints"`
	} `json:"spec"`
	Status struct {
		Conditions  kind.Conditions     `json:"conditions"`
		Allocatable corev1.ResourceList `json:"allocatable"`
	} `json:"status"`
}

func (n *node) down() bool {
	ready := n.Status.Conditions.Of("Ready")
	return ready.Status != "" && !ready.IsTrue()
}

// removalTaints are put on a Node by the autoscalers, and by a cloud's notice, before its machine goes.
var removalTaints = []string{"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption",
	"cloud.google.com/impending-node-termination"}

func (n *node) beingRemoved() bool {
	return n.Metadata.Deleting() || slices.ContainsFunc(n.Spec.Taints, func(taint corev1.Taint) bool {
		return slices.Contains(removalTaints, taint.Key)
	})
}

func (n *node) zone() kind.Key {
	return zoneKind.Key("", n.Metadata.Labels.Get(corev1.LabelTopologyZone))
}

func (n *node) tags(kind.Key) []string {
	return []string{kind.EveryTag(nodeKind, ""), kind.Tag("zone", n.zone())}
}

// podsOn returns the Pods of a Node that match.
func podsOn(c kind.Cluster, node kind.Key, match func(*pod) bool) []*kind.Object {
	return c.Dependents(node, where(match))
}

// cordonedAt is zero if no taint tells.
func (n *node) cordonedAt() time.Time {
	for _, taint := range n.Spec.Taints {
		if taint.Key == corev1.TaintNodeUnschedulable && taint.TimeAdded != nil {
			return taint.TimeAdded.Time
		}
	}
	return time.Time{}
}

// problem returns the condition that is wrong, with a reason and a message, or the zero value.
func (n *node) problem(negative []string) kind.Condition {
	if ready := n.Status.Conditions.Of("Ready"); !ready.IsTrue() {
		ready.Reason = cmp.Or(ready.Reason, "NotReady")
		ready.Message = kind.Quoting("it is not ready", ready.Message)
		return ready
	}
	for _, c := range n.Status.Conditions {
		reported := fold.Condition{Type: c.Type, Status: c.Status, Reason: c.Reason}
		if fold.HealthOf(nodeKind, reported, negative) != fold.Bad {
			continue
		}
		c.Message = kind.Quoting(c.Type+" is "+c.Status, c.Message)
		if c.IsTrue() || c.Reason == "" {
			c.Reason = c.Type
		}
		return c
	}
	return kind.Condition{}
}

func (n *node) judge(s *kind.Subject) kind.Verdict {
	problem := n.problem(s.View.Settings().NegativePolarity)
	s.Now.Past.Served = s.Now.Past.Served || !n.mayBeJoining(s, problem)
	switch {
	case !s.Now.Past.Served:
		return kind.Waiting(n.Metadata.Created, problem.Reason, problem.Message)
	case problem.Reason == "" && n.Spec.Unschedulable:
		return kind.Suspended(reasonCordoned, "it is cordoned")
	case problem.Reason == "":
		return kind.Healthy("Ready", "")
	case n.down() && (n.beingRemoved() || n.Spec.Unschedulable) && n.drained(s):
		message := "it was drained and taken out of service, and is not ready"
		return kind.Waiting(problem.Since, "OutOfService", message).Within(removalTime, state.Degraded)
	}
	return kind.Degraded(problem.Reason, problem.Message).Dated(problem.Since)
}

// drained reports whether only Pods that a drain leaves are on the Node.
func (n *node) drained(s *kind.Subject) bool {
	evictable := podsOn(s.Cluster, s.Key, func(p *pod) bool { return p.live() && p.evictable() })
	return s.Observes(podKind) && len(evictable) == 0
}

// mayBeJoining reports whether the problem is one that a new Node starts with: it is unready, or has no routes.
func (n *node) mayBeJoining(s *kind.Subject, problem kind.Condition) bool {
	switch {
	case problem.Reason == "", problem.Reason == "NodeStatusUnknown":
		return false
	case problem.Type == "", problem.Reason == "NodeStatusNeverUpdated":
		return true
	case problem.Type != "Ready" && problem.Type != "NetworkUnavailable":
		return false
	}
	// A condition that turned after the Node's first seconds had been otherwise.
	turned := n.Metadata.Created.IsZero() || problem.Since.After(n.Metadata.Created.Add(registration))
	return !s.FirstSight() || !turned
}

// blame names the network plugin, or the zone if nearly all of its Nodes are down and the cluster has others.
func (n *node) blame(b *kind.Blame) {
	if n.lacksOnlyNetwork() && followAgents(b, b.Name, (*pod).isNetworkAgent) {
		return
	}
	zone := n.zone()
	if !n.down() || zone.Name == "" {
		return
	}
	inZone := b.Count(kind.Tag("zone", zone))
	if inZone < b.Count(kind.EveryTag(nodeKind, "")) {
		b.Shared(zone, max(2, inZone*4/5), "NodesDown",
			fmt.Sprintf("the Nodes of this zone went down together, of which it has %d", inZone))
	}
}
