package kinds

import (
	"slices"
	"strings"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/health/kind"
)

const (
	reasonStaleEndpoints = "StaleEndpoints"
	// syncTime is how long a controller that works may take to bring a Service's endpoints up to date.
	syncTime = time.Minute
)

// judgeStaleEndpoints decides for a Service whose EndpointSlices say that a Pod serves, which is gone or not ready.
// It reads the Pods only if something suggests that the slices are not kept up.
func (sv *service) judgeStaleEndpoints(s *kind.Subject, workloads []*kind.Object) kind.Verdict {
	refusal := s.WarningOf(s.Object, isRefusedSlice)
	allDown := len(workloads) > 0 && !slices.ContainsFunc(workloads, hasReadyPods)
	if sv.Spec.Selector != "" && refusal.Reason == "" && !allDown || !s.Sees(podKind) {
		return kind.Verdict{}
	}
	stale, serves := staleEndpoint(s)
	if stale == "" {
		return kind.Verdict{}
	}
	message := "its endpoints are out of date: they list Pod " + stale
	began := sv.Metadata.Created
	if p := kind.As[pod](s.Get(podKind.Key(s.Namespace, stale))); p != nil {
		message, began = message+", which is not ready", p.readiness().Since
	} else {
		message += ", which no longer exists"
	}
	since := s.WaitingSince("stale", began)
	if !s.LastedUntil(since.Add(syncTime)) {
		return kind.Verdict{}
	}
	if sv.Spec.Selector == "" {
		message = kind.Sentences(message, "it has no selector, so Kubernetes does not update them")
	}
	message = kind.Sentences(message, refusal.Message)
	return kind.Degraded(reasonStaleEndpoints, message).Dated(since).Serving(serves)
}

// isRefusedSlice leaves out conflicts between writers, which are common and pass.
func isRefusedSlice(w *event.Warning) bool {
	return w.Reason == "FailedToUpdateEndpointSlices" &&
		(strings.Contains(w.Message, "forbidden") || strings.Contains(w.Message, "webhook"))
}

// staleEndpoint names a Pod that is wrongly listed as serving, or is "". It also reports whether another may serve.
func staleEndpoint(s *kind.Subject) (stale string, serves bool) {
	for _, object := range s.Find(servingTag(s.Key), nil) {
		slice := kind.As[endpointSlice](object)
		serves = serves || slice.servesOtherwise
		for name := range strings.FieldsSeq(slice.servingPods) {
			listed := s.Get(podKind.Key(s.Namespace, name))
			if listed != nil && (listed.Unread || kind.As[pod](listed).readiness().IsTrue()) {
				serves = true
			} else if stale == "" {
				stale = name
			}
		}
	}
	return stale, serves
}

// isStale reports whether a Service has been found to send its callers to Pods that do not answer.
func isStale(c kind.Cluster, service kind.Key) bool {
	return c.Failing(service) && c.StateOf(service).Value.Reason == reasonStaleEndpoints
}
