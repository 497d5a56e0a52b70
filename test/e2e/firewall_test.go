package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/pipeline"
)

const (
	nodeState = "IngressNodeFirewallNodeState"
	firewall  = "IngressNodeFirewall"
	ports     = "{..ports}"
	version   = "{.metadata.resourceVersion}"
)

func stateOf(node string) string { return testenv.FirewallNamespace + "/" + node }

func nodeYAML(name, labels string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s}}}\n", name, labels)
}

func ingressYAML(order, port int, action string) string {
	return fmt.Sprintf(`[{sourceCIDRs: [10.0.0.0/8], rules: [{order: %d, action: %s, protocolConfig: {protocol: TCP, tcp: {ports: %d}}}]}]`, order, action, port)
}

func firewallYAML(name, labels string, order, port int) string {
	return fmt.Sprintf(`---
apiVersion: ingressnodefirewall.openshift.io/v1alpha1
kind: IngressNodeFirewall
metadata: {name: %s}
spec: {nodeSelector: {matchLabels: {%s}}, interfaces: [eth0], ingress: %s}
`, name, labels, ingressYAML(order, port, "Allow"))
}

func TestFirewall(t *testing.T) {
	t.Parallel()
	kube := sharedKube(t)
	kube.Apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: "+testenv.FirewallNamespace+"}}\n"+
		nodeYAML("a", "role: worker")+nodeYAML("b", "role: worker")+nodeYAML("c", "role: worker")+nodeYAML("spare", "role: none")+
		firewallYAML("ssh", "role: worker", 10, 22)+firewallYAML("web", "web: open", 20, 443))
	p := pipeline.Start(t, only(kube, "firewall"))
	const activity = `SELECT (SELECT count(*) FROM audit.events), (SELECT count(*) FROM audit.writes), (SELECT count(*) FROM audit.status_history)`
	s := steps{t}

	s.run("relabelling a node creates, changes and deletes its node state", func(t *testing.T) {
		expectField(t, kube, nodeState, stateOf("a"), ports+" {.status.syncStatus}", "22 Synchronized")
		expectField(t, kube, nodeState, stateOf("spare"), ports, absent)
		kube.Patch(t, "node", "spare", `{metadata: {labels: {role: worker}}}`)
		waitField(t, kube, nodeState, stateOf("spare"), ports+" {.status.syncStatus}", "22 Synchronized")
		kube.Patch(t, "node", "spare", `{metadata: {labels: {web: open}}}`)
		waitField(t, kube, nodeState, stateOf("spare"), ports+" {.metadata.ownerReferences[*].name}", "22 443 ssh web")
		kube.Patch(t, "node", "spare", `{metadata: {labels: {web: null, role: null}}}`)
		waitField(t, kube, nodeState, stateOf("spare"), ports, absent)
		p.WaitFor(`SELECT verb, outcome FROM audit.writes WHERE name = 'spare' ORDER BY at`, nil,
			"create ok", "update-status ok", "update ok", "delete ok")
		p.Expect(`SELECT e.kind, e.name, e.object #>> '{metadata,labels}', e.actor IS NOT NULL, h.valid_to IS NOT NULL
			FROM audit.status_history h JOIN audit.events e ON (e.cluster, e.seq) = (h.cluster, h.cause_seq)
			WHERE h.name = 'spare' ORDER BY h.seq`, nil,
			`Node spare {"role": "worker"} true true`, `Node spare {"web": "open", "role": "worker"} true true`)
		p.Expect(`SELECT actor FROM audit.events WHERE name = 'spare' ORDER BY seq DESC LIMIT 1`, nil, "<nil>")
	})

	s.run("heartbeats and a restart of everything add nothing", func(t *testing.T) {
		p.Settle()
		before, states := p.Rows(activity), field(t, kube.Get(t, nodeState, stateOf("a")), version)
		kube.PatchStatus(t, "node", "a", fmt.Sprintf(`{status: {conditions: [{type: Ready, status: "True", lastHeartbeatTime: %q}]}}`,
			time.Now().UTC().Format(time.RFC3339)))
		for _, process := range p.Processes() {
			process.Stop()
		}
		p.StartAll()
		p.Settle()
		p.Folded()
		p.Expect(activity, nil, before...)
		expectField(t, kube, nodeState, stateOf("a"), version, states)
	})

	s.run("a node state that is edited or deleted is repaired, and keeps its finalizer", func(t *testing.T) {
		kube.Patch(t, nodeState, stateOf("a"), `{metadata: {finalizers: [example.com/daemon], labels: {theirs: kept}},
			spec: {interfaceIngressRules: {eth0: `+ingressYAML(10, 23, "Allow")+`}}}`)
		waitField(t, kube, nodeState, stateOf("a"), ports+" {.metadata.finalizers[*]} {.metadata.labels.theirs}", "22 example.com/daemon kept")
		p.WaitFor(`SELECT jsonb_path_query_first(live, '$.**.ports')::text, valid_to IS NOT NULL FROM audit.drift WHERE name = 'a'`, nil, "23 true")

		kube.Delete(t, nodeState, stateOf("a"))
		p.WaitFor(`SELECT sync FROM audit.current_status WHERE name = 'a'`, nil, "pending")
		kube.Patch(t, nodeState, stateOf("a"), `{metadata: {finalizers: null}}`)
		waitField(t, kube, nodeState, stateOf("a"), ports+" {.status.syncStatus}{.metadata.deletionTimestamp}", "22 Synchronized")
	})

	s.run("an invalid edit leaves the last good rules in force", func(t *testing.T) {
		kube.Patch(t, firewall, "ssh", `{spec: {ingress: `+ingressYAML(10, 6443, "Deny")+`}}`)
		waitField(t, kube, firewall, "ssh", "{.status.syncStatus}", "Error")
		p.Aggregator.Stop()
		p.Aggregator.Start()
		kube.Apply(t, nodeYAML("late", "role: worker"))
		waitField(t, kube, nodeState, stateOf("late"), ports, "22")
		expectField(t, kube, nodeState, stateOf("b"), ports, "22")
		p.Expect(`SELECT error LIKE '%6443%' FROM audit.events WHERE error IS NOT NULL`, nil, "true")
		kube.Patch(t, firewall, "ssh", `{spec: {ingress: `+ingressYAML(10, 22, "Allow")+`}}`)
		waitField(t, kube, firewall, "ssh", "{.status.syncStatus}", "Synchronized")
	})

	s.run("changes made together while the watcher is down are folded together", func(t *testing.T) {
		const others = `SELECT (SELECT count(*) FROM audit.writes WHERE name IN ('a', 'b', 'late')),
			(SELECT count(*) FROM audit.status_history WHERE name IN ('a', 'b', 'late'))`
		p.Settle()
		before := p.Rows(others)
		p.Watcher.Kill()
		kube.Delete(t, "node", "c")
		for _, node := range []string{"a", "b", "late"} {
			kube.Patch(t, "node", node, `{metadata: {labels: {role: compute}}}`)
		}
		kube.Patch(t, firewall, "ssh", `{spec: {nodeSelector: {matchLabels: {role: compute}}}}`)
		p.Watcher.Start()
		waitField(t, kube, nodeState, stateOf("c"), ports, absent)
		p.Settle()
		p.Expect(others, nil, before...)
	})

	s.run("a watcher that may not list nodes deletes nothing", func(t *testing.T) {
		kubeconfig := limitedUser(t, kube, `- {apiGroups: [ingressnodefirewall.openshift.io], resources: ["*"], verbs: [list, watch]}`)
		admin := p.Watcher.Args
		p.Watcher.Stop()
		p.Watcher.Args = append(p.Watcher.Args, "--kubeconfig="+kubeconfig)
		p.Watcher.Start()
		p.WaitFor(`SELECT unknown_kinds, unknown_reasons::text LIKE '%forbidden%' FROM audit.clusters`, nil, "[Node] true")
		// Not even a change to the kinds that it can see gives a verdict.
		kube.Patch(t, firewall, "ssh", `{spec: {ingress: `+ingressYAML(10, 2222, "Allow")+`}}`)
		p.WaitFor(`SELECT count(*) FROM audit.events WHERE object::text LIKE '%2222}%'`, nil, "1")
		p.Folded()
		expectField(t, kube, nodeState, stateOf("a"), ports, "22")
		contains(t, statusfold(t, p, "status"), "Node", "forbidden")
		p.Expect(`SELECT kind FROM audit.gaps WHERE ended_at IS NULL`, nil, "Node")
		if _, err := p.Watcher.Get("/readyz"); err == nil {
			t.Error("the watcher says that it is ready")
		}
		p.Watcher.Stop()
		p.Watcher.Args = admin
		p.Watcher.Start()
		waitField(t, kube, nodeState, stateOf("a"), ports, "2222")
	})

	s.run("only node states that are ours are deleted", func(t *testing.T) {
		stray := "---\n{apiVersion: ingressnodefirewall.openshift.io/v1alpha1, kind: " + nodeState +
			", metadata: {namespace: " + testenv.FirewallNamespace + ", %s}, spec: {interfaceIngressRules: {}}}\n"
		kube.Apply(t, fmt.Sprintf(stray, "name: ownerless")+fmt.Sprintf(stray,
			"name: stale, ownerReferences: [{apiVersion: ingressnodefirewall.openshift.io/v1alpha1, kind: IngressNodeFirewall, name: ssh}]"))
		waitField(t, kube, nodeState, stateOf("stale"), "{.kind}", absent)
		expectField(t, kube, nodeState, stateOf("ownerless"), "{.kind}", nodeState)
	})

	s.run("nothing is written while the daemon reads another namespace", func(t *testing.T) {
		namespace := kube.Namespace(t)
		kube.Apply(t, "{apiVersion: ingressnodefirewall.openshift.io/v1alpha1, kind: IngressNodeFirewallConfig, metadata: {name: config, namespace: "+namespace+"}}")
		p.WaitFor(`SELECT count(*) FROM audit.events WHERE name = 'config'`, nil, "1")
		kube.Patch(t, "node", "spare", `{metadata: {labels: {web: open}}}`)
		p.WaitFor(`SELECT sync, sync_detail LIKE '%--firewall-namespace%' FROM audit.current_status WHERE name = 'spare'`, nil, "failed true")
		expectField(t, kube, nodeState, stateOf("spare"), ports, absent)
		kube.Delete(t, "IngressNodeFirewallConfig", namespace+"/config")
		waitField(t, kube, nodeState, stateOf("spare"), ports, "443")
	})

	s.run("in shadow mode an edit is left alone, and shows as drift", func(t *testing.T) {
		p.Settle()
		p.Writer.Stop()
		writes := p.Rows(`SELECT count(*) FROM audit.writes`)
		p.Writer.Args = p.Writer.Args[:len(p.Writer.Args)-1]
		p.Writer.Start()
		edit := func(port int) {
			kube.Patch(t, nodeState, stateOf("b"), `{spec: {interfaceIngressRules: {eth0: `+ingressYAML(10, port, "Allow")+`}}}`)
		}
		const drift = `SELECT name, jsonb_path_query_first(live, '$.**.ports')::text FROM audit.drift WHERE valid_to IS NULL ORDER BY name`
		edit(23)
		kube.Delete(t, nodeState, stateOf("late"))
		p.WaitFor(drift, nil, "b 23", "late <nil>")
		p.Expect(`SELECT name FROM audit.current_status WHERE sync = 'drifted' ORDER BY name`, nil, "b", "late")
		edit(24)
		p.WaitFor(drift, nil, "b 24", "late <nil>")
		p.Expect(`SELECT count(*), count(DISTINCT since) FROM audit.drift WHERE name = 'b'`, nil, "2 1")
		edit(2222)
		p.WaitFor(drift, nil, "late <nil>")
		expectField(t, kube, nodeState, stateOf("late"), ports, absent)
		p.Expect(`SELECT count(*) FROM audit.writes`, nil, writes...)
	})
}
