package e2e

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/pipeline"
)

// dnsYAML is a policy "web" on its gateway, with ready records named r0, r1 and so on.
func dnsYAML(namespace string, records int) string {
	manifests := fmt.Sprintf(`
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: %[1]s}
spec:
  gatewayClassName: edge
  listeners: [{name: www, hostname: www.example.com, port: 80, protocol: HTTP}]
status:
  addresses: [{type: IPAddress, value: 192.0.2.10}]
  listeners: [{name: www, attachedRoutes: 1, supportedKinds: [], conditions: []}]
---
apiVersion: kuadrant.io/v1
kind: DNSPolicy
metadata: {name: web, namespace: %[1]s}
spec:
  providerRefs: [{name: provider}]
  targetRef: {group: gateway.networking.k8s.io, kind: Gateway, name: edge}
status:
  conditions: [%s]
`, namespace, conditionYAML("Theirs", "True"))
	for i := range records {
		manifests += fmt.Sprintf(`---
apiVersion: kuadrant.io/v1alpha1
kind: DNSRecord
metadata:
  name: r%[1]d
  namespace: %s
  ownerReferences: [{apiVersion: kuadrant.io/v1, kind: DNSPolicy, name: web, controller: true}]
spec: {rootHost: r%[1]d.example.com, providerRef: {name: provider}}
status:
  conditions: [%[3]s]
`, i, namespace, conditionYAML("Ready", "True"))
	}
	return manifests
}

func setReady(t *testing.T, kube *testenv.Cluster, namespace string, record int, status string) {
	t.Helper()
	kube.PatchStatus(t, "dnsrecord", namespace+"/r"+strconv.Itoa(record), "{status: {conditions: ["+conditionYAML("Ready", status)+"]}}")
}

const enforced = "DNSPolicy has been successfully enforced"

func TestDNSPolicy(t *testing.T) {
	t.Parallel()
	const records = 12
	kube := sharedKube(t)
	namespace := kube.Namespace(t)
	kube.Apply(t, dnsYAML(namespace, records))
	nats, err := local.StartNATS(t.Context(), testenv.Options(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = nats.Close() })
	options := only(kube, "dnspolicy")
	options.NATSURL = nats.URL()
	p := pipeline.Start(t, options)
	policy, message := namespace+"/web", condition("Enforced", "message")
	s := steps{t}

	s.run("a record that fails changes its policy, and only our conditions", func(t *testing.T) {
		expectField(t, kube, "dnspolicy", policy, message, enforced)
		since := field(t, kube.Get(t, "dnspolicy", policy), condition("Enforced", "lastTransitionTime"))
		setReady(t, kube, namespace, 3, "False")
		waitField(t, kube, "dnspolicy", policy, message, "DNSPolicy has been partially enforced. Not ready DNSRecords are: r3")
		expectField(t, kube, "dnspolicy", policy, condition("Theirs", "status")+" "+condition("Enforced", "lastTransitionTime"), "True "+since)
		p.Expect(`SELECT e.kind, e.name, e.actor IS NOT NULL, e.observed_at = h.valid_from
			FROM audit.status_history h JOIN audit.events e ON (e.cluster, e.seq) = (h.cluster, h.cause_seq)
			WHERE h.valid_to IS NULL`, nil, "DNSRecord r3 true true")
		setReady(t, kube, namespace, 3, "True")
		waitField(t, kube, "dnspolicy", policy, message+"{.status.recordConditions}", enforced)
		p.WaitFor(`SELECT count(*) FROM audit.writes WHERE outcome = 'ok'`, nil, "3")
		p.Expect(`SELECT count(*) FROM audit.events WHERE kind = 'DNSPolicy'`, nil, "1") // our writes make no event
	})

	status := "True"
	for _, victim := range p.Processes() {
		s.run("killing the "+victim.Name+" in mid-stream loses and doubles nothing", func(t *testing.T) {
			from := p.Rows(`SELECT seq FROM audit.clusters`)[0]
			status = map[string]string{"True": "False", "False": "True"}[status]
			for i := range records {
				switch setReady(t, kube, namespace, i, status); i {
				case records / 3:
					victim.Kill()
				case 2 * records / 3:
					victim.Start()
				}
			}
			waitField(t, kube, "dnspolicy", policy, condition("Enforced", "status")+" {.status.totalRecords}", status+" 12")
			p.Settle()
			p.Expect(`SELECT count(*), count(DISTINCT name), min(object #>> '{status,conditions,0,status}') = max(object #>> '{status,conditions,0,status}')
				FROM audit.events WHERE seq > `+from, nil, "12 12 true")
			if victim != p.Watcher { // whose snapshot is folded as one
				p.Expect(`SELECT count(*), count(DISTINCT cause_seq) FROM audit.status_history WHERE seq > `+from, nil, "12 12")
			}
			p.Expect(`SELECT max(seq) = count(*) FROM statusfold.log`, nil, "true")
		})
	}

	s.run("NATS coming back empty is a gap, and the cluster converges", func(t *testing.T) {
		const gaps = `SELECT count(*) FROM audit.gaps WHERE kind = 'DNSRecord' AND ended_at IS NOT NULL`
		before := p.Rows(gaps)[0]
		p.Aggregator.Stop()
		for i := range records {
			setReady(t, kube, namespace, i, "True")
		}
		testenv.Eventually(t, "the watcher has published it all", func() error { return waiting(t, nats.URL(), records) })
		nats.Kill()
		if err := nats.Wipe(); err != nil {
			t.Fatal(err)
		}
		if err := nats.Start(t.Context()); err != nil {
			t.Fatal(err)
		}
		p.Aggregator.Start()
		waitField(t, kube, "dnspolicy", policy, message, enforced)
		p.WaitFor(`SELECT (`+gaps+`) > `+before+`, (SELECT count(*) FROM audit.gaps WHERE ended_at IS NULL)`, nil, "true 0")
	})
}
