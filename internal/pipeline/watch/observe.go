package watch

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/event/trim"
	"github.com/statusfold/statusfold/internal/platform/kube"
)

const all = "all"

// influential kinds have no status, but others depend on them, or behave as they say.
var influential = []string{
	"ConfigMap", "ServiceAccount", "LimitRange", "EndpointSlice.discovery.k8s.io", "StorageClass.storage.k8s.io",
	"IngressClass.networking.k8s.io", "NetworkPolicy.networking.k8s.io", "PriorityClass.scheduling.k8s.io",
	"MutatingWebhookConfiguration.admissionregistration.k8s.io", "ValidatingWebhookConfiguration.admissionregistration.k8s.io",
}

// always are followed whenever --observe is set.
var always = []event.Resource{
	{GroupKind: event.WarningKind, Plural: "events", Builtin: true},
	{GroupKind: event.HealthRuleKind, Plural: "healthrules"},
}

// isNeverObserved knows Secrets, and the kinds that are nothing but heartbeats.
func isNeverObserved(kind event.GroupKind) bool {
	return kind == event.GroupKind{Kind: "Secret"} || kind.Group == "coordination.k8s.io"
}

// isNamed reports whether any of the names, as kubectl has them or as *.GROUP, is the resource's.
func isNamed(api *kube.API, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		group, wild := strings.CutPrefix(name, "*.")
		return wild && strings.HasSuffix("."+api.Kind.Group, "."+group) || name != all && api.Is(name)
	})
}

// observable returns the best version of each kind that --observe covers.
func (w *Watcher) observable(ctx context.Context, listing kube.Listing) (map[event.GroupKind]*kube.API, error) {
	var candidates []*kube.API
	seen := map[event.GroupKind]bool{}
	for i := range listing.APIs {
		if api := &listing.APIs[i]; !seen[api.Kind] && api.Watchable && !isNeverObserved(api.Kind) && !trim.IsEvent(api.Kind) && listing.Failed[api.Kind.Group] == nil {
			seen[api.Kind], candidates = true, append(candidates, api)
		}
	}
	covered := make([]bool, len(candidates))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, api := range candidates {
		switch {
		case isNamed(api, w.settings.Observe):
			covered[i] = true
		case !slices.Contains(w.settings.Observe, all) || isNamed(api, w.settings.Ignore):
		case slices.Contains(influential, api.Kind.String()):
			covered[i] = true
		default:
			group.Go(func() (err error) {
				covered[i], err = w.kube.HasStatus(ctx, api)
				return err
			})
		}
	}
	err := group.Wait()
	found := map[event.GroupKind]*kube.API{}
	for i, api := range candidates {
		if covered[i] {
			found[api.Kind] = api
		}
	}
	return found, err
}
