package firewall_test

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold/foldtest"
	"github.com/statusfold/statusfold/internal/projection/firewall"
)

const (
	ownerA     = "{apiVersion: " + apiVersion + ", kind: IngressNodeFirewall, name: a, uid: u1}"
	ownerB     = "{apiVersion: " + apiVersion + ", kind: IngressNodeFirewall, name: b, uid: u2}"
	stranger   = "{apiVersion: example.com/v1, kind: IngressNodeFirewall, name: x, uid: u3}"
	bothOwners = ownerA + "," + ownerB
)

func ownerAWith(fields string) string {
	return "{apiVersion: " + apiVersion + ", kind: IngressNodeFirewall, name: a, " + fields + "}"
}

// liveState has a finalizer, a label, an annotation and a status that are all somebody else's.
func liveState(t *testing.T, owners, entries string) *unstructured.Unstructured {
	t.Helper()
	return foldtest.Parse(t, fmt.Sprintf("{metadata: {name: n1, finalizers: [daemon], labels: {a: b}, annotations: {c: d}, ownerReferences: [%s]},"+
		" spec: {interfaceIngressRules: {eth0: [%s]}}, status: {other: 1}}", owners, entries))
}

func TestMergeWritesOnlyARealDifference(t *testing.T) {
	ping := rule(1, "Allow", "{protocol: ICMP, icmp: {icmpType: 8, icmpCode: 0}}")
	entries := entry("10.0.0.0/8", ping, "{order: 2, action: Deny}") + "," + allow("9.0.0.0/8", 1, 2)
	asUpstream := allow("9.0.0.0/8", 2, 1) + "," +
		entry("10.0.0.0/8", rule(2, "Deny", "{protocol: ''}"), rule(1, "Allow", "{protocol: ICMP, icmp: {icmpType: 8}}"))
	want := foldtest.Parse(t, "{metadata: {name: n1, ownerReferences: ["+bothOwners+"]}, spec: {interfaceIngressRules: {eth0: ["+entries+"]}}}")
	merge := firewall.New().Generators[0].Merge

	for name, c := range map[string]struct{ owners, entries, outcome string }{
		"equal":                   {bothOwners, entries, "none"},
		"as upstream writes it":   {ownerB + "," + ownerAWith("uid: u1, controller: false, blockOwnerDeletion: true"), asUpstream, "none"},
		"a rule is missing":       {bothOwners, entry("10.0.0.0/8", ping) + "," + allow("9.0.0.0/8", 1, 2), "write"},
		"an entry was added":      {bothOwners, entries + "," + allow("8.0.0.0/8"), "write"},
		"entries of a wrong type": {bothOwners, "1, {rules: [2, {protocolConfig: 3}]}", "write"},
		"no owners":               {"", entries, "write"},
		"an owner is missing":     {ownerA, entries, "write"},
		"an owner was replaced":   {ownerAWith("uid: old") + "," + ownerB, entries, "write"},
		"an owner is controller":  {ownerAWith("uid: u1, controller: true") + "," + ownerB, entries, "write"},
		"somebody else's":         {stranger, entries, "refuse"},
		"shared with another":     {bothOwners + "," + stranger, "", "refuse"},
	} {
		t.Run(name, func(t *testing.T) {
			live, wantBefore := liveState(t, c.owners, c.entries), want.DeepCopy()
			got, err := merge(live, want, nil)
			var sent *unstructured.Unstructured
			if c.outcome == "write" {
				sent = liveState(t, bothOwners, entries)
			}
			equal(t, sent, got)
			equal(t, c.outcome == "refuse", err != nil)
			equal(t, liveState(t, c.owners, c.entries), live)
			equal(t, wantBefore, want)
		})
	}

	withStatus := want.DeepCopy()
	withStatus.Object["status"] = map[string]any{"syncStatus": "Synchronized"}
	created, err := merge(nil, withStatus, nil)
	equal(t, nil, err)
	equal(t, want, created)
}

func TestOwnershipAndSources(t *testing.T) {
	generator := firewall.New().Generators[0]
	for owners, owned := range map[string]bool{"": false, ownerA: true, bothOwners: true, stranger: false, ownerA + "," + stranger: false} {
		if got := generator.Owns(liveState(t, owners, "")); got != owned {
			t.Errorf("Owns with owners [%s] is %t", owners, got)
		}
	}
	equal(t, []event.Key{firewall.NodeKind.Key("", "n1"), wallKey("a"), wallKey("b")}, generator.Sources(liveState(t, bothOwners+","+stranger, "")))
	equal(t, "there", generator.Namespace(event.Settings{Own: map[string]string{"firewallNamespace": "there"}}))
}
