package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/query/manifest"
	"github.com/statusfold/statusfold/internal/query/plan"
)

const node = "{apiVersion: v1, kind: Node, metadata: {name: n1}}"

func firewall(metadata, cidr, action string) string {
	return fmt.Sprintf(`{apiVersion: ingressnodefirewall.openshift.io/v1alpha1, kind: IngressNodeFirewall, metadata: {%s},
  spec: {nodeSelector: {}, interfaces: [eth0], ingress: [{sourceCIDRs: [%s],
    rules: [{order: 1, action: %s, protocolConfig: {protocol: TCP, tcp: {ports: 8080}}}]}]}}`, metadata, cidr, action)
}

func policy(metadata string) string {
	return "{apiVersion: policy.open-cluster-management.io/v1, kind: Policy, metadata: {" + metadata + "}}"
}

func decode(t *testing.T, documents ...string) []manifest.Object {
	t.Helper()
	objects, err := manifest.Decode("f", strings.NewReader(strings.Join(documents, "\n---\n")))
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func summary(result *plan.Result) []string {
	var lines []string
	for _, item := range result.Items {
		line := item.Key.String()
		if item.InError() {
			line += " in error"
		}
		lines = append(lines, line)
	}
	return lines
}

func TestFold(t *testing.T) {
	const state = "IngressNodeFirewallNodeState ingress-node-firewall-system/n1"
	for name, c := range map[string]struct {
		documents []string
		options   plan.Options
		want      []string
		notice    string
	}{
		"default namespace": {documents: []string{policy("name: a")}, want: []string{"Policy default/a"}},
		"-n fills in only": {documents: []string{policy("name: a"), policy("name: b, namespace: own")},
			options: plan.Options{Namespace: "given"}, want: []string{"Policy given/a", "Policy own/b"}},
		"a cluster-scoped kind has no namespace": {documents: []string{node, firewall("name: a, namespace: x", "10.0.0.0/8", "Allow")},
			options: plan.Options{Namespace: "given", Settings: event.Settings{Own: map[string]string{"firewallNamespace": "states"}}},
			want:    []string{"IngressNodeFirewall a", "IngressNodeFirewallNodeState states/n1"}},
		"no creationTimestamp is newest": {documents: []string{node, firewall("name: a, creationTimestamp: null", "10.0.0.0/8", "Allow"),
			firewall("name: b, creationTimestamp: 2099-01-01T00:00:00Z", "10.0.0.0/8", "Deny")},
			want: []string{"IngressNodeFirewall a in error", "IngressNodeFirewall b", state + " in error"}},
		"the same twice": {documents: []string{policy("name: a"), policy("name: a, namespace: default")}, want: []string{"Policy default/a"}},
		"the later of two counts": {documents: []string{firewall("name: a", "nonsense", "Allow"), firewall("name: a", "10.0.0.0/8", "Allow")},
			want: []string{"IngressNodeFirewall a"}, notice: "f: document 2: IngressNodeFirewall a replaces the one in f: document 1"},
		"invalid is a result": {documents: []string{node, firewall("name: a", "nonsense", "Allow")},
			want: []string{"IngressNodeFirewall a in error"}, notice: "f: document 2: IngressNodeFirewall a is invalid: "},
		"other kinds need no name": {documents: []string{"{apiVersion: skaffold/v4, kind: Config}",
			"{apiVersion: kyverno.io/v1, kind: Policy, metadata: {name: a}}"}},
		"a misspelt kind": {documents: []string{"{apiVersion: v1, kind: node, metadata: {name: a}}"},
			notice: "f: document 1: kind node of v1 is ignored: did you mean Node?"},
		"an unknown version": {documents: []string{strings.Replace(policy("name: a"), "/v1", "/v2", 1)},
			want: []string{"Policy default/a"}, notice: "f: document 1: Policy default/a has version v2"},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := plan.Fold(decode(t, c.documents...), c.options)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(c.want, summary(result)); diff != "" {
				t.Error(diff)
			}
			if notices := strings.Join(result.Notices(), "\n"); !strings.HasPrefix(notices, c.notice) || c.notice == "" && notices != "" {
				t.Errorf("notices are %q, want %q", notices, c.notice)
			}
		})
	}
}

func TestKindsThatARollupAsksFor(t *testing.T) {
	const (
		rollup = `{apiVersion: statusfold.io/v1alpha1, kind: StatusRollup, metadata: {name: r}, spec: {
  parent: {apiVersion: example.com/v1, kind: Tenant},
  children: [{name: pods, apiVersion: v1, kind: Pod, join: {label: tenant}}],
  conditions: [{type: Up, status: 'size(pods) == 1 && pods[0].status.phase == "Running"', reason: '"Checked"', message: '""'}]}}`
		tenant = "{apiVersion: example.com/v1, kind: Tenant, metadata: {name: a}}"
		pod    = "{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {tenant: a}}, status: {phase: Running}}"
		crd    = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: tenants.example.com},
  spec: {group: example.com, names: {kind: Tenant}, scope: SCOPE}}`
	)
	for _, c := range []struct{ scope, namespace, want string }{
		{"", "", "Tenant a"}, {"", "given", "Tenant given/a"}, {"Cluster", "given", "Tenant a"}, {"Namespaced", "", "Tenant default/a"},
	} {
		documents := []string{tenant, pod, rollup}
		if c.scope != "" {
			documents = append(documents, strings.Replace(crd, "SCOPE", c.scope, 1))
		}
		result, err := plan.Fold(decode(t, documents...), plan.Options{Namespace: c.namespace})
		if err != nil {
			t.Fatal(err)
		}
		if got := summary(result); !slices.Equal(got, []string{c.want, "StatusRollup r"}) || result.Items[0].Health != fold.Good {
			t.Errorf("%+v: got %q, with %+v", c, got, result.Items)
		}
	}
}

func TestAnUnreadableObjectIsNamed(t *testing.T) {
	for document, want := range map[string]string{
		firewall("name: a", "{a: b}", "Allow"): "IngressNodeFirewall a: spec.ingress.sourceCIDRs must be a string",
		policy("name: a, labels: {tier: 1}"):   "Policy a: metadata.labels must be a string",
		"{apiVersion: kuadrant.io/v1alpha1, kind: DNSRecord, metadata: {name: a}, status: {conditions: 1}}": "DNSRecord a: status.conditions must be a list",
		policy("name: 123"):              "Policy: metadata.name must be a string, not 123",
		policy("name: a, namespace: no"): "Policy a: metadata.namespace must be a string, not false",
		policy(""):                       "Policy: metadata.name is missing",
		policy("name: a, labels: {a: " + strings.Repeat("x", event.MaxObjectBytes) + "}"): "Policy a: the object has",
	} {
		if _, err := plan.Fold(decode(t, node, document), plan.Options{}); err == nil || !strings.HasPrefix(err.Error(), "f: document 2: "+want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
