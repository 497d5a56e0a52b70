// Package e2e tests the three services together, as processes, on real servers.
//
// Most tests share one API server, and keep apart by running one projection each.
package e2e

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"

	"github.com/statusfold/statusfold/deploy"
	"github.com/statusfold/statusfold/internal/ui/cli"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/pipeline"
)

var ownCRDs sync.Once

func sharedKube(t *testing.T) *testenv.Cluster {
	t.Helper()
	kube := testenv.SharedKube(t, "dnspolicy", "firewall", "placement", "transitions")
	ownCRDs.Do(func() { kube.ApplyFS(t, deploy.CRDs) })
	return kube
}

// only runs and writes one projection.
func only(kube *testenv.Cluster, projection string) pipeline.Options {
	return pipeline.Options{Kube: kube, Watcher: []string{"--projections=" + projection, "--conditions="}, Writer: []string{"--write=" + projection}}
}

const absent = "(absent)"

// field evaluates a kubectl JSONPath template.
func field(t *testing.T, object *unstructured.Unstructured, template string) string {
	t.Helper()
	if object == nil {
		return absent
	}
	path := jsonpath.New("").AllowMissingKeys(true)
	var text strings.Builder
	if err := path.Parse(template); err != nil {
		t.Fatal(err)
	}
	if err := path.Execute(&text, object.Object); err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(text.String())
}

func waitField(t *testing.T, kube *testenv.Cluster, kind, key, template, want string) {
	t.Helper()
	testenv.EventuallyEqual(t, kind+" "+key+" "+template, want, func() string { return field(t, kube.Get(t, kind, key), template) })
}

func expectField(t *testing.T, kube *testenv.Cluster, kind, key, template, want string) {
	t.Helper()
	if got := field(t, kube.Get(t, kind, key), template); got != want {
		t.Errorf("%s %s %s is %q, want %q", kind, key, template, got, want)
	}
}

// condition is a template for fields of one condition.
func condition(conditionType string, fields ...string) string {
	var template []string
	for _, name := range fields {
		template = append(template, fmt.Sprintf(`{.status.conditions[?(@.type==%q)].%s}`, conditionType, name))
	}
	return strings.Join(template, " ")
}

func conditionYAML(conditionType, status string) string {
	return fmt.Sprintf(`{type: %s, status: %q, reason: Reported, message: as reported, lastTransitionTime: "2026-01-05T03:12:00Z"}`, conditionType, status)
}

// statusfold runs a command that must succeed, and returns all that it printed.
func statusfold(t *testing.T, p *pipeline.Pipeline, args ...string) string {
	t.Helper()
	var output bytes.Buffer
	if status := cli.Run(t.Context(), append(args, "--postgres-url", p.PostgresURL), nil, &output, &output); status != 0 {
		t.Fatalf("statusfold %v exited with %d:\n%s", args, status, &output)
	}
	return output.String()
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

// steps runs subtests that build on each other, and stops at the first failure.
type steps struct{ *testing.T }

func (s steps) run(name string, step func(t *testing.T)) {
	s.Helper()
	if !s.Run(name, step) || s.Failed() {
		s.FailNow()
	}
}

// limitedUser returns a kubeconfig with only those RBAC rules, besides what every service needs.
func limitedUser(t *testing.T, kube *testenv.Cluster, rules string) string {
	t.Helper()
	namespace := kube.Namespace(t)
	kube.Apply(t, fmt.Sprintf(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: limited, namespace: %[1]s}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: %[1]s}
rules:
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, watch]}
%s
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}
subjects: [{kind: ServiceAccount, name: limited, namespace: %[1]s}]
`, namespace, rules))
	_, kubeconfig := kube.ServiceAccount(t, namespace, "limited")
	return kubeconfig
}
