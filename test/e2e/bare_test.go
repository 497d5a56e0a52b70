package e2e

import (
	"strings"
	"testing"

	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/internal/platform/bus"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/pipeline"
)

func TestClusterThatGetsItsCRDsLater(t *testing.T) {
	t.Parallel()
	kube := testenv.Kube(t)
	namespace := kube.Namespace(t)
	p := pipeline.Start(t, pipeline.Options{Kube: kube, Writer: []string{"--write=all"}})
	policy, message := namespace+"/web", condition("Enforced", "message")
	s := steps{t}

	s.run("with none, it runs quietly", func(t *testing.T) {
		seq := p.Rows(`SELECT seq FROM audit.clusters`)
		p.Folded()
		p.Expect(`SELECT seq FROM audit.clusters`, nil, seq...)
		p.Expect(`SELECT (SELECT count(*) FROM audit.events) + (SELECT count(*) FROM audit.writes) + (SELECT count(*) FROM audit.gaps)`, nil, "0")
		for _, process := range p.Processes() {
			for line := range strings.Lines(process.Log()) {
				// Services that start together wait for each other, and say so.
				if !strings.Contains(line, `"level":"INFO"`) && !strings.Contains(line, `"part":"fold"`) && !strings.Contains(line, `"part":"NATS"`) {
					t.Errorf("the %s logged %s", process.Name, line)
				}
			}
		}
	})

	s.run("CRDs are picked up with no restart", func(t *testing.T) {
		// The project's own, which let a wrong type through.
		kube.ApplyFS(t, local.CRDs(), "dnspolicy")
		kube.Apply(t, dnsYAML(namespace, 3))
		waitField(t, kube, "dnspolicy", policy, message+" {.status.totalRecords}", enforced+" 3")
	})

	s.run("bad messages and objects are recorded, and stop nothing", func(t *testing.T) {
		js := connect(t, p.NATSURL)
		for _, junk := range []string{"not JSON \x00\xff", `{"epoch": 7}`} {
			if _, err := js.Publish(t.Context(), bus.EventSubject("local"), []byte(junk)); err != nil {
				t.Fatal(err)
			}
		}
		kube.PatchStatus(t, "dnsrecord", namespace+"/r0", `{status: {conditions: "none"}}`)
		kube.PatchStatus(t, "dnsrecord", namespace+"/r1", `{"status": {"conditions": [{"type": "Ready", "status": "False", "message": "a\u0000b"}]}}`)
		setReady(t, kube, namespace, 2, "False")
		waitField(t, kube, "dnspolicy", policy, message+" {.status.totalRecords}",
			"DNSPolicy has been partially enforced. Not ready DNSRecords are: r1 r2  3")
		p.Expect(`SELECT count(*) FROM audit.refused_messages`, nil, "2")
		p.Expect(`SELECT name, error FROM audit.events WHERE error IS NOT NULL`, nil, "r0 status.conditions must be a list, not string")
		p.Expect(`SELECT object #>> '{status,conditions,0,message}' FROM audit.events WHERE name = 'r1' ORDER BY seq DESC LIMIT 1`, nil, "a\uFFFDb")
		p.WaitFor(`SELECT sync FROM audit.current_status`, nil, "synced")
	})

	s.run("a CRD that is removed is not served", func(t *testing.T) {
		kube.Delete(t, "customresourcedefinition", "gateways.gateway.networking.k8s.io")
		waitField(t, kube, "dnspolicy", policy, condition("Accepted", "reason")+message, "MissingDependency")
	})

	s.run("a hub that does not serve PlacementRule works", func(t *testing.T) {
		kube.InstallCRDs(t, "placement/policies.yaml", "placement/placementbindings.yaml", "placement/placements.yaml", "placement/placementdecisions.yaml")
		kube.Apply(t, placementYAML(namespace))
		waitField(t, kube, policyKind, namespace+"/audit", compliance, "Compliant east=Compliant west=Compliant")
	})
}
