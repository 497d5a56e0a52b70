package firewall_test

import (
	"fmt"
	"testing"

	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/fold/foldtest"
	"github.com/statusfold/statusfold/internal/projection/firewall"
)

// Evidence that named every firewall of the node made memory grow with their square.
func TestALossRestsOnItsNodeAndTwoFirewalls(t *testing.T) {
	log := foldtest.New(t, firewall.New())
	for i := range 30 {
		log.Apply(fmt.Sprintf(`{apiVersion: ingressnodefirewall.openshift.io/v1alpha1, kind: IngressNodeFirewall, metadata: {name: f%02d},
  spec: {interfaces: [eth0], ingress: [{sourceCIDRs: [10.0.0.0/8], rules: [{order: 1, action: Allow}]}]}}`, i))
	}
	var last fold.Evidence
	for _, out := range log.Apply("{apiVersion: v1, kind: Node, metadata: {name: n1}}").Outputs {
		if out.Role == fold.RolePart && out.Name == "f29" {
			last = out.Evidence
		}
	}
	equal(t, []fold.Finding{
		{Key: firewall.FirewallKind.Key("", "f00"), Problem: "it comes before f29, and keeps order 1 on eth0 10.0.0.0/8"},
		{Key: firewall.FirewallKind.Key("", "f29"), Problem: "it loses order 1 on eth0 10.0.0.0/8 to f00"},
	}, last.Findings)
	equal(t, []int{3, 0}, []int{len(last.Reads), last.More})
}
