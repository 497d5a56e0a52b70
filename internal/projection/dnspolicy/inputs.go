package dnspolicy

import (
	"bytes"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
)

// The kinds that the projection reads.
var (
	PolicyKind  = event.GroupKind{Group: "kuadrant.io", Kind: "DNSPolicy"}
	RecordKind  = event.GroupKind{Group: "kuadrant.io", Kind: "DNSRecord"}
	GatewayKind = event.GroupKind{Group: "gateway.networking.k8s.io", Kind: "Gateway"}
)

const oldVersion = "v1alpha1"

type policy struct {
	Metadata struct {
		// Generation is that of the version in force, which lags the header's after a refused edit.
		Generation int64        `json:"generation"`
		Created    metav1.Time  `json:"creationTimestamp"`
		Deleted    *metav1.Time `json:"deletionTimestamp"`
	} `json:"metadata"`
	Spec struct {
		TargetRef        targetRef `json:"targetRef"`
		ExcludeAddresses []string  `json:"excludeAddresses"`
		HealthCheck      *struct{} `json:"healthCheck"`
	} `json:"spec"`
}

type targetRef struct {
	Group       string `json:"group"`
	Kind        string `json:"kind"`
	Name        string `json:"name"`
	SectionName string `json:"sectionName"`
}

type gateway struct {
	Spec struct {
		Listeners []listener `json:"listeners"`
	} `json:"spec"`
	Status struct {
		Addresses []struct {
			Value string `json:"value"`
		} `json:"addresses"`
		Listeners []struct {
			Name           string `json:"name"`
			AttachedRoutes int64  `json:"attachedRoutes"`
		} `json:"listeners"`
	} `json:"status"`
}

type listener struct {
	Name     string `json:"name"`
	Hostname string `json:"hostname"`
}

type record struct {
	Metadata struct {
		Owners []owner `json:"ownerReferences"`
	} `json:"metadata"`
	Spec struct {
		RootHost string `json:"rootHost"`
	} `json:"spec"`
	Status struct {
		conditionList
		HealthCheck struct {
			conditionList
			Probes []conditionList `json:"probes"`
		} `json:"healthCheck"`
	} `json:"status"`
}

type owner struct {
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
	Controller bool   `json:"controller"`
}

func (o owner) isPolicy() bool { return o.Controller && o.Kind == PolicyKind.Kind }

// ownedBy lets the name decide where either side has no UID, as in a manifest.
func (r *record) ownedBy(name, uid string) bool {
	return slices.ContainsFunc(r.Metadata.Owners, func(o owner) bool {
		return o.isPolicy() && o.Name == name && (o.UID == uid || o.UID == "" || uid == "")
	})
}

// failing returns the first of those conditions that is False, or nil.
func (r *record) failing(types ...string) *condition {
	for _, conditionType := range types {
		i := slices.IndexFunc(r.Status.Conditions, func(c condition) bool { return c.Type == conditionType })
		if i >= 0 && r.Status.Conditions[i].Status == fold.False {
			return &r.Status.Conditions[i]
		}
	}
	return nil
}

type conditionList struct {
	Conditions []condition `json:"conditions"`
}

// condition keeps its JSON, because a policy's status copies it whole.
type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Message string `json:"message"`
	whole   json.RawMessage
}

func (c *condition) UnmarshalJSON(data []byte) error {
	type fields condition
	c.whole = bytes.Clone(data)
	return event.Unmarshal(data, (*fields)(c))
}

func (c *condition) String() string {
	if c.Message == "" {
		return c.Type + " is " + c.Status
	}
	return c.Type + " is " + c.Status + ": " + c.Message
}
