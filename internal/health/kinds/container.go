package kinds

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/health/excerpt"
	"github.com/statusfold/statusfold/internal/health/kind"
	"github.com/statusfold/statusfold/internal/health/state"
	"github.com/statusfold/statusfold/internal/text/words"
)

const (
	reasonCrashLoop = "CrashLoopBackOff"
	// A crash loop is over once the container has run twice as long as it last did, and for at least this long.
	shortestProof = 30 * time.Second
	// The kubelet forgets a crash after a run of this length.
	kubeletMemory = 10 * time.Minute
	// Longer runs than this are never a loop, however regular.
	longestLoopRun = 2 * time.Hour
	longestBackOff = 5 * time.Minute
)

// container is a container's status.
type container struct {
	Name      string         `json:"name"`
	Ready     bool           `json:"ready"`
	Started   bool           `json:"started"`
	Restarts  int            `json:"restartCount"`
	State     containerState `json:"state"`
	LastState containerState `json:"lastState"`
	// A sidecar is an init container that keeps running.
	init, sidecar bool
}

type containerState struct {
	Waiting *struct {
		Reason  string `json:"reason"`
		Message string `json:"message"`
	} `json:"waiting"`
	Running *struct {
		Started time.Time `json:"startedAt"`
	} `json:"running"`
	Terminated *termination `json:"terminated"`
}

type termination struct {
	ExitCode int       `json:"exitCode"`
	Reason   string    `json:"reason"`
	Message  string    `json:"message"`
	Started  time.Time `json:"startedAt"`
	Finished time.Time `json:"finishedAt"`
}

// lasted is zero for a container that could not be started, whose start the runtime gives as 1970.
func (t *termination) lasted() time.Duration {
	if t.Started.Unix() <= 0 {
		return 0
	}
	return t.Finished.Sub(t.Started)
}

// neverRan reports whether the runtime could not start the command, and so wrote the message itself.
func (t *termination) neverRan() bool {
	return t.Reason == "StartError" || t.Reason == "ContainerCannotRun"
}

// isOwnFault reports whether no other service can be why the container ended.
func (t *termination) isOwnFault() bool {
	return t.neverRan() || t.Reason == "OOMKilled" || t.ExitCode == 126 || t.ExitCode == 127
}

func (c container) title() string {
	if c.init && !c.sidecar {
		return "init container " + c.Name
	}
	return "container " + c.Name
}

func (c container) waitingFor() string {
	if c.State.Waiting == nil {
		return ""
	}
	return c.State.Waiting.Reason
}

// cannotStart reports whether the container waits for something other than its turn.
func (c container) cannotStart() bool {
	return !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, c.waitingFor())
}

func (c container) hasFailed() bool { return c.Restarts > 0 || c.cannotStart() }

// lastEnd is nil for a container that has never ended.
func (c container) lastEnd() *termination { return cmp.Or(c.State.Terminated, c.LastState.Terminated) }

// done reports whether the container has ended well, and is meant to stay so.
func (c container) done(p *pod) bool {
	end := c.State.Terminated
	switch {
	case end == nil:
		return false
	case c.sidecar:
		// It is stopped by a signal once the containers that it serves are done.
		unfinished := func(other container) bool { return !other.done(p) }
		return len(p.Status.Containers) > 0 && !slices.ContainsFunc(p.Status.Containers, unfinished)
	}
	return end.ExitCode == 0 && (c.init || p.Spec.RestartPolicy == "Never" || p.Spec.RestartPolicy == "OnFailure")
}

// judge returns no state for a container that does not plainly fail.
func (c container) judge(s *kind.Subject, p *pod) kind.Verdict {
	end, since := c.State.Terminated, p.readiness().Since
	switch {
	case c.done(p):
		return kind.Verdict{}
	case p.interactive() && (end != nil || c.waitingFor() == reasonCrashLoop):
		return kind.Unknown(reasonSessionEnded, "its interactive session has ended")
	case !p.interactive() && c.looping(s, p):
		return c.judgeCrashLoop(s, p)
	case end != nil && end.ExitCode != 0 && p.Spec.RestartPolicy == "Never" && !c.sidecar:
		return kind.Degraded(cmp.Or(end.Reason, "Error"), c.describeEnd(s, p, end, "exited", "")).Dated(since)
	case c.cannotPull():
		return c.judgePull(s, p).Dated(since)
	case c.cannotStart():
		message := kind.Quoting(c.title()+" cannot start", c.State.Waiting.Message)
		return kind.Degraded(c.waitingFor(), kind.Sentences(message, p.Spec.container(c.Name).tinyMemory())).Dated(since)
	}
	return kind.Verdict{}
}

// looping is true all through a crash loop: in the back-off, at the crash, and in the run between them.
func (c container) looping(s *kind.Subject, p *pod) bool {
	last, known := c.LastState.Terminated, s.Was.Reason == reasonCrashLoop
	switch {
	case c.State.Waiting != nil:
		return c.waitingFor() == reasonCrashLoop
	case c.State.Terminated != nil:
		end := c.State.Terminated
		return known || c.Restarts > 0 && (last == nil || end.lasted() < kubeletMemory) || c.restartsRegularly(p, end)
	case c.State.Running == nil || last == nil:
		return false
	}
	quick := c.Restarts >= 2 && last.lasted() < kubeletMemory && (s.FirstSight() || !c.Ready)
	regular := c.restartsRegularly(p, last)
	if !known && !quick && !regular {
		return false
	}
	proof := max(2*last.lasted(), shortestProof)
	if !regular {
		proof = min(proof, kubeletMemory)
	}
	return !s.LastedUntil(s.NoLaterThanSeen(c.State.Running.Started).Add(proof))
}

// restartsRegularly reports whether the Pod's whole life has been runs about as short as the last.
func (c container) restartsRegularly(p *pod, last *termination) bool {
	if c.Restarts < 3 || last.ExitCode == 0 || last.lasted() > longestLoopRun {
		return false
	}
	return last.Finished.Sub(p.Metadata.Created)/time.Duration(c.Restarts) < 3*last.lasted()
}

func (c container) judgeCrashLoop(s *kind.Subject, p *pod) kind.Verdict {
	restarts := ", " + words.Plural(c.Restarts, "restart")
	since := p.readiness().Since
	end := c.lastEnd()
	if end == nil {
		s.Now.Container = &state.Container{Name: c.Name, Previous: true}
		return kind.Degraded(reasonCrashLoop, c.title()+" keeps crashing"+restarts).Dated(since)
	}
	// A container that is ready in each run turns the condition each time. The loop is as old as its restarts allow.
	if end.lasted() > 0 && !since.Before(end.Started) {
		loop := time.Duration(c.Restarts) * (min(end.lasted(), longestLoopRun) + longestBackOff)
		since = kind.Later(p.Metadata.Created, end.Finished.Add(-loop))
	}
	return kind.Degraded(reasonCrashLoop, c.describeEnd(s, p, end, "exits", restarts)).Dated(since)
}

// describeEnd says how a run ended and what in the spec bears on that, and notes whose log tells more.
func (c container) describeEnd(s *kind.Subject, p *pod, end *termination, verb, restarts string) string {
	message := fmt.Sprintf("%s %s with %d (%s)%s", c.title(), verb, end.ExitCode, cmp.Or(end.Reason, "Error"), restarts)
	spec := p.Spec.container(c.Name)
	if end.neverRan() {
		return kind.Sentences(kind.Quoting(message, end.Message), spec.tinyMemory())
	}
	s.Now.Container = &state.Container{Name: c.Name, Previous: c.State.Terminated == nil}

	limit, limited := spec.Resources.Limits[corev1.ResourceMemory]
	switch {
	case end.Reason == "OOMKilled" && limited:
		message = kind.Sentences(message, "its memory limit is "+limit.String())
	case end.Reason == "OOMKilled":
	case end.ExitCode == 127:
		message = kind.Sentences(message, "that is the shell's code for a command that does not exist")
	case end.ExitCode == 126:
		message = kind.Sentences(message, "that is the shell's code for a command that may not be run")
	default:
		message = c.withKiller(s, p, end, message)
		message = kind.Sentences(message, p.wrongAddress(s), p.Spec.unusualDNS())
	}
	if last := lastLine(end.Message); last != "" {
		message = strings.TrimSuffix(message, ".") + state.LastWords + last
	}
	return message
}

// withKiller adds what had the kubelet stop a run, if anything did.
func (c container) withKiller(s *kind.Subject, p *pod, end *termination, message string) string {
	hook := s.WarningOf(s.Object, func(w *event.Warning) bool { return w.Reason == "FailedPostStartHook" && c.isIn(w) })
	// A container whose hook fails is stopped at once, and is never ready.
	if hook.Reason != "" && !s.Now.Past.Served {
		return kind.Sentences(message, "its postStart hook fails, so the kubelet stops it")
	}
	if probed := c.withKillingProbe(s, p.Spec.container(c.Name), end, message); probed != message || end.ExitCode != 0 {
		return probed
	}
	return kind.Sentences(message, "its program ends, and is restarted as it is meant to keep running")
}

// isIn reports whether a Warning of the Pod may be about this container.
func (c container) isIn(w *event.Warning) bool {
	path := w.InvolvedObject.FieldPath
	return path == "" || strings.HasSuffix(path, "{"+c.Name+"}")
}

// lastLine picks from a termination message, which may be a whole log, the last line that tells.
func lastLine(text string) string {
	lines := excerpt.Of(text)
	if len(lines) == 0 {
		lines = strings.Split(strings.TrimSpace(text), "\n")
	}
	return lines[len(lines)-1]
}

// whyUnready describes a container that runs, or has just ended, and is not ready.
func (c container) whyUnready(s *kind.Subject, p *pod) string {
	if end := c.State.Terminated; end != nil {
		return c.describeEnd(s, p, end, "exited", "")
	}
	s.Now.Container = &state.Container{Name: c.Name}
	if c.State.Running != nil {
		s.Now.Container.Started = c.State.Running.Started.UTC()
	}
	message := c.title() + " is still running"
	if !c.init || c.sidecar {
		message = c.withFailingProbe(s, p.Spec.container(c.Name), c.title()+" is not ready")
	}
	return kind.Sentences(message, p.wrongAddress(s), p.Spec.unusualDNS())
}

// unusualDNS names a setting under which the Pod cannot resolve the names of Services.
func (p *podSpec) unusualDNS() string {
	if p.DNSPolicy == "None" || p.DNSPolicy == "Default" && !p.HostNetwork {
		return "with dnsPolicy " + p.DNSPolicy + ", it does not use the cluster's DNS"
	}
	return ""
}
