package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold/foldtest"
	"github.com/statusfold/statusfold/internal/projection"
	"github.com/statusfold/statusfold/internal/query/plan"
)

const partsRollup = `{apiVersion: statusfold.io/v1alpha1, kind: StatusRollup, metadata: {name: r}, spec: {
  parent: {apiVersion: example.com/v1, kind: App}, children: [{name: parts, apiVersion: example.com/v1, kind: Part, join: {label: app}}],
  conditions: [{type: Up, status: 'size(parts) > 0', reason: '"Checked"', message: '""'}]}}`

func TestMisspeltKinds(t *testing.T) {
	const cartCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {group: example.com, names: {kind: Cart}}}`
	for typed, want := range map[string]string{
		"v1 Nod": "Node", "v1 Nodes": "Node", "apps/v1 Node": "Node", "v1alpha1 IngressSet": "IngressSet.statusfold.io",
		"networking.k8s.io/v1 Ingerss": "Ingress.networking.k8s.io", "kuadrant.io/v1 DnsPolcy": "DNSPolicy.kuadrant.io",
		"kuadrent.io/v1 DNSPolicy": "DNSPolicy.kuadrant.io", "statusfold.io/v1alpha1 IngresSet": "IngressSet.statusfold.io",
		"example.com/v1 Prat": "Part.example.com",

		"v1 Pod": "", "rbac.authorization.k8s.io/v1 Role": "", "kuadrant.io/v1 TLSPolicy": "", "networking.istio.io/v1 Gateway": "",
		"crd.antrea.io/v1beta1 Egress": "", "audit.k8s.io/v1 Policy": "", "example.com/v1 Cart": "", "extensions/v1beta1 Ingress": "",
	} {
		apiVersion, kind, _ := strings.Cut(typed, " ")
		result, err := plan.Fold(decode(t, partsRollup, cartCRD, fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: a}}", apiVersion, kind)), plan.Options{})
		if err != nil {
			t.Fatal(err)
		}
		_, got, _ := strings.Cut(strings.Join(result.Doubts, ""), "did you mean ")
		if got, _, _ = strings.Cut(got, "?"); got != want {
			t.Errorf("%s: got %q, want %q", typed, got, want)
		}
	}
}

func TestLiveDoubts(t *testing.T) {
	const part = "{apiVersion: example.com/v1, kind: Part, metadata: {name: a}}"
	log := foldtest.New(t, projection.All()...)
	log.SetSettings(event.Settings{Projections: []string{"rollup"}})
	log.SetKindState(event.GroupKind{Group: "example.com", Kind: "Part"}, event.KindState{Status: event.Unknown, Paths: []string{"metadata.labels"}})
	for document, want := range map[string]string{
		policy("name: a"): "projection placement is off",
		partsRollup:       "the log does not yet have what these manifests read of App.example.com",
		part:              "the log does not yet have what these manifests read of Part.example.com",
		node:              "",
	} {
		if got := strings.Join(preview(t, log, document).Doubts, "\n"); !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", document, got, want)
		}
	}
}

func TestLiveShowsTheRepairOfARejectedSet(t *testing.T) {
	set := func(port, status string) string {
		return fmt.Sprintf(`{apiVersion: statusfold.io/v1alpha1, kind: IngressSet, metadata: {name: shop, namespace: web, uid: u1, generation: 3}, status: {%s},
  spec: {ingresses: [{name: api, spec: {defaultBackend: {service: {name: shop, port: {%s}}}}}]}}`, status, port)
	}
	const refused = "refused: {generation: 3, name: api, message: denied}"
	log := foldtest.New(t, projection.All()...)
	log.Apply(set("number: 80", refused))
	for manifest, want := range map[string]string{
		strings.Replace(set("number: 80", ""), " status: {},", "", 1): "",
		strings.Replace(set("number: 81", ""), " status: {},", "", 1): "create api, change shop Pending, ",
		set("number: 81", refused):                                    "create api, change shop Pending, ",
		set("name: '81'", ""):                                         "change shop Invalid, ",
	} {
		got := ""
		for _, change := range preview(t, log, manifest).Changes {
			got += change.Action() + " " + change.Item().Key.Name
			for _, c := range change.Item().Notes.Conditions {
				got += " " + c.Reason
			}
			got += ", "
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", manifest, got, want)
		}
	}
}

func TestAKindInAnotherLetterCaseGetsNoState(t *testing.T) {
	_, err := plan.Judge(decode(t, "{apiVersion: apps/v1, kind: deployment, metadata: {name: a}}"), time.Time{}, plan.Options{})
	if err == nil || !strings.HasSuffix(err.Error(), "write Deployment") {
		t.Errorf("got %v", err)
	}
}
