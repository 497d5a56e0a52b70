package kinds

import (
	"cmp"
	"slices"
	"strings"

	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/health/kind"
)

func init() {
	kind.Define(kind.Spec[endpointSlice]{
		Kinds:   only(sliceKind),
		Compact: (*endpointSlice).compact,
		Tags:    (*endpointSlice).tags,
		Judge:   stateless[endpointSlice],
	})
}

type endpointSlice struct {
	kind.Base
	// AddressType is empty in a slice that was stored without its ports.
	AddressType string                     `json:"addressType"`
	Ports       kind.SharedList[slicePort] `json:"ports"`
	Endpoints   []endpoint                 `json:"endpoints"`

	// servedService is the name of its Service if any endpoint serves. It takes the place of the endpoints.
	servedService string
	// servingPods names the first few Pods that it says serve. servesOtherwise says that anything else does too.
	servingPods     string
	servesOtherwise bool
}

type slicePort struct {
	Name string `json:"name"`
}

type endpoint struct {
	Conditions struct {
		Ready   *bool `json:"ready"`
		Serving *bool `json:"serving"`
	} `json:"conditions"`
	Target struct {
		Kind string `json:"kind"`
		Name string `json:"name"`
	} `json:"targetRef"`
}

// serves trusts "serving" first: publishNotReadyAddresses makes "ready" always true.
func (e endpoint) serves() bool { return *cmp.Or(e.Conditions.Serving, e.Conditions.Ready, new(true)) }

func (e *endpointSlice) compact() {
	if slices.ContainsFunc(e.Endpoints, endpoint.serves) {
		e.servedService = e.Metadata.Labels.Get("kubernetes.io/service-name")
	}
	e.samplePods()
	e.Endpoints = nil
	e.Metadata.DropLabels()
}

func (e *endpointSlice) samplePods() {
	const sampled = 3
	// Another's slice may name the Pods of another cluster.
	isOwn := e.Metadata.Labels.Get("endpointslice.kubernetes.io/managed-by") == "endpointslice-controller.k8s.io" ||
		e.Metadata.Labels.Get("endpoints.kubernetes.io/managed-by") == "endpoint-controller"
	var names []string
	for _, listed := range e.Endpoints {
		switch {
		case !listed.serves():
		case isOwn && listed.Target.Kind == "Pod" && len(names) < sampled:
			names = append(names, listed.Target.Name)
		default:
			e.servesOtherwise = true
		}
	}
	e.servingPods = strings.Join(names, " ")
}

// everyPort stands for all of a Service's ports. No port can be named so.
const everyPort = "*"

func servingTag(service kind.Key) string { return kind.Tag("serving", service) }

func portTag(service kind.Key, port string) string { return fold.Join(servingTag(service), port) }

func (e *endpointSlice) tags(key kind.Key) []string {
	if e.servedService == "" {
		return nil
	}
	service := serviceKind.Key(key.Namespace, e.servedService)
	tags := []string{servingTag(service)}
	if e.AddressType == "" {
		tags = append(tags, portTag(service, everyPort))
	}
	for _, port := range e.Ports {
		tags = append(tags, portTag(service, port.Name))
	}
	return tags
}
