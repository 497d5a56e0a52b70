package bench

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

const (
	pools     = 20
	dnsSpace  = "dns"
	rootSpace = "policies"
)

type object = unstructured.Unstructured

func parse(format string, args ...any) *object {
	o := &object{}
	if err := kjson.Unmarshal(fmt.Appendf(nil, format, args...), &o.Object); err != nil {
		panic(err)
	}
	return o
}

func list(count int, item func(i int) string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, ",")
}

func namespace(name string) *object {
	return parse(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": %q}}`, name)
}

func nodeName(i int) string { return fmt.Sprintf("node-%04d", i) }

func nodeConditions(heartbeat time.Time) string {
	types := []string{"MemoryPressure", "DiskPressure", "PIDPressure", "Ready"}
	return list(len(types), func(i int) string {
		return fmt.Sprintf(`{"type": %q, "status": %q, "reason": "Kubelet", "message": "the kubelet reports as usual",
			"lastHeartbeatTime": %q, "lastTransitionTime": "2026-01-05T03:12:00Z"}`,
			types[i], map[bool]string{true: "True", false: "False"}[types[i] == "Ready"], heartbeat.UTC().Format(time.RFC3339))
	})
}

// node has the labels, conditions and images of one in a cloud: about 7 KB.
func node(i int) *object {
	images := list(25, func(n int) string {
		return fmt.Sprintf(`{"names": ["registry.example/team/service-%d@sha256:%064d", "registry.example/team/service-%[1]d:v1.%[1]d"], "sizeBytes": 123456789}`, n, n)
	})
	return parse(`{"apiVersion": "v1", "kind": "Node", "metadata": {"name": %[1]q,
		"annotations": {"volumes.kubernetes.io/controller-managed-attach-detach": "true", "node.alpha.kubernetes.io/ttl": "0"},
		"labels": {"pool": "pool-%d", "kubernetes.io/hostname": %[1]q, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64",
			"beta.kubernetes.io/os": "linux", "beta.kubernetes.io/arch": "amd64", "node.kubernetes.io/instance-type": "m6i.2xlarge",
			"topology.kubernetes.io/region": "eu-west-1", "topology.kubernetes.io/zone": "eu-west-1a", "node-role.kubernetes.io/worker": ""}},
		"spec": {"providerID": "cloud:///eu-west-1a/%[1]s"},
		"status": {"capacity": {"cpu": "8", "memory": "32Gi", "pods": "110"}, "conditions": [%[3]s], "images": [%s],
			"addresses": [{"type": "Hostname", "address": %[1]q}]}}`, nodeName(i), i%pools, nodeConditions(time.Unix(0, 0)), images)
}

func firewallIngress(firstPort int) string {
	return `[{"sourceCIDRs": ["10.0.0.0/8", "192.0.2.0/24"], "rules": [` + list(5, func(n int) string {
		return fmt.Sprintf(`{"order": %d, "action": "Allow", "protocolConfig": {"protocol": "TCP", "tcp": {"ports": %d}}}`, n+1, firstPort+n)
	}) + `]}]`
}

func firewall(pool int) *object {
	return parse(`{"apiVersion": "ingressnodefirewall.openshift.io/v1alpha1", "kind": "IngressNodeFirewall", "metadata": {"name": "pool-%d"},
		"spec": {"nodeSelector": {"matchLabels": {"pool": "pool-%[1]d"}}, "interfaces": ["eth0"], "ingress": %s}}`, pool, firewallIngress(8000+10*pool))
}

func gateway(i int) *object {
	return parse(`{"apiVersion": "gateway.networking.k8s.io/v1", "kind": "Gateway", "metadata": {"name": "site-%d", "namespace": %q},
		"spec": {"gatewayClassName": "edge", "listeners": [{"name": "www", "hostname": "site-%[1]d.example.com", "port": 80, "protocol": "HTTP"}]},
		"status": {"addresses": [{"type": "IPAddress", "value": "192.0.2.10"}],
			"listeners": [{"name": "www", "attachedRoutes": 1, "supportedKinds": [], "conditions": []}]}}`, i, dnsSpace)
}

func dnsPolicy(i int) *object {
	return parse(`{"apiVersion": "kuadrant.io/v1", "kind": "DNSPolicy", "metadata": {"name": "site-%d", "namespace": %q},
		"spec": {"providerRefs": [{"name": "provider"}], "targetRef": {"group": "gateway.networking.k8s.io", "kind": "Gateway", "name": "site-%[1]d"}}}`, i, dnsSpace)
}

// readiness has a time of its own for each turn, as a real record's would.
func readiness(ready bool, turn int) string {
	status, reason, message := "True", "ProviderSuccess", "Provider ensured the dns record"
	if !ready {
		status, reason, message = "False", "ProviderError", "The DNS provider failed to ensure the record: rate exceeded"
	}
	return fmt.Sprintf(`{"conditions": [{"type": "Ready", "status": %q, "reason": %q, "message": %q, "lastTransitionTime": %q}]}`,
		status, reason, message, time.Unix(1_767_582_720+int64(turn), 0).UTC().Format(time.RFC3339))
}

func dnsRecord(policy *object, n int) *object {
	return parse(`{"apiVersion": "kuadrant.io/v1alpha1", "kind": "DNSRecord", "metadata": {"name": "%s-%d", "namespace": %q,
		"ownerReferences": [{"apiVersion": "kuadrant.io/v1", "kind": "DNSPolicy", "name": %[1]q, "uid": %[4]q, "controller": true}]},
		"spec": {"rootHost": "r%[2]d.%[1]s.example.com", "providerRef": {"name": "provider"}}, "status": %[5]s}`,
		policy.GetName(), n, dnsSpace, policy.GetUID(), readiness(true, 0))
}

func clusterName(i int) string { return fmt.Sprintf("cluster-%04d", i) }

const policyFormat = `{"apiVersion": "policy.open-cluster-management.io/v1", "kind": "Policy", "metadata": {%s},
	"spec": {"disabled": false, "policy-templates": []}%s}`

func replica(i int) *object {
	return parse(policyFormat, fmt.Sprintf(`"name": "policies.audit", "namespace": %q,
		"labels": {"policy.open-cluster-management.io/root-policy": "policies.audit"}`, clusterName(i)), `, "status": {"compliant": "Compliant"}`)
}

// placed returns a root policy, and what places it on that many clusters.
func placed(clusters int) []*object {
	objects := []*object{
		namespace(rootSpace),
		parse(policyFormat, `"name": "audit", "namespace": "policies"`, ""),
		parse(`{"apiVersion": "cluster.open-cluster-management.io/v1beta1", "kind": "Placement", "metadata": {"name": "all", "namespace": "policies"}, "spec": {}}`),
		parse(`{"apiVersion": "policy.open-cluster-management.io/v1", "kind": "PlacementBinding", "metadata": {"name": "bind", "namespace": "policies"},
			"placementRef": {"apiGroup": "cluster.open-cluster-management.io", "kind": "Placement", "name": "all"},
			"subjects": [{"apiGroup": "policy.open-cluster-management.io", "kind": "Policy", "name": "audit"}]}`),
	}
	for first := 0; first < clusters; first += 100 {
		objects = append(objects, parse(`{"apiVersion": "cluster.open-cluster-management.io/v1beta1", "kind": "PlacementDecision",
			"metadata": {"name": "all-%d", "namespace": "policies", "labels": {"cluster.open-cluster-management.io/placement": "all"}},
			"status": {"decisions": [%s]}}`, first, list(min(100, clusters-first), func(i int) string {
			return fmt.Sprintf(`{"clusterName": %q, "reason": ""}`, clusterName(first+i))
		})))
	}
	return objects
}
