package firewall_test

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/fold/foldtest"
	"github.com/statusfold/statusfold/internal/projection/firewall"
)

func TestAnyLogFoldsTheSameWithRestartsAndFromScratch(t *testing.T) {
	foldtest.Check(t, foldtest.Property{
		Projections: []*fold.Projection{firewall.New()},
		Manifests:   rapid.Custom(drawManifest),
		Settings: func(t *rapid.T, settings *event.Settings) {
			settings.Own = map[string]string{"firewallNamespace": foldtest.Pick(t, "here", "there")}
		},
	})
}

func drawManifest(t *rapid.T) string {
	pick := func(choices ...string) string { return foldtest.Pick(t, choices...) }
	switch pick("firewall", "node", "firewall", "node", "config") {
	case "config":
		return config(pick("here", "there", firewall.DefaultNamespace))
	case "node":
		return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s, uid: %s, labels: {role: %s}}}",
			pick("n1", "n2", "n3"), pick("a", "a", "b"), pick("web", "db", "[wrong]"))
	}
	return wall{
		name: pick("f1", "f2", "f3"), uid: pick("a", "a", "b"), day: foldtest.Pick(t, 1, 2, 0),
		selector:   pick("{}", "{matchLabels: {role: web}}", "{matchExpressions: [{key: role, operator: NotIn, values: [web]}]}", "{matchLabels: {'a b': c, 'd e': f}}"),
		interfaces: pick("eth0", "eth0, eth1", " "),
		ingress: entry(pick("10.0.0.0/8", "10.0.0.1/8, '::/0'", "0.0.0.0/0"),
			tcp(foldtest.Pick(t, 1, 2), pick("Allow", "Deny"), pick("22", "80-90", "6443")), tcp(foldtest.Pick(t, 3, 4, 2), "Allow", "443")),
	}.String()
}
