package health_test

import (
	"strings"
	"testing"
)

func TestAMessageSaysWhich(t *testing.T) {
	refused := func(said string) string {
		return "phase: Pending, conditions: [" + condition("PodScheduled", "False", "Unschedulable", said) + "]"
	}
	pending := func(spec, said string) string {
		return manifest("Pod/p", "spec: {"+spec+"}, status: {"+refused(said)+"}")
	}
	roomy := func(name, spec string) string {
		return manifest("Node/"+name, "spec: {"+spec+"}, status: {allocatable: {cpu: 4, pods: 110}, conditions: ["+nodeReady+"]}")
	}
	requesting := func(cpu string) string {
		return "containers: [{name: main, resources: {requests: {cpu: " + cpu + "}}}]"
	}
	probed := func(container, status string) string {
		return manifest("Pod/p", "spec: {nodeName: a, containers: [{name: main, "+container+"}]}, status: {"+status+"}")
	}
	claim := manifest("PersistentVolumeClaim/c", "spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}")
	cannotCreate := func(message string) string {
		return manifest("ReplicaSet/r", "status: {conditions: ["+condition("ReplicaFailure", "True", "FailedCreate", message)+"]}")
	}
	webhook := manifest("ValidatingWebhookConfiguration/v", "webhooks: [{name: a.example, clientConfig: {service: {namespace: shop, name: hook}}}]")
	rollout := all(deployment("web", 1, 1), manifest("ReplicaSet/next"+ownedBy("Deployment/web"), counts("web", 1, 0)))
	const mounting = "volumes: [{name: data, persistentVolumeClaim: {claimName: c}}]"
	budget := manifest("PodDisruptionBudget/b", "spec: {selector: {matchLabels: {app: web}}}, status: {expectedPods: 1, currentHealthy: 1, desiredHealthy: 1}")

	for _, c := range []struct {
		chain, says string
		manifests   []string
	}{
		{"Pod/p", "asks for disk=ssd, and the Nodes have disk=hdd",
			all(roomy("a, labels: {disk: hdd}", ""), pending("nodeSelector: {disk: ssd}", "didn't match"))},
		{"Pod/p", "node affinity asks for gpu Exists, and no Node has that label", all(roomy("a", ""), pending(`affinity: {nodeAffinity: {
			requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: gpu, operator: Exists}]}]}}}`, "didn't match"))},
		{"Pod/p", "requests 2 of cpu, the most that a Node has free is 1500m, and the largest has 4", all(roomy("a", ""),
			manifest("Pod/q", "spec: {nodeName: a, "+requesting("2500m")+"}, status: {"+ready+"}"), pending(requesting("2"), "1 Insufficient cpu"))},
		{"Pod/p > Node/b", "would fit on Node b, but it has the taint team=x:NoSchedule", all(
			roomy("a", "taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]"),
			roomy("b", "taints: [{key: team, value: x, effect: NoSchedule}]"), pending("", "untolerated taint"))},
		{"Pod/p", "requests 9 of cpu", all(roomy("a", "unschedulable: true"), pending(requesting("9"), "were unschedulable"))},
		{"Pod/p", "allows no Pod with app=web in the same zone", all(roomy("a", ""), pending(`affinity: {podAntiAffinity: {
			requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {matchLabels: {app: web}}}]}}`, "didn't match pod anti-affinity rules"))},
		{"Pod/p", "kept away by the anti-affinity of Pod q", all(roomy("a", ""), podWith("q", `affinity: {podAntiAffinity: {
			requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {}}]}}`, ready),
			pending("", "didn't satisfy existing pods anti-affinity rules"))},
		{"Pod/p", "host port 443 is taken by a Pod of another namespace", all(roomy("a", ""),
			strings.Replace(probed("ports: [{hostPort: 443}]", ready), `"shop"`, "ingress", 1),
			pending("containers: [{ports: [{hostPort: 80}, {hostPort: 443}]}]", "didn't have free ports"))},
		{"Pod/p", "spread over rack allows a skew of 2", all(roomy("a, labels: {rack: one}", ""), pending(`topologySpreadConstraints: [
			{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}, {topologyKey: rack, maxSkew: 2}]`, "topology spread constraints"))},
		{"Pod/web-2", "would fit in the place of Pod web-1, which the rollout's maxUnavailable keeps", all(roomy("a", ""), rollout,
			manifest("Pod/web-1"+ownedBy("ReplicaSet/web"), "spec: {nodeName: a, "+requesting("3")+"}, status: {"+ready+"}"),
			manifest("Pod/web-2"+ownedBy("ReplicaSet/next"), "spec: {"+requesting("3")+"}, status: {"+refused("1 Insufficient cpu")+"}"))},
		{"Pod/web-2", "claim c is ReadWriteOnce, and is held by Pod web-1, which the rollout's", all(rollout,
			manifest("PersistentVolumeClaim/c", "spec: {accessModes: [ReadWriteOnce]}, status: {phase: Bound}"),
			strings.Replace(podWith("web-1"+ownedBy("ReplicaSet/web"), mounting, ready), "nodeName: a", "nodeName: b", 1),
			podWith("web-2"+ownedBy("ReplicaSet/next"), mounting, creating), warning("Pod/web-2", "FailedAttachVolume", "Multi-Attach error"))},
		{"Pod/p", "limit of container main is 128, which is 128 bytes", all(probed("resources: {limits: {memory: 128}}", creating))},
		{"Pod/p", "no scheduler has looked at it. It asks for batch", all(manifest("Pod/p", "spec: {schedulerName: batch}, status: {phase: Pending}"))},

		{"Pod/p", "goes to port 8081, but the container declares 8080 (http)", all(
			probed("ports: [{name: http, containerPort: 8080}], readinessProbe: {tcpSocket: {port: 8081}}", unready),
			warning("Pod/p", "Unhealthy", "Readiness probe failed: connection refused"))},
		{"Pod/p", "memory limit is 64Mi", all(probed("resources: {limits: {memory: 64Mi}}", backingOff))},
		{"Pod/p (not degraded)", "session has ended", all(probed("stdin: true, tty: true", strings.Replace(exited, "exitCode: 1", "exitCode: 130", 1)))},

		{"PersistentVolumeClaim/c", "The nearest volume, v, offers ReadWriteOnce where it asks for ReadWriteMany", all(claim,
			manifest("PersistentVolume/small", "spec: {capacity: {storage: 1Mi}, accessModes: [ReadWriteOnce]}, status: {phase: Available}"),
			manifest("PersistentVolume/v", "spec: {capacity: {storage: 2Gi}, accessModes: [ReadWriteOnce]}, status: {phase: Available}"))},
		{"Service/s", "The Pods of Deployment cart have app=cart", all(deployment("cart", 1, 1), service("s", "crat"))},
		{"Service/s (not degraded)", "nothing points at it", all(deployment("cart", 1, 1), service("cart", "cart"), service("s", "carts"))},
		{"PodDisruptionBudget/b", "Pod web-1 cannot be drained from the cordoned Node a", all(roomy("a", "unschedulable: true"), replica("web-1", ready), budget)},

		{"ReplicaSet/r > LimitRange/l", "maximum cpu", all(manifest("LimitRange/l", "spec: {limits: [{type: Container, max: {cpu: 1}}]}"),
			cannotCreate(`pods "r-1" is forbidden: maximum cpu usage per Container is 1, but limit is 2`))},
		{"ReplicaSet/r > ValidatingWebhookConfiguration/v", "no team", all(webhook, cannotCreate(`admission webhook "a.example" denied the request: no team`))},
		{"ReplicaSet/r > ValidatingWebhookConfiguration/v", "x509", all(webhook, serving("hook", ""), cannotCreate(`failed calling webhook "a.example": x509: expired`))},
		{"ReplicaSet/r", "exceeded quota", all(cannotCreate(`pods "r-1" is forbidden: exceeded quota: deleted, requested: pods=1`))},
	} {
		t.Run(c.says, func(t *testing.T) {
			w := newWorld(t)
			w.apply(c.manifests...)
			w.wait(patience)
			subject := strings.Fields(c.chain)[0]
			w.equal(c.chain, w.chain(subject))
			if got := w.state(subject); !strings.Contains(got, c.says) {
				t.Errorf("%q does not say %q", got, c.says)
			}
		})
	}
}
