package watch

import (
	"context"
	"encoding/json"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/health/excerpt"
	"github.com/statusfold/statusfold/internal/platform/bus"
	"github.com/statusfold/statusfold/internal/platform/service"
)

const (
	// logInterval is the least time between two reads of any log, and rereadAfter between two for one failure.
	logInterval = 200 * time.Millisecond
	rereadAfter = time.Minute
	retryAfter  = 10 * time.Second
	// unreadyFor is how long a container runs without being ready before its log is read. Most are only starting.
	unreadyFor = 30 * time.Second
	// maxFailures bounds the memory, and maxAttempts the reads of a log that cannot be had.
	maxFailures = 5000
	maxAttempts = 3
)

var podKind = event.GroupKind{Kind: "Pod"}

// failure is one way in which one container of a workload fails, in any of its Pods.
type failure struct {
	namespace, owner, container string
	// crashes is false for a container that runs, and is not ready.
	crashes bool
}

// failingPod is where a failure's log can be read.
type failingPod struct {
	name     string
	previous bool
}

// failureLog is what has been done about a failure.
type failureLog struct {
	seen, read, sent time.Time
	// due is when to read the log of pod, and is zero if there is no need.
	due      time.Time
	pod      failingPod
	attempts int
	gist     string
}

// logReader keeps an excerpt of each failure's log. The watch only notes what is to be read, and so never waits for it.
type logReader struct {
	*Watcher
	mu       sync.Mutex
	failures map[failure]*failureLog
}

// notice takes each version of a Pod.
func (r *logReader) notice(pod *unstructured.Unstructured, now time.Time) {
	owner := pod.GetName()
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
		owner = controller.Name
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, status := range containerStatuses(pod) {
		name, _ := status["name"].(string)
		f := failure{namespace: pod.GetNamespace(), owner: owner, container: name}
		// A container that is ready by now, or is on its way out, was only starting.
		log := r.failures[f]
		if log != nil && log.pod.name == pod.GetName() && log.read.IsZero() &&
			(status["ready"] == true || pod.GetDeletionTimestamp() != nil) {
			delete(r.failures, f)
		}
		crashes, previous, fails := howItFails(status, now)
		if fails && pod.GetDeletionTimestamp() == nil {
			f.crashes = crashes
			r.want(f, failingPod{name: pod.GetName(), previous: previous}, pod.GetCreationTimestamp().Time, now)
		}
	}
}

func containerStatuses(pod *unstructured.Unstructured) (statuses []map[string]any) {
	for _, field := range []string{"initContainerStatuses", "containerStatuses"} {
		list, _, _ := unstructured.NestedFieldNoCopy(pod.Object, "status", field)
		items, _ := list.([]any)
		for _, item := range items {
			if status, isObject := item.(map[string]any); isObject {
				statuses = append(statuses, status)
			}
		}
	}
	return statuses
}

// howItFails also says whether the run that failed is the one before the current.
func howItFails(fields map[string]any, now time.Time) (crashes, previous, fails bool) {
	if last, _ := fields["lastState"].(map[string]any); fields["ready"] == true && len(last) == 0 {
		return false, false, false // most are, and need no decoding
	}
	var status corev1.ContainerStatus
	if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status) != nil {
		return false, false, false
	}
	last := status.LastTerminationState.Terminated
	switch {
	case status.State.Terminated != nil:
		return true, false, status.State.Terminated.ExitCode != 0
	case last != nil && (status.State.Waiting != nil || now.Sub(last.FinishedAt.Time) < excerpt.Memory):
		return true, true, true
	}
	return false, false, status.State.Running != nil && !status.Ready
}

// want has a failure's log read, unless it has been. A Pod that was made since may have read other settings.
func (r *logReader) want(f failure, pod failingPod, created, now time.Time) {
	log := r.failures[f]
	if log == nil && len(r.failures) >= maxFailures {
		return
	}
	if log == nil {
		log = &failureLog{}
		r.failures[f] = log
	}
	log.seen = now
	if !log.read.IsZero() && created.Before(log.read) && log.due.IsZero() {
		return
	}
	if log.due.IsZero() {
		log.due = now
		if !f.crashes {
			log.due = now.Add(unreadyFor)
		}
		if earliest := log.read.Add(rereadAfter); log.due.Before(earliest) {
			log.due = earliest
		}
	}
	if log.pod.name == pod.name || !created.Before(log.read) {
		log.pod = pod
	}
}

// next returns the failure that has been due for longest, and forgets those that are over.
func (r *logReader) next(now time.Time) (f failure, due failureLog, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.failures, func(_ failure, log *failureLog) bool {
		return log.due.IsZero() && now.Sub(log.seen) > excerpt.Memory
	})
	earliest := now
	for candidate, log := range r.failures {
		if !log.due.IsZero() && !log.due.After(earliest) {
			f, due, found, earliest = candidate, *log, true, log.due
		}
	}
	return f, due, found
}

func (r *logReader) run(ctx context.Context) {
	var warned time.Time
	for service.Sleep(ctx, logInterval, nil) {
		f, log, found := r.next(time.Now())
		if !found {
			continue
		}
		isKept, err := r.keep(ctx, f, &log)
		r.settle(f, &log, isKept, time.Now())
		if err != nil && ctx.Err() == nil && time.Since(warned) > excerpt.Memory {
			warned = time.Now()
			r.log.Warn("cannot keep a container's log: --logs needs the right to get pods/log", "error", err)
		}
	}
}

// keep reads a log, and sends its excerpt unless it sent the same lately. It notes that in its copy of the failureLog.
func (r *logReader) keep(ctx context.Context, f failure, log *failureLog) (isKept bool, err error) {
	options := corev1.PodLogOptions{Container: f.container, Previous: log.pod.previous,
		TailLines: new(int64(excerpt.Tail))}
	text, err := r.kube.Log(ctx, podKind.Key(f.namespace, log.pod.name), options)
	if err != nil || excerpt.IsAbsent(text) {
		return false, err
	}
	e := &event.Excerpt{At: time.Now(), Namespace: f.namespace, Owner: f.owner, Pod: log.pod.name,
		Container: f.container}
	e.Lines = excerpt.Of(text)
	gist := excerpt.Gist(strings.Join(e.Lines, "\n"))
	if gist == log.gist && e.At.Sub(log.sent) < excerpt.Memory {
		return true, nil
	}
	data, err := json.Marshal(event.Message{Type: event.Logged, ClusterUID: r.kube.UID(), Time: e.At, Excerpt: e})
	if err == nil {
		_, err = r.bus.Publish([]*nats.Msg{{Subject: bus.EventSubject(r.cluster), Data: data}})
	}
	if err != nil {
		return false, err
	}
	log.sent, log.gist = e.At, gist
	return true, nil
}

// settle notes how a read went. One that failed is tried again a few times.
func (r *logReader) settle(f failure, done *failureLog, isKept bool, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	log := r.failures[f]
	if log == nil {
		return
	}
	log.sent, log.gist = done.sent, done.gist
	log.attempts++
	switch {
	case isKept:
		log.read, log.due, log.attempts = now, time.Time{}, 0
	case log.attempts < maxAttempts:
		log.due = now.Add(time.Duration(log.attempts) * retryAfter)
	default:
		// The Pod's next change starts the attempts again.
		log.due, log.attempts = time.Time{}, 0
	}
}
