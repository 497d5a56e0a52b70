package ingress

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"pgregory.net/rapid"

	"github.com/statusfold/statusfold/internal/fold/foldtest"
)

func TestASpecSurvivesTheRoundTripThroughEitherVersion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := drawSpec(t)
		for _, version := range []string{v1, v1beta1} {
			fields, err := specAs(version, want)
			if err != nil {
				t.Fatal(err)
			}
			document, err := json.Marshal(fields)
			if err != nil {
				t.Fatal(err)
			}
			got, err := parseSpec(version, document)
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Fatalf("through %s: %v (-want +got):\n%s", version, err, diff)
			}
		}
	})
}

func drawSpec(t *rapid.T) networkingv1.IngressSpec {
	word := func() string { return foldtest.Pick(t, "a", "http", "80", "b.example") }
	few := func() int { return foldtest.Pick(t, 0, 1, 2, 3) }
	backend := func() networkingv1.IngressBackend {
		port := foldtest.Pick(t, networkingv1.ServiceBackendPort{Name: word()}, networkingv1.ServiceBackendPort{Number: rapid.Int32Range(1, 65535).Draw(t, "port")})
		return foldtest.Pick(t,
			networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: word(), Port: port}},
			networkingv1.IngressBackend{Resource: &corev1.TypedLocalObjectReference{APIGroup: foldtest.Pick(t, nil, new(word())), Kind: word(), Name: word()}})
	}
	spec := networkingv1.IngressSpec{IngressClassName: foldtest.Pick(t, nil, new(word())), DefaultBackend: foldtest.Pick(t, nil, new(backend()))}
	for range few() {
		spec.TLS = append(spec.TLS, networkingv1.IngressTLS{Hosts: foldtest.Pick(t, nil, []string{word(), word()}), SecretName: word()})
	}
	for range few() {
		rule := networkingv1.IngressRule{Host: foldtest.Pick(t, "", word())}
		var paths []networkingv1.HTTPIngressPath
		for range few() {
			pathType := foldtest.Pick(t, networkingv1.PathTypeExact, networkingv1.PathTypePrefix, networkingv1.PathTypeImplementationSpecific)
			paths = append(paths, networkingv1.HTTPIngressPath{Path: foldtest.Pick(t, "", "/"+word()), PathType: &pathType, Backend: backend()})
		}
		if paths != nil {
			rule.HTTP = &networkingv1.HTTPIngressRuleValue{Paths: paths}
		}
		spec.Rules = append(spec.Rules, rule)
	}
	return spec
}
