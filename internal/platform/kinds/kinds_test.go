package kinds_test

import (
	"strings"
	"testing"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/platform/kinds"
)

func TestResolve(t *testing.T) {
	padded := " KSVC "
	kind := func(group, kind, plural string, short ...string) event.Resource {
		return event.Resource{GroupKind: event.GroupKind{Group: group, Kind: kind}, Plural: plural, ShortNames: short}
	}
	known := []event.Resource{
		kind("", "Service", "services", "svc"), kind("serving.knative.dev", "Service", "services", "ksvc"),
		kind("apps", "Deployment", "deployments", "deploy"), kind("apps.example.com", "Deployment", "deployments"), kind("example.com", "Widget", ""),
	}
	for name, want := range map[string]string{
		"svc": "Service", padded: "Service.serving.knative.dev", "services": "Service Service.serving.knative.dev",
		"service.serving": "Service.serving.knative.dev", "svc.v1": "Service", "svc.v1.": "Service",
		"Deployment.apps": "Deployment.apps", "deployments.v1beta2.apps": "Deployment.apps", "deploy.apps": "Deployment.apps",
		"widget": "Widget.example.com", "deployments.batch": "", "deploymen": "", "": "", ".apps": "",
	} {
		var got []string
		for _, match := range kinds.Resolve(known, name) {
			got = append(got, match.String())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q gives %q, want %q", name, got, want)
		}
	}
}
