package kinds

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/health/kind"
)

var (
	quotaKind      = event.GroupKind{Kind: "ResourceQuota"}
	limitRangeKind = event.GroupKind{Kind: "LimitRange"}
)

func init() {
	kind.Define(kind.Spec[quota]{Kinds: only(quotaKind), Judge: (*quota).judge, NamedIn: blameQuota})
	kind.Define(kind.Spec[limitRange]{
		Kinds:   only(limitRangeKind),
		Tags:    tagEvery[limitRange],
		Judge:   stateless[limitRange],
		NamedIn: blameLimitRange,
	})
}

type quota struct {
	kind.Base
	Status struct {
		Hard corev1.ResourceList `json:"hard"`
		Used corev1.ResourceList `json:"used"`
	} `json:"status"`
}

// judge leaves a quota that is used up healthy: it works as meant, and what it refuses is degraded.
func (q *quota) judge(s *kind.Subject) kind.Verdict {
	result := s.ByStatus()
	var usedUp []string
	for _, name := range slices.Sorted(maps.Keys(q.Status.Hard)) {
		hard, used := q.Status.Hard[name], q.Status.Used[name]
		// A limit of zero is a ban.
		if !hard.IsZero() && used.Cmp(hard) >= 0 {
			usedUp = append(usedUp, fmt.Sprintf("%s (%s of %s)", name, used.String(), hard.String()))
		}
	}
	if len(usedUp) > 0 {
		result.Message = "it is used up: " + strings.Join(usedUp, ", ")
		s.Suspect("UsedUp", result.Message, 0)
	}
	return result
}

var quotaRefusal = regexp.MustCompile(`(exceeded|failed) quota: ([a-z0-9.-]+)[,:].*`)

func blameQuota(b *kind.Blame, message string) {
	groups := quotaRefusal.FindStringSubmatch(message)
	if groups == nil {
		return
	}
	key := quotaKind.Key(b.Namespace, groups[2])
	// With the quota deleted, the refusal is history.
	if b.Get(key) == nil && b.Observes(quotaKind) {
		return
	}
	reason := "ExceededQuota"
	if groups[1] == "failed" {
		reason = "QuotaNeedsRequests"
	}
	b.Root(key, kind.AdmittedBy, reason, groups[0])
}

type limitRange struct {
	kind.Base
	Spec corev1.LimitRangeSpec `json:"spec"`
}

var limitRefusal = regexp.MustCompile(`(?:(?:minimum|maximum) (\S+) usage|(\S+) max limit to request ratio) per (\w+) is .*`)

// overDefault can only be about a default: a template whose own limit is below its request is never stored.
var overDefault = regexp.MustCompile(`resources\.requests.*must be less than or equal to (\S+) limit( of \w+)?`)

func blameDefaultLimit(b *kind.Blame, message string) {
	groups := overDefault.FindStringSubmatch(message)
	if groups == nil {
		return
	}
	name := corev1.ResourceName(groups[1])
	for _, object := range b.Find(kind.EveryTag(limitRangeKind, b.Namespace), nil) {
		for _, item := range cmp.Or(kind.As[limitRange](object), &limitRange{}).Spec.Limits {
			if limit, isSet := item.Default[name]; isSet {
				b.Root(object.Key, kind.AdmittedBy, "DefaultBelowRequest",
					fmt.Sprintf("its default limit of %s is %s: %s", name, limit.String(), groups[0]))
			}
		}
	}
}

func blameLimitRange(b *kind.Blame, message string) {
	blameDefaultLimit(b, message)
	groups := limitRefusal.FindStringSubmatch(message)
	if groups == nil {
		return
	}
	name := corev1.ResourceName(strings.TrimPrefix(groups[1]+groups[2], "["))
	bounds := func(limit corev1.LimitRangeItem) bool {
		_, hasMin := limit.Min[name]
		_, hasMax := limit.Max[name]
		_, hasRatio := limit.MaxLimitRequestRatio[name]
		return string(limit.Type) == groups[3] && (hasMin || hasMax || hasRatio)
	}
	ranges := b.Find(kind.EveryTag(limitRangeKind, b.Namespace), where(func(r *limitRange) bool {
		return slices.ContainsFunc(r.Spec.Limits, bounds)
	}))
	if len(ranges) > 0 {
		b.Root(ranges[0].Key, kind.AdmittedBy, "OutOfRange", groups[0])
	}
}
