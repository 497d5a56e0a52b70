package kinds

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/health/kind"
	"github.com/statusfold/statusfold/internal/health/state"
)

func init() {
	kind.Define(kind.Spec[pod]{
		Kinds:     only(podKind),
		Reads:     only(nodeKind),
		Depth:     2,
		Compact:   (*pod).compact,
		DependsOn: (*pod).dependsOn,
		Tags:      (*pod).tags,
		Judge:     (*pod).judge,
		Blame:     (*pod).blame,
		Group:     (*pod).schedulingGroup,
		Summarize: (*pod).findPlacement,
	})
}

const (
	reasonNodeNotReady = "NodeNotReady"
	reasonNodeLeaving  = "NodeLeaving"
	reasonGated        = "SchedulingGated"
	reasonNoSuchNode   = "NoSuchNode"
	reasonStarting     = "Starting"
	reasonCompleting   = "Completing"
)

type pod struct {
	kind.Base
	Spec    placedSpec   `json:"spec"`
	Status  sharedStatus `json:"status"`
	Derived *derived     `json:"statusfold"`
}

// placedSpec is a spec, which is never nil and which a workload's Pods share, and this Pod's Node.
type placedSpec struct {
	*podSpec
	node string
}

func (s *placedSpec) UnmarshalJSON(text []byte) (err error) {
	start, end := event.FieldAt(text, "nodeName")
	if start < end {
		if err := kind.DecodeShared(text[start:end], &s.node); err != nil {
			return err
		}
	}
	s.podSpec, err = podSpecs.Decode(text, start, end)
	return err
}

// sharedStatus is never nil. It has only what rules read of a Pod that is doing well, as nearly all are.
type sharedStatus struct{ *podStatus }

func (s *sharedStatus) UnmarshalJSON(text []byte) error {
	return kind.DecodeUsual(text, &s.podStatus, func(status **podStatus) bool {
		if *status == nil || !(*status).isWell() {
			return false
		}
		*status = runningWell
		return true
	})
}

type podStatus struct {
	Phase          string          `json:"phase"`
	Reason         string          `json:"reason"`
	Message        string          `json:"message"`
	Conditions     kind.Conditions `json:"conditions"`
	InitContainers []container     `json:"initContainerStatuses"`
	Containers     []container     `json:"containerStatuses"`
}

var (
	emptySpec   = &podSpec{}
	runningWell = &podStatus{Phase: "Running", Conditions: kind.Conditions{{Type: "Ready", Status: fold.True}}}
)

func (s *podStatus) isWell() bool {
	hasRestarted := func(c container) bool { return c.Restarts > 0 }
	return s.Phase == "Running" && s.Reason == "" && s.Conditions.Of("Ready").IsTrue() && s.resize().Type == "" &&
		!slices.ContainsFunc(s.Containers, hasRestarted) && !slices.ContainsFunc(s.InitContainers, hasRestarted)
}

func (p *pod) compact() {
	p.Spec.podSpec = cmp.Or(p.Spec.podSpec, emptySpec)
	p.Status.podStatus = cmp.Or(p.Status.podStatus, &podStatus{})
	if p.Status.Phase == "Succeeded" {
		ended := kind.Conditions{{Since: p.ended()}}
		p.Status.podStatus = &podStatus{Phase: "Succeeded", Reason: p.Status.Reason, Message: p.Status.Message,
			Conditions: ended}
	}
}

func (p *pod) finished() bool { return p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed" }
func (p *pod) live() bool     { return !p.finished() && !p.Metadata.Deleting() }
func (p *pod) ready() bool    { return p.readiness().IsTrue() && !p.Metadata.Deleting() }

func (p *pod) readiness() kind.Condition { return p.Status.Conditions.Of("Ready") }

// ended is when a finished Pod stopped serving.
func (p *pod) ended() time.Time {
	return kind.Later(p.Metadata.Created, p.Status.Conditions.LastTransition())
}

// resize returns the condition of a resize that has not been applied, or the zero value.
func (s *podStatus) resize() kind.Condition {
	for _, conditionType := range []string{"PodResizePending", "PodResizeInProgress"} {
		if c := s.Conditions.Of(conditionType); c.IsTrue() {
			return c
		}
	}
	return kind.Condition{}
}

func (p *pod) containers() []container {
	all := slices.Concat(p.Status.InitContainers, p.Status.Containers)
	for i := range p.Status.InitContainers {
		all[i].init = true
		all[i].sidecar = p.Spec.container(all[i].Name).RestartPolicy == "Always"
	}
	return all
}

// interactive reports whether the Pod is somebody's shell, as from kubectl run -it or kubectl debug.
func (p *pod) interactive() bool {
	return len(p.Metadata.Owners) == 0 && len(p.Spec.Containers) > 0 && p.Spec.Containers[0].Stdin
}

func (p *pod) dependsOn(d *kind.Dependencies) {
	d.Add(nodeKind.Key("", p.Spec.node), kind.RunsOn)
	for _, claim := range p.Spec.claims(d.Namespace, d.Name) {
		d.Add(claim, kind.Uses)
	}
	if !isCopy(podKind, &p.Metadata) {
		p.Spec.dependsOn(d)
	}
}

func (p *pod) tags(key kind.Key) []string {
	tags := ownerTags(&p.Metadata, key.Namespace)
	if p.finished() {
		for _, owner := range p.Metadata.Owners {
			tags = append(tags, kind.Tag(tagFinishedPod, owner.Key(key.Namespace)))
		}
		return tags
	}
	for _, value := range p.Metadata.Labels.Values() {
		tags = append(tags, labelTag(tagPodLabel, key.Namespace, value))
	}
	return append(tags, p.Derived.tags(key.Namespace)...)
}

func (p *pod) caller(kind.Key) caller {
	return caller{spec: p.Spec.podSpec, labels: p.Metadata.Labels, derived: p.Derived, running: p.ready()}
}

func (p *pod) judge(s *kind.Subject) kind.Verdict {
	s.Now.Finished = p.finished()
	s.Now.Past.Served = s.Now.Past.Served || p.readiness().IsTrue() || p.showsPastReadiness()
	var result kind.Verdict
	if p.finished() {
		result = p.judgeFinished(s)
	} else {
		result = p.judgeUnfinished(s)
	}
	result.HoldsItsName = p.Metadata.OwnedBy(statefulSetKind)
	if result.HoldsItsName && p.live() && (result.State == state.Degraded || result.Blocked) {
		result.Message = p.withStaleRevision(s, result.Message)
	}
	if !isCopy(podKind, &p.Metadata) {
		trackCalls(s, p.caller(s.Key), p.ready() && result.State == state.Healthy)
	}
	return result
}

func (p *pod) judgeUnfinished(s *kind.Subject) kind.Verdict {
	ready := p.readiness()
	if !ready.IsTrue() {
		if result := p.judgeByNode(s); result.Decided() {
			return result
		}
	}
	for _, c := range p.containers() {
		if result := c.judge(s, p); result.Decided() {
			return result
		}
	}
	scheduled := p.Status.Conditions.Of("PodScheduled")
	switch {
	case ready.IsTrue():
		return p.judgeReady()
	case scheduled.Reason == reasonGated:
		return kind.Suspended(reasonGated, kind.Quoting("a scheduling gate holds it back", namesOf(p.Spec.Gates)))
	case p.unscheduled():
		return p.judgeUnscheduled(s)
	}
	return p.judgeUnready(s, cmp.Or(scheduled.Since, p.Metadata.Created))
}

// judgeByNode decides for an unready Pod whose Node is down.
func (p *pod) judgeByNode(s *kind.Subject) kind.Verdict {
	if p.Spec.node == "" || !s.Sees(nodeKind) {
		return kind.Verdict{}
	}
	n := kind.As[node](s.Get(nodeKind.Key("", p.Spec.node)))
	switch {
	// The Pod outlasts its Node's deletion by up to a minute, until it is collected.
	case n == nil && s.Was.Reason == reasonNodeLeaving:
		return kind.Progressing(reasonNodeLeaving, "its Node "+p.Spec.node+" has been removed")
	// Neither a scheduler nor a kubelet has taken this one up.
	case n == nil && len(p.Status.Conditions)+len(p.containers()) == 0:
		message := "its nodeName is " + p.Spec.node + ", and there is no such Node"
		return kind.Waiting(p.Metadata.Created, reasonNoSuchNode, message).BlockedIf(true)
	case n == nil || !n.down():
		return kind.Verdict{}
	case (n.beingRemoved() || n.Spec.Unschedulable) && !p.evictable():
		return kind.Progressing(reasonNodeLeaving, "its Node "+p.Spec.node+" has been taken out of service")
	case !s.Now.Past.Served || !n.stops(p):
		return kind.Verdict{}
	}
	result := kind.Degraded(reasonNodeNotReady, "its Node "+p.Spec.node+" is not ready").Dated(p.readiness().Since)
	// Its eviction mends nothing: a StatefulSet cannot replace a Pod that cannot finish going.
	result.OutlastsDeletion = s.FirstSight() || s.Was.Reason == reasonNodeNotReady
	return result
}

// evictable is false for the Pods that a drain leaves: a DaemonSet's, and static ones.
func (p *pod) evictable() bool { return !p.Metadata.OwnedBy(daemonSetKind, nodeKind) }

func (p *pod) judgeReady() kind.Verdict {
	resize := p.Status.resize()
	if resize.Type == "" {
		return kind.Healthy("Ready", "")
	}
	return kind.Waiting(resize.Since, "Resize"+resize.Reason,
		kind.Quoting("its resize has not been applied", resize.Message))
}

// showsPastReadiness reports whether an unready Pod's status shows that it has been ready.
func (p *pod) showsPastReadiness() bool {
	ready := p.readiness()
	if p.Status.Phase != "Running" || ready.Status == "" || ready.Reason == "ReadinessGatesNotReady" {
		return false
	}
	// The node controller turns the condition, and leaves the containers as they were.
	neverReady := func(c container) bool {
		return !c.Ready && (c.State.Running == nil || !ready.Since.After(c.State.Running.Started.Add(kind.StampSlack)))
	}
	all := slices.DeleteFunc(p.containers(), func(c container) bool { return c.init && !c.sidecar })
	return len(all) > 0 && !slices.ContainsFunc(all, neverReady)
}

// closedGate returns the condition of a readiness gate that keeps the Pod unready, or the zero value.
func (p *pod) closedGate() kind.Condition {
	for _, c := range p.Status.Conditions {
		if strings.Contains(p.readiness().Message, `gate "`+c.Type+`"`) {
			return c
		}
	}
	return kind.Condition{}
}

// startFailures are the reasons with which the kubelet says why it cannot make a Pod's containers.
var startFailures = []string{"FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox",
	"FailedCreatePodContainer", "FailedPrepareDynamicResources", "NetworkNotReady", "FailedPostStartHook", "Failed"}

// judgeUnready judges a Pod that has a Node, and no container that plainly fails.
func (p *pod) judgeUnready(s *kind.Subject, scheduled time.Time) kind.Verdict {
	ready := p.readiness()
	all := p.containers()
	at := slices.IndexFunc(all, func(c container) bool { return !c.Ready && !c.done(p) })
	oneDone := slices.ContainsFunc(p.Status.Containers, func(c container) bool { return c.done(p) })
	if at < 0 && (ready.Reason == "PodCompleted" || oneDone) {
		completing := kind.Progressing(reasonCompleting, "a container has finished, and the Pod has yet to")
		return cmp.Or(p.judgeKeptRunning(), completing)
	}

	result := kind.Waiting(scheduled, cmp.Or(ready.Reason, "NotReady"), kind.Quoting("it is not ready", ready.Message))
	switch {
	case at < 0 && ready.Reason == "ReadinessGatesNotReady":
		result.Message = kind.Quoting(result.Message, p.closedGate().Message)
	case at >= 0 && all[at].State.Waiting == nil && (all[at].State.Running != nil || all[at].State.Terminated != nil):
		result.Message = all[at].whyUnready(s, p)
		if all[at].init && !all[at].sidecar {
			result.Reason = "PodInitializing"
		}
	case at >= 0 || p.Status.Phase != "Running":
		warned := s.Warned(startFailures...)
		result.Reason = cmp.Or(warned.Reason, "ContainerCreating")
		result.Message = kind.Sentences(kind.Quoting("its containers have not started", warned.Message),
			p.explainStartFailure(s, warned.Message))
		result.Blocked = warned.Reason != "" && !kind.IsVague(warned)
	}
	switch {
	case p.interactive() && at >= 0 && all[at].State.Terminated != nil:
		return kind.Unknown(reasonSessionEnded, "its interactive session has ended")
	case s.Now.Past.Served:
		return kind.Degraded(result.Reason, result.Message).Dated(ready.Since)
	case at >= 0 && all[at].isSlowToStart(s, p, scheduled.Add(s.Patience())):
		// As it is blocked, an outage that it causes is traced to it, and waits no longer.
		message := kind.Sentences(result.Message, "its probes allow it more time to start")
		return kind.Progressing(reasonStarting, message).BlockedIf(true)
	}
	return result
}

// judgeKeptRunning decides for a Pod in which one container has ended for good and another runs on, as a proxy does.
func (p *pod) judgeKeptRunning() kind.Verdict {
	all := p.Status.Containers
	running := slices.IndexFunc(all, func(c container) bool { return c.State.Running != nil })
	ended := slices.DeleteFunc(slices.Clone(all), func(c container) bool {
		return c.State.Terminated == nil || !c.done(p) && p.Spec.RestartPolicy != "Never"
	})
	if running < 0 || len(ended) == 0 {
		return kind.Verdict{}
	}
	last := slices.MaxFunc(ended, func(a, b container) int {
		return a.State.Terminated.Finished.Compare(b.State.Terminated.Finished)
	})
	end := last.State.Terminated
	message := fmt.Sprintf("%s exited with %d, and %s keeps the Pod running",
		last.title(), end.ExitCode, all[running].title())
	result := kind.Waiting(end.Finished, reasonCompleting, message)
	if end.ExitCode == 0 {
		return result.Within(longRun, state.Unknown) // the other may be a later step
	}
	result.Reason = cmp.Or(end.Reason, "Error")
	return result
}
