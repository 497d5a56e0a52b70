package cli_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/statusfold/statusfold/internal/ui/cli"
)

// BenchmarkPlan has each load at a usual size and at ten times it. Time and bytes must grow no faster than that.
func BenchmarkPlan(b *testing.B) {
	for _, c := range []struct {
		name, format     string
		nodes, firewalls int
		colliding        bool
	}{
		{"40-colliding", "table", 100, 40, true}, {"400-colliding", "table", 100, 400, true},
		{"yaml-1000-nodes", "yaml", 1000, 5, false}, {"yaml-10000-nodes", "yaml", 10_000, 5, false},
	} {
		var input strings.Builder
		for i := range c.nodes {
			fmt.Fprintf(&input, `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-%d"}}`+"\n", i)
		}
		for i := range c.firewalls {
			order := i + 1
			if c.colliding {
				order = 1
			}
			fmt.Fprintf(&input, `{"apiVersion": "ingressnodefirewall.openshift.io/v1alpha1", "kind": "IngressNodeFirewall", "metadata": {"name": "wall-%d"},
				"spec": {"interfaces": ["eth0"], "ingress": [{"sourceCIDRs": ["10.0.0.0/8"],
				"rules": [{"order": %d, "action": "Allow", "protocolConfig": {"protocol": "TCP", "tcp": {"ports": 80}}}]}]}}`+"\n", i, order)
		}
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if status := cli.Run(b.Context(), []string{"plan", "-f", "-", "-o", c.format}, strings.NewReader(input.String()), io.Discard, b.Output()); status != 0 {
					b.Fatal("exit status", status)
				}
			}
		})
	}
}
