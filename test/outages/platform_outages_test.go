package outages_test

import (
	"fmt"
	"time"
)

// platformPools are those of node-1, node-2 and so on.
var platformPools = []string{"general", "general", "edge", "relabelled", "evacuated"}

// webAlone is a served app that calls nothing.
var webAlone = []string{alone("web").served()}

func editWeb(fields string) []step { return []step{patchPod("deployment/web", fields)} }

func editWebContainer(fields string) []step { return []step{patchContainer("deployment/web", fields)} }

func job(name, spec, command string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s, namespace: NAMESPACE}, spec: {%s}}`,
		name, jobSpec(spec, command))
}

func jobSpec(spec, command string) string {
	return fmt.Sprintf(`template: {spec: {nodeSelector: {pool: general}, restartPolicy: Never,
		containers: [{name: main, image: "registry.example/apps/job:1.0", command: %s}]}}, %s`, command, spec)
}

// settle lets a cache in the control plane learn of the step before.
var settle = step{pause: 10 * time.Second}

const teamPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: require-team}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
  validations: [{expression: "'team' in object.metadata.labels", message: every Pod needs the label team}]`

const teamPolicyBinding = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: require-team}
spec:
  policyName: require-team
  validationActions: [Deny]
  matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAMESPACE}}}`

const sandboxed = `{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: sandboxed}, handler: runsc}`

const autoscaler = `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web, namespace: NAMESPACE}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 3}`

const singleWriterVolume = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: NAMESPACE}
spec: {storageClassName: NAMESPACE, capacity: {storage: 1Gi}, accessModes: [ReadWriteOncePod], hostPath: {path: /run/NAMESPACE}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, namespace: NAMESPACE}
spec: {storageClassName: NAMESPACE, accessModes: [ReadWriteOncePod], resources: {requests: {storage: 1Gi}}}`

var webWithClaim = app{
	name: "web", container: "volumeMounts: [{name: data, mountPath: /data}]",
	pod: "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]",
}

// platformOutages are about what Kubernetes itself does: admission, scheduling, volumes, the kubelet and Services.
// They were written down, with their answers, before they first ran.
// Do not fit an answer to what statusfold says: list a miss in the file of known misses.
var platformOutages = []outage{{
	name:    "quota-wants-limits",
	running: webAlone,
	steps:   []step{apply(object("ResourceQuota", "memory", "spec: {hard: {limits.memory: 4Gi}}")), settle, deletePods("web")},
	ask:     "service/web",
	root:    "ResourceQuota/memory",
	facts:   []string{"limits.memory"},
	edit:    "ResourceQuota/memory",
}, {
	name:    "limit-range-too-tight",
	running: []string{app{name: "web", container: "resources: {requests: {memory: 16Mi}, limits: {memory: 512Mi}}"}.served()},
	steps: []step{
		apply(object("LimitRange", "caps", "spec: {limits: [{type: Container, max: {memory: 256Mi}}]}")), settle, deletePods("web"),
	},
	ask:   "service/web",
	root:  "LimitRange/caps",
	facts: []string{"256Mi", "512Mi"},
	edit:  "LimitRange/caps",
}, {
	name:    "admission-policy-bound",
	running: []string{alone("web").served(), teamPolicy},
	steps:   []step{apply(teamPolicyBinding), settle, deletePods("web")},
	ask:     "service/web",
	root:    "ValidatingAdmissionPolicy(Binding)?/require-team",
	facts:   []string{"label team"},
	edit:    "ValidatingAdmissionPolicyBinding/require-team",
}, {
	name:    "webhook-loses-its-authority",
	running: []string{webhook, alone("web").served()},
	steps: []step{
		editJSON("validatingwebhookconfiguration/pod-policy", `{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}`),
		settle, deletePods("web"),
	},
	ask:   "service/web",
	root:  "ValidatingWebhookConfiguration/pod-policy",
	facts: []string{"unknown authority"},
	edit:  "ValidatingWebhookConfiguration/pod-policy .*(caBundle|webhooks)",
}, {
	name:    "quota-refuses-claim",
	running: []string{db.withVolume("10Gi").served(), object("ResourceQuota", "disk", "spec: {hard: {requests.storage: 15Gi}}")},
	steps:   []step{kubectl("scale", "statefulset/db", "--replicas=2")},
	ask:     "statefulset/db",
	root:    "ResourceQuota/disk",
	facts:   []string{"requests.storage", "15Gi"},
	edit:    "StatefulSet/db .*replicas",
}, {
	name:    "runtime-class-missing",
	running: webAlone,
	steps:   editWeb("runtimeClassName: kata"),
	ask:     "deployment/web",
	root:    "RuntimeClass/kata",
	facts:   []string{absent},
	edit:    "Deployment/web .*runtimeClassName",
}, {
	name:    "runtime-not-installed",
	running: []string{alone("web").served(), sandboxed},
	steps:   editWeb("runtimeClassName: sandboxed"),
	ask:     "deployment/web",
	root:    "Pod/web-|RuntimeClass/sandboxed",
	facts:   []string{"runsc"},
	edit:    "Deployment/web .*runtimeClassName",
}, {
	name:    "host-port-held-by-old-pod",
	running: []string{alone("web").onPool("edge").served()},
	steps: []step{
		patchContainer("deployment/web", "ports: [{containerPort: 8080, hostPort: 8443}]"), awaitRollout("deployment/web"),
		settle, setImage("deployment/web", "registry.example/apps/web:1.1"),
	},
	ask:   "deployment/web",
	root:  "Pod/web-",
	facts: []string{"8443", `web-\w+-\w+`},
	edit:  "Deployment/web",
}, {
	name: "anti-affinity-blocks-rollout",
	running: []string{app{name: "web", spec: "replicas: 2", pod: `affinity: {podAntiAffinity: {
		requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}`,
	}.served()},
	steps: []step{setImage("deployment/web", "registry.example/apps/web:1.1")},
	ask:   "deployment/web",
	root:  "Pod/web-",
	facts: []string{"anti-affinity", "app=web|maxUnavailable"},
	edit:  "Deployment/web",
}, {
	name:    "spread-over-absent-zones",
	running: webAlone,
	steps: editWeb(`topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone,
		whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]`),
	ask:   "deployment/web",
	root:  "Pod/web-",
	facts: []string{"topology.kubernetes.io/zone"},
	edit:  "Deployment/web .*topologySpreadConstraints",
}, {
	name: "affinity-to-stopped-cache",
	running: []string{alone("cache").served(), app{name: "web", pod: `affinity: {podAffinity: {
		requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: cache}}}]}}`,
	}.served()},
	steps: []step{kubectl("scale", "deployment/cache", "--replicas=0"), kubectl("delete", "pods", "-l", "app=cache"), settle, deletePods("web")},
	ask:   "service/web",
	root:  "Deployment/cache",
	facts: []string{"scaled to (zero|0)"},
	edit:  "Deployment/cache .*replicas",
}, {
	name:    "node-loses-its-label",
	running: []string{alone("web").onPool("relabelled").served()},
	steps:   []step{kubectl("label", "node", "node-4", "pool=retired", "--overwrite"), settle, deletePods("web")},
	ask:     "service/web",
	root:    "Node/node-4|Pod/web-",
	facts:   []string{"pool=relabelled"},
	edit:    "Node/node-4 .*pool",
}, {
	name:    "taint-evicts",
	running: []string{db.onPool("evacuated").served(), api.served()},
	steps:   []step{kubectl("taint", "node", "node-5", "maintenance=true:NoExecute")},
	ask:     "service/api",
	root:    "Node/node-5",
	facts:   []string{"maintenance"},
	edit:    "Node/node-5 .*taints",
}, {
	name:    "no-node-has-a-gpu",
	running: webAlone,
	steps:   editWebContainer("resources: {limits: {nvidia.com/gpu: 1}}"),
	ask:     "deployment/web",
	root:    "Pod/web-",
	facts:   []string{"nvidia.com/gpu"},
	edit:    "Deployment/web .*resources",
}, {
	name:    "scheduler-misnamed",
	running: webAlone,
	steps:   editWeb("schedulerName: volcano"),
	ask:     "deployment/web",
	root:    "Pod/web-|Scheduler/volcano",
	facts:   []string{"volcano"},
	edit:    "Deployment/web .*schedulerName",
}, {
	name:    "pinned-to-absent-node",
	running: []string{app{name: "web", spec: recreate}.served()},
	steps:   editWeb("nodeName: node-9"),
	ask:     "service/web",
	root:    "Node/node-9",
	facts:   []string{absent},
	edit:    "Deployment/web .*nodeName",
	flaps:   true,
}, {
	name:    "moved-away-from-its-disk",
	running: []string{db.onPool("edge").withVolume("10Gi").served(), api.served()},
	steps:   []step{patchPod("statefulset/db", "nodeSelector: {pool: general}")},
	ask:     "service/api",
	root:    "Pod/db-0",
	facts:   []string{"node-3", "pool=general"},
	edit:    "StatefulSet/db .*nodeSelector",
}, {
	name:    "claim-deleted-while-in-use",
	running: []string{object("PersistentVolumeClaim", "data", "spec: "+claimSpec("1Gi")), webWithClaim.served()},
	steps:   []step{kubectl("delete", "pvc/data", "--wait=false"), {pause: time.Minute}, deletePods("web")},
	ask:     "service/web",
	root:    "PersistentVolumeClaim/data",
	facts:   []string{absent},
	edit:    "PersistentVolumeClaim/data",
}, {
	name:    "claim-has-one-writer",
	running: []string{singleWriterVolume, webWithClaim.served()},
	steps:   []step{setImage("deployment/web", "registry.example/apps/web:1.1")},
	ask:     "deployment/web",
	root:    "Pod/web-|PersistentVolumeClaim/data",
	facts:   []string{"ReadWriteOncePod", `\bdata\b`, `web-\w+-\w+`},
	edit:    "Deployment/web",
}, {
	name:    "host-path-absent",
	running: webAlone,
	steps: editWeb(`volumes: [{name: certs, hostPath: {path: /run/company/certs, type: Directory}}],
		containers: [{name: main, volumeMounts: [{name: certs, mountPath: /certs}]}]`),
	ask:   "deployment/web",
	root:  "Pod/web-",
	facts: []string{"/run/company/certs"},
	edit:  "Deployment/web .*volume",
}, {
	name: "mounted-key-renamed",
	running: []string{object("ConfigMap", "site", "data: {site.conf: listen}"), app{
		name: "web", container: "volumeMounts: [{name: site, mountPath: /etc/site}]",
		pod: "volumes: [{name: site, configMap: {name: site, items: [{key: site.conf, path: site.conf}]}}]",
	}.served()},
	steps: []step{patch("configmap/site", "data: {site.conf: null, default.conf: listen}"), settle, deletePods("web")},
	ask:   "service/web",
	root:  "ConfigMap/site",
	facts: []string{"site.conf"},
	edit:  "ConfigMap/site",
}, {
	name:    "secret-key-mistyped",
	running: []string{object("Secret", "mail", "stringData: {username: shop}"), alone("web").served()},
	steps:   editWebContainer("env: [{name: MAIL_USER, valueFrom: {secretKeyRef: {name: mail, key: user-name}}}]"),
	ask:     "deployment/web",
	root:    "Secret/mail",
	facts:   []string{"user-name"},
	edit:    "Deployment/web .*env",
}, {
	name:    "mount-hides-the-program",
	running: []string{theme, alone("web").served()},
	steps: editWeb(`volumes: [{name: theme, configMap: {name: theme}}],
		containers: [{name: main, volumeMounts: [{name: theme, mountPath: /app}]}]`),
	ask:   "deployment/web",
	root:  "Pod/web-",
	facts: []string{"/app/server", "theme"},
	edit:  "Deployment/web .*volume",
}, {
	name:    "image-tag-left-empty",
	running: webAlone,
	steps:   []step{setImage("deployment/web", "registry.example/apps/web:")},
	ask:     "deployment/web",
	root:    "Pod/web-",
	facts:   []string{"apps/web:", "invalid"},
	edit:    "Deployment/web .*image",
}, {
	name:    "image-never-pulled",
	running: webAlone,
	steps:   editWebContainer("image: registry.example/apps/local:1.7, imagePullPolicy: Never"),
	ask:     "deployment/web",
	root:    "Pod/web-",
	facts:   []string{"local:1.7", "Never"},
	edit:    "Deployment/web .*image",
}, {
	name:    "memory-in-thousandths",
	running: webAlone,
	steps:   editWebContainer("resources: {limits: {memory: 512m}}"),
	ask:     "deployment/web",
	root:    "Pod/web-",
	facts:   []string{`512m\b`},
	edit:    "Deployment/web .*resources",
}, {
	name:    "start-hook-fails",
	running: webAlone,
	steps:   editWebContainer("lifecycle: {postStart: {exec: {command: [cp, /etc/motd.new, /etc/motd]}}}"),
	ask:     "deployment/web",
	root:    "Pod/web-",
	facts:   []string{"PostStart"},
	edit:    "Deployment/web .*lifecycle",
}, {
	name:    "program-just-ends",
	running: webAlone,
	steps:   editWebContainer(`command: [httpd, -p, "8080"]`),
	ask:     "deployment/web",
	root:    "Pod/web-",
	facts:   []string{`exits with 0|exit code 0`},
	edit:    "Deployment/web .*command",
}, {
	name:    "seccomp-profile-absent",
	running: webAlone,
	steps:   editWebContainer("securityContext: {seccompProfile: {type: Localhost, localhostProfile: strict.json}}"),
	ask:     "deployment/web",
	root:    "Pod/web-",
	facts:   []string{"strict.json"},
	edit:    "Deployment/web .*securityContext",
}, {
	name:    "sysctl-not-allowed",
	running: []string{app{name: "agent", kind: "DaemonSet"}.workload()},
	steps:   []step{patchPod("daemonset/agent", `securityContext: {sysctls: [{name: net.core.somaxconn, value: "4096"}]}`)},
	ask:     "daemonset/agent",
	root:    "Pod/agent-|DaemonSet/agent",
	facts:   []string{"net.core.somaxconn"},
	edit:    "DaemonSet/agent .*securityContext",
	flaps:   true,
}, {
	name:    "readiness-gate-never-set",
	running: webAlone,
	steps:   editWeb("readinessGates: [{conditionType: balancer.example/registered}]"),
	ask:     "deployment/web",
	root:    "Pod/web-",
	facts:   []string{"balancer.example/registered"},
	edit:    "Deployment/web .*readinessGates",
}, {
	name:    "probe-needs-curl",
	running: webAlone,
	steps:   editWebContainer(`readinessProbe: {httpGet: null, exec: {command: [curl, -f, "localhost:8080"]}}`),
	ask:     "deployment/web",
	root:    "Pod/web-",
	facts:   []string{"curl", "not found"},
	edit:    "Deployment/web .*readinessProbe",
}, {
	name:    "probe-speaks-tls",
	running: webAlone,
	steps:   editWebContainer("readinessProbe: {httpGet: {scheme: HTTPS}}"),
	ask:     "deployment/web",
	root:    "Pod/web-",
	facts:   []string{"HTTPS"},
	edit:    "Deployment/web .*readinessProbe",
}, {
	name:    "startup-probe-too-short",
	running: []string{app{name: "web", env: `{name: START_SECONDS, value: "25"}`}.served()},
	steps:   editWebContainer("startupProbe: {tcpSocket: {port: 8080}, periodSeconds: 3}"),
	ask:     "deployment/web",
	root:    "Pod/web-",
	facts:   []string{"startup probe"},
	edit:    "Deployment/web .*startupProbe",
	flaps:   true,
}, {
	name:    "sidecar-never-starts",
	running: webAlone,
	steps: editWeb(`initContainers: [{name: tunnel, image: "registry.example/apps/tunnel:1.0", restartPolicy: Always,
		startupProbe: {tcpSocket: {port: 9090}, failureThreshold: 600}}]`),
	ask:   "deployment/web",
	root:  "Pod/web-",
	facts: []string{"tunnel", "9090"},
	edit:  "Deployment/web .*initContainers",
}, {
	name:    "service-name-sets-a-variable",
	running: []string{app{name: "web", program: "queue"}.served()},
	steps:   []step{apply(alone("queue").served()), settle, deletePods("web")},
	ask:     "service/web",
	root:    "Pod/web-",
	facts:   []string{"ValueError"},
	edit:    "Service/queue",
}, {
	name:    "undo-leaves-the-bad-pod",
	running: []string{db.served(), api.served()},
	steps: []step{
		setImage("statefulset/db", "registry.example/apps/db:18.1"), {pause: time.Minute}, undo("statefulset/db"),
	},
	ask:   "service/api",
	root:  "Pod/db-0",
	facts: []string{"db:18.1", "delete"},
	edit:  "StatefulSet/db .*image",
}, {
	name: "old-pod-takes-an-hour",
	running: []string{app{
		name: "web", spec: recreate, env: `{name: SHUTDOWN_SECONDS, value: "3600"}`, pod: "terminationGracePeriodSeconds: 3600",
	}.served()},
	steps: []step{restart("deployment/web")},
	ask:   "service/web",
	root:  workloadOf("web"),
	facts: []string{"shutting down|terminating|being deleted", "3600|1h"},
	edit:  "Deployment/web",
}, {
	name:    "traffic-kept-on-the-node",
	running: []string{web.served(), alone("api").onPool("edge").served()},
	steps:   []step{patch("service/api", "spec: {internalTrafficPolicy: Local}")},
	ask:     "service/web",
	root:    "Service/api",
	facts:   []string{"internalTrafficPolicy"},
	edit:    "Service/api .*internalTrafficPolicy",
}, {
	name:    "service-port-moved",
	running: []string{web.served(), alone("api").served()},
	steps:   []step{kubectl("patch", "service/api", "--type=merge", "--patch", "spec: {ports: [{port: 8080, targetPort: http}]}")},
	ask:     "service/web",
	root:    "Service/api",
	facts:   []string{`\b80\b`, "8080"},
	edit:    "Service/api .*ports",
}, {
	name:    "alias-hides-the-service",
	running: []string{web.served(), alone("api").served()},
	steps:   editWeb("hostAliases: [{ip: 172.30.0.1, hostnames: [api]}]"),
	ask:     "deployment/web",
	root:    "Pod/web-",
	facts:   []string{"hostAliases"},
	edit:    "Deployment/web .*hostAliases",
}, {
	name: "member-address-needs-headless",
	running: []string{
		app{name: "db", kind: "StatefulSet", port: 5432, spec: "serviceName: db", service: "clusterIP: None"}.served(),
		app{name: "api", env: `{name: DATABASE_URL, value: "postgres://db-0.db:5432/shop"}`}.served(),
	},
	steps: []step{kubectl("delete", "service/db")},
	ask:   "service/api",
	root:  "Service/db",
	facts: []string{absent},
	edit:  "Service/db",
}, {
	name:    "ingress-names-old-port",
	running: []string{ingress, alone("web").served()},
	steps:   []step{kubectl("patch", "service/web", "--type=merge", "--patch", "spec: {ports: [{port: 8080, targetPort: http}]}")},
	ask:     "ingress/web",
	root:    "Service/web|Ingress/web",
	facts:   []string{`\b80\b`},
	edit:    "Service/web .*ports",
}, {
	name:    "autoscaler-has-no-metrics",
	running: webAlone,
	steps:   []step{apply(autoscaler)},
	ask:     "hpa/web",
	root:    "APIService/v1beta1.metrics.k8s.io",
	facts:   []string{absent},
}, {
	name:   "job-runs-out-of-time",
	steps:  []step{apply(job("export", "activeDeadlineSeconds: 30", `[sleep, "3600"]`))},
	ask:    "job/export",
	root:   "Job/export",
	facts:  []string{"deadline", `\b30`},
	edit:   "Job/export",
	ending: "finished",
}, {
	name:  "cronjob-waits-for-hung-run",
	steps: []step{apply(cronJob("sync", "concurrencyPolicy: Forbid", jobSpec("", `[sleep, "3600"]`)))},
	ask:   "cronjob/sync",
	root:  "CronJob/sync|Job/sync-",
	facts: []string{"Forbid|still running"},
}, {
	name:    "blue-to-green",
	running: []string{web.served(), alone("api").served()},
	steps: []step{
		apply(alone("green").workload()), awaitRollout("deployment/green"), patch("service/api", "spec: {selector: {app: green}}"),
		kubectl("scale", "deployment/api", "--replicas=0"),
	},
	ask: "service/web",
}, {
	name:    "debug-container-exits",
	running: []string{db.served()},
	steps:   []step{kubectl("debug", "db-0", "--image=registry.example/apps/tools:1.0", "--profile=general", "--", "false")},
	ask:     "service/db",
}, {
	name:    "recreated-in-good-time",
	running: []string{app{name: "web", spec: recreate, env: `{name: START_SECONDS, value: "15"}`}.served()},
	steps:   []step{setImage("deployment/web", "registry.example/apps/web:1.1")},
	ask:     "service/web",
}, {
	name:    "database-shrinks",
	running: []string{app{name: "db", kind: "StatefulSet", port: 5432, spec: "serviceName: db, replicas: 2"}.withVolume("1Gi").served()},
	steps:   []step{kubectl("scale", "statefulset/db", "--replicas=1")},
	ask:     "service/db",
}}
