package kinds

import (
	"cmp"
	"slices"
	"time"

	"github.com/statusfold/statusfold/internal/health/kind"
	"github.com/statusfold/statusfold/internal/health/state"
)

const (
	// A caller that stays well for this long after a Service has stopped does not need that Service.
	longWithout = 5 * time.Minute
	// One that has also started without the Service needs less time to show that.
	longSinceStart = time.Minute
)

// trackCalls makes dependencies of the Services that a caller names, and remembers how it has fared with each.
func trackCalls(s *kind.Subject, from caller, well bool) {
	calls := callsOf(s.Cluster, s.Namespace, from)
	s.Now.Past.Calls = slices.Grow(s.Now.Past.Calls, len(calls))
	for _, cl := range calls {
		was := recall(s.Was.Past.Calls, cl)
		var past state.Call
		if cl.unanswered(s.Cluster) {
			past = whileUnanswered(s, was, well)
		} else {
			past = whileAnswered(was, well)
		}
		past.Denied, past.DeniedAt, past.Revoked = false, time.Time{}, false
		denied := cl.denial(s.Cluster, s.Namespace, from)
		if denied.policy != nil {
			past.Denied, past.DeniedAt = true, deniedAt(s, was, well)
			past.Revoked = was.Revoked || !past.DeniedAt.IsZero()
		}
		s.Now.Past.Calls = append(s.Now.Past.Calls, past)
		// Most names with no Service are no address at all, and everything needs DNS.
		if (cl.service != nil || past.Worked) && cl.key != clusterDNS {
			s.DependOn(cl.key, cl.edge)
		}
		if !from.running {
			continue
		}
		if miss := cl.nearMiss(s.Cluster); miss != "" {
			s.Suspect("NearMiss", miss, 1)
		} else if cl.service == nil && past.Worked {
			s.Suspect("ServiceDeleted", cl.edge.Source+" names the Service "+cl.key.Name+", which has been deleted", 1)
		} else if past.Revoked {
			s.Suspect("Denied", denied.nameFor(s.Namespace)+" "+denied.describe(cl, s.Name), 1)
		}
	}
}

// recall returns what is remembered of a call, which is nothing for a new address.
func recall(calls []state.Call, cl call) state.Call {
	at := slices.IndexFunc(calls, func(past state.Call) bool { return past.Service == cl.key && past.Port == cl.port })
	if at < 0 {
		return state.Call{Service: cl.key, Port: cl.port}
	}
	return calls[at]
}

// deniedAt dates a denial that may explain a failure, and is zero for any other. Not every cluster enforces policies.
func deniedAt(s *kind.Subject, was state.Call, well bool) time.Time {
	since := was.DeniedAt
	if !was.Denied && was.Worked {
		// Policies that are listed after the workloads have not changed.
		listed := s.View.Kind(policyKind).JudgedSince.Add(switchLag)
		if s.View.Now().After(listed) {
			since = s.View.Now()
		}
	}
	if well && !since.IsZero() && s.LastedUntil(since.Add(longWithout)) {
		return time.Time{}
	}
	return since
}

func whileAnswered(past state.Call, well bool) state.Call {
	if well {
		return state.Call{Service: past.Service, Port: past.Port, Worked: true}
	}
	// A Service whose Pod is in a crash loop answers now and then. Its failure is still the one that began at Down.
	past.WellWithout = time.Time{}
	past.Answered = true
	return past
}

func whileUnanswered(s *kind.Subject, past state.Call, well bool) state.Call {
	if past.Worked || past.Answered {
		past.Down = cmp.Or(past.Down, s.View.Now())
	}
	switch {
	case past.Optional:
	case !well:
		// The Pods that were well have not failed: an edit is replacing them.
		replaced := s.Was.State == state.Healthy && s.Now.Past.Stage == stageUnseen
		past.Optional = past.StartedWithout && replaced
		past.WellWithout, past.StartedWithout = time.Time{}, false
	default:
		if past.WellWithout.IsZero() {
			past.WellWithout = s.View.Now()
			past.StartedWithout = s.Was.State != state.Healthy || !past.Worked
		}
		proof := longWithout
		if past.StartedWithout {
			proof = longSinceStart
		}
		past.Optional = s.LastedUntil(past.WellWithout.Add(proof))
	}
	return past
}
