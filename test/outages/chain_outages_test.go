package outages_test

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// chainPools are those of node-1, node-2 and so on.
var chainPools = []string{"general", "general", "edge", "scrapped", "guarded", "small"}

// chainsAndLifecycles are recorded together.
var chainsAndLifecycles = slices.Concat(chainOutages, lifecycleOutages)

func cronJob(name, spec, jobSpec string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: CronJob, metadata: {name: %s, namespace: NAMESPACE},
		spec: {schedule: "* * * * *", jobTemplate: {spec: {%s}}, %s}}`, name, jobSpec, spec)
}

func editJSON(object, operation string) step {
	return kubectl("patch", object, "--type=json", "--patch", "["+operation+"]")
}

// selfGuard is a webhook for every Pod of its namespace, its own too.
const selfGuard = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: self-guard}
webhooks:
  - name: pods.guard.example
    clientConfig: {service: {namespace: NAMESPACE, name: guard, port: 80}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAMESPACE}}
    admissionReviewVersions: [v1]
    sideEffects: None`

// handMade is a volume of that source, and the claim "data", which asks for it by name.
func handMade(source string) string {
	return `
apiVersion: v1
kind: PersistentVolume
metadata: {name: NAMESPACE}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], ` + source + `}
---
` + claimByName
}

var claimByName = object("PersistentVolumeClaim", "data",
	`spec: {storageClassName: "", volumeName: NAMESPACE, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`)

const addClaim = `volumes: [{name: data, persistentVolumeClaim: {claimName: data}}],
	containers: [{name: main, volumeMounts: [{name: data, mountPath: /data}]}]`

const legacyEndpoints = `
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: api, namespace: NAMESPACE, labels: {kubernetes.io/service-name: api}}
addressType: IPv4
ports: [{port: 5432}]
endpoints: [{addresses: [192.0.2.7]}]`

const strictBudget = `
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web, namespace: NAMESPACE}
spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}`

var billing = app{name: "billing", program: "billing", env: "{name: CURRENCY, value: EUR}"}

// chainOutages have several steps between the edit and the symptom, several faults at once, or no fault.
// They too were written down, with their answers, before they first ran.
var chainOutages = []outage{{
	name:    "webhook-refuses-its-own-pod",
	running: []string{alone("guard").served(), alone("web").served()},
	steps:   []step{apply(selfGuard), settle, deletePods("guard"), {pause: 30 * time.Second}, deletePods("web")},
	ask:     "service/web",
	root:    "ValidatingWebhookConfiguration/self-guard|" + workloadOf("guard"),
	facts:   []string{"its own|itself"},
	edit:    "ValidatingWebhookConfiguration/self-guard",
}, {
	name:    "default-request-too-large",
	running: webAlone,
	steps: []step{
		apply(object("LimitRange", "defaults", "spec: {limits: [{type: Container, defaultRequest: {cpu: 250}}]}")), settle, deletePods("web"),
	},
	ask:   "service/web",
	root:  "Pod/web-|LimitRange/defaults",
	facts: []string{"250"},
	edit:  "LimitRange/defaults",
}, {
	name: "optional-settings-deleted",
	running: []string{object("ConfigMap", "money", "data: {CURRENCY: EUR}"), app{
		name: "billing", program: "billing", container: "envFrom: [{configMapRef: {name: money, optional: true}}]",
	}.served()},
	steps: []step{kubectl("delete", "configmap/money"), settle, deletePods("billing")},
	ask:   "service/billing",
	root:  "Pod/billing-|ConfigMap/money",
	facts: []string{"CURRENCY|money"},
	edit:  "ConfigMap/money",
}, {
	name:    "node-scrapped-with-its-disk",
	running: []string{db.onPool("scrapped").withVolume("1Gi").served(), api.served()},
	steps:   []step{{cutPower: "node-4"}, kubectl("delete", "node", "node-4")},
	ask:     "service/api",
	root:    "Node/node-4",
	facts:   []string{absent},
	edit:    "Node/node-4",
}, {
	name:    "budget-blocks-drain",
	running: []string{alone("web").onPool("guarded").served(), strictBudget},
	steps:   []step{kubectl("cordon", "node-5")},
	ask:     "pdb/web",
	root:    "PodDisruptionBudget/web",
	facts:   []string{"node-5"},
}, {
	name:    "daemons-select-no-node",
	running: []string{app{name: "api", kind: "DaemonSet"}.served(), web.served()},
	steps:   []step{patchPod("daemonset/api", "nodeSelector: {pool: genral}")},
	ask:     "service/web",
	root:    "DaemonSet/api",
	facts:   []string{"genral"},
	edit:    "DaemonSet/api .*nodeSelector",
}, {
	name:    "daemon-too-large",
	running: []string{app{name: "agent", kind: "DaemonSet"}.workload()},
	steps:   []step{patchContainer("daemonset/agent", "resources: {requests: {cpu: 100}}")},
	ask:     "daemonset/agent",
	root:    "Pod/agent-",
	facts:   []string{"requests 100 of cpu"},
	edit:    "DaemonSet/agent .*resources",
}, {
	name:    "volumes-run-out",
	running: []string{db.onPool("small").withVolume("1Gi").served()},
	steps:   []step{kubectl("scale", "statefulset/db", "--replicas=4")},
	ask:     "statefulset/db",
	root:    "PersistentVolumeClaim/data-db-3|Pod/db-3",
	facts:   []string{"volume"},
	edit:    "StatefulSet/db .*replicas",
}, {
	name:    "volume-remembers-old-claim",
	running: []string{handMade("hostPath: {path: /run/NAMESPACE}"), webWithClaim.served()},
	steps: []step{
		kubectl("scale", "deployment/web", "--replicas=0"), kubectl("delete", "pvc/data"), settle,
		apply(claimByName), kubectl("scale", "deployment/web", "--replicas=1"),
	},
	ask:   "service/web",
	root:  "PersistentVolumeClaim/data|PersistentVolume/",
	facts: []string{"Released|claimRef"},
	edit:  "PersistentVolumeClaim/data",
}, {
	name:    "storage-driver-not-installed",
	running: webAlone,
	steps:   append([]step{apply(handMade("csi: {driver: disks.example.com, volumeHandle: one}"))}, editWeb(addClaim)...),
	ask:     "deployment/web",
	root:    "Pod/web-|VolumeAttachment/|CSIDriver/",
	facts:   []string{"disks.example.com"},
	edit:    "Deployment/web .*volume",
}, {
	name:    "scratch-class-missing",
	running: webAlone,
	steps: editWeb(`volumes: [{name: scratch, ephemeral: {volumeClaimTemplate: {spec: {
		storageClassName: nvme, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}]`),
	ask:   "deployment/web",
	root:  "StorageClass/nvme",
	facts: []string{absent},
	edit:  "Deployment/web .*volume",
}, {
	name:    "device-template-missing",
	running: webAlone,
	steps:   editWeb("resourceClaims: [{name: gpu, resourceClaimTemplateName: one-gpu}]"),
	ask:     "deployment/web",
	root:    "ResourceClaimTemplate/one-gpu",
	facts:   []string{absent},
	edit:    "Deployment/web .*resourceClaims",
}, {
	name:    "gate-never-lifted",
	running: []string{app{name: "web", spec: recreate}.served()},
	steps:   editWeb("schedulingGates: [{name: queue.example/admission}]"),
	ask:     "service/web",
	root:    "Pod/web-",
	facts:   []string{"queue.example/admission"},
	edit:    "Deployment/web .*schedulingGates",
}, {
	name:    "host-network-loses-dns",
	running: []string{web.onPool("edge").served(), alone("api").served()},
	steps:   editWeb("hostNetwork: true"),
	ask:     "deployment/web",
	root:    "Pod/web-",
	facts:   []string{"ClusterFirstWithHostNet"},
	edit:    "Deployment/web .*hostNetwork",
}, {
	name:    "two-containers-one-port",
	running: webAlone,
	steps: editWeb(`containers: [{name: metrics, image: "registry.example/apps/metrics:1.0",
		command: [sh, -c, "sleep 3; exec httpd -f -p 8080"]}]`),
	ask:   "deployment/web",
	root:  "Pod/web-",
	facts: []string{"metrics", "already in use"},
	edit:  "Deployment/web .*metrics",
}, {
	name: "liveness-asks-the-database",
	running: []string{db.served(), app{
		name: "api", env: api.env,
		container: "livenessProbe: {httpGet: {path: /cgi-bin/ready, port: 8080}, initialDelaySeconds: 30, timeoutSeconds: 5}",
	}.served()},
	steps: []step{kubectl("scale", "statefulset/db", "--replicas=0")},
	ask:   "service/api",
	root:  "StatefulSet/db",
	facts: []string{"scaled to (zero|0)"},
	edit:  "StatefulSet/db .*replicas",
}, {
	name: "callers-in-a-circle",
	running: []string{
		web.served(),
		app{name: "api", program: "billing", spec: recreate, env: billing.env + `, {name: CALLBACK_URL, value: "http://web:80/done"}`}.served(),
	},
	steps: []step{kubectl("set", "env", "deployment/api", "CURRENCY-")},
	ask:   "service/web",
	root:  "Pod/api-",
	facts: []string{"CURRENCY"},
	edit:  "Deployment/api .*CURRENCY",
}, {
	name: "own-fault-beside-stopped-service",
	running: []string{
		alone("jaeger").served(),
		app{name: "billing", program: "billing", spec: recreate, env: billing.env + `, {name: TRACING_ADDR, value: "jaeger:80"}`}.served(),
	},
	steps: []step{
		kubectl("scale", "deployment/jaeger", "--replicas=0"), {pause: 90 * time.Second},
		kubectl("set", "env", "deployment/billing", "CURRENCY-"),
	},
	ask:   "service/billing",
	root:  "Pod/billing-",
	facts: []string{"CURRENCY"},
	edit:  "Deployment/billing .*CURRENCY",
}, {
	name:    "mend-brings-another-fault",
	running: []string{billing.served()},
	steps: []step{
		setImage("deployment/billing", "registry.example/apps/billing:2.0"), {pause: time.Minute},
		patchContainer("deployment/billing", "image: registry.example/apps/billing:1.1, env: [{name: CURRENCY, value: null}]"),
	},
	ask:   "deployment/billing",
	root:  "Pod/billing-",
	facts: []string{"CURRENCY"},
	edit:  "Deployment/billing .*CURRENCY",
}, {
	name:    "paused-and-then-broken",
	running: []string{theme, webWithTheme.served()},
	steps:   []step{kubectl("rollout", "pause", "deployment/web"), kubectl("delete", "configmap/theme"), settle, deletePods("web")},
	ask:     "service/web",
	root:    "ConfigMap/theme",
	facts:   []string{absent},
	edit:    "ConfigMap/theme",
}, {
	name:    "workload-pruned",
	running: []string{ingress, web.served(), alone("api").served()},
	steps:   []step{kubectl("delete", "deployment/api")},
	ask:     "ingress/web",
	root:    "Deployment/api",
	facts:   []string{absent},
	edit:    "Deployment/api",
}, {
	name: "alias-mistyped",
	running: []string{
		web.served(), alone("backend").served(),
		object("Service", "api", "spec: {type: ExternalName, externalName: backend.NAMESPACE.svc.cluster.local}"),
	},
	steps: []step{patch("service/api", "spec: {externalName: bakend.NAMESPACE.svc.cluster.local}")},
	ask:   "service/web",
	root:  "Service/(api|bakend)",
	facts: []string{"bakend"},
	edit:  "Service/api .*externalName",
}, {
	name:    "hand-made-endpoints-deleted",
	running: []string{object("Service", "api", "spec: {ports: [{port: 5432}]}"), legacyEndpoints},
	steps:   []step{kubectl("delete", "endpointslice/api")},
	ask:     "service/api",
	root:    "Service/api|EndpointSlice/api",
	facts:   []string{"endpoint"},
	edit:    "EndpointSlice/api",
}, {
	name:    "selector-points-at-another-app",
	running: []string{web.served(), alone("api").served(), app{name: "admin", env: `{name: BUSY_SECONDS, value: "60"}`}.alwaysReady()},
	steps:   []step{patch("service/api", "spec: {selector: {app: admin}}")},
	ask:     "service/web",
	root:    "Service/api",
	facts:   []string{"admin"},
	edit:    "Service/api .*selector",
}, {
	name:    "service-turned-to-udp",
	running: []string{web.served(), alone("api").served()},
	steps:   []step{editJSON("service/api", `{"op": "replace", "path": "/spec/ports/0/protocol", "value": "UDP"}`)},
	ask:     "service/web",
	root:    "Service/api",
	facts:   []string{"UDP"},
	edit:    "Service/api .*ports",
}, {
	name: "address-changed-before-restart",
	running: []string{
		object("ConfigMap", "links", `data: {API_URL: "http://api:80/v1"}`), alone("api").served(),
		app{name: "web", container: "envFrom: [{configMapRef: {name: links}}]"}.served(),
	},
	steps: []step{patch("configmap/links", `data: {API_URL: "http://api.staging:80/v1"}`), {pause: 30 * time.Second}, deletePods("web")},
	ask:   "service/web",
	root:  "Pod/web-|Service/api",
	facts: []string{"staging"},
	edit:  "ConfigMap/links",
}, {
	name:    "dies-every-ninety-seconds",
	running: webAlone,
	steps:   editWebContainer(`command: [sh, -c, "httpd -p 8080 -h /app/www; sleep 90; echo panic: out of handles; exit 2"]`),
	ask:     "deployment/web",
	root:    "Pod/web-",
	facts:   []string{"out of handles"},
	edit:    "Deployment/web .*command",
	flaps:   true,
}, {
	name:  "cronjob-cannot-pull",
	steps: []step{apply(strings.Replace(cronJob("sync", "", jobSpec("", `["true"]`)), "job:1.0", "job:2.0", 1))},
	ask:   "cronjob/sync",
	root:  "Pod/sync-",
	facts: []string{"job:2.0"},
	edit:  "CronJob/sync",
}, {
	name:  "cronjob-keeps-no-failures",
	steps: []step{apply(cronJob("sync", "failedJobsHistoryLimit: 0", jobSpec("backoffLimit: 0", `["false"]`)))},
	ask:   "cronjob/sync",
	root:  "CronJob/sync|Job/sync-|Pod/sync-",
	edit:  "CronJob/sync",
	flaps: true,
}, {
	name: "job-restarts-in-place",
	steps: []step{apply(strings.Replace(job("export", "backoffLimit: 2", `[sh, -c, "echo ERROR no such bucket; exit 3"]`),
		"restartPolicy: Never", "restartPolicy: OnFailure", 1))},
	ask:   "job/export",
	root:  "Job/export|Pod/export-",
	facts: []string{"with 3|no such bucket"},
	edit:  "Job/export",
}, {
	name: "one-index-fails",
	steps: []step{apply(job("export", "completionMode: Indexed, completions: 3, parallelism: 3, backoffLimitPerIndex: 0",
		`[sh, -c, "[ $JOB_COMPLETION_INDEX != 1 ] || { echo ERROR shard is corrupt; exit 1; }"]`))},
	ask:   "job/export",
	root:  "Pod/export-1-",
	facts: []string{"corrupt"},
	edit:  "Job/export",
}, {
	name:    "quota-bans-the-job",
	running: []string{object("ResourceQuota", "none", "spec: {hard: {pods: 0}}")},
	steps:   []step{apply(job("export", "", `["true"]`))},
	ask:     "job/export",
	root:    "ResourceQuota/none",
	facts:   []string{"pods=0"},
}, {
	name:    "bad-release-undone-at-once",
	running: webAlone,
	steps: []step{
		settle, setImage("deployment/web", "registry.example/apps/web:2.0"), settle, setImage("deployment/web", "registry.example/apps/web:1.0"),
	},
	ask: "service/web",
}, {
	name:    "workload-made-again",
	running: webAlone,
	steps:   []step{kubectl("delete", "deployment/web", "--cascade=orphan"), {pause: time.Minute}, apply(alone("web").workload())},
	ask:     "service/web",
}, {
	name:    "pod-set-aside",
	running: webAlone,
	steps:   []step{kubectl("label", "pods", "-l", "app=web", "app=aside", "--overwrite")},
	ask:     "service/web",
}, {
	name:  "cronjob-runs-well",
	steps: []step{apply(cronJob("sync", "successfulJobsHistoryLimit: 0", jobSpec("ttlSecondsAfterFinished: 0", `[sleep, "5"]`)))},
	ask:   "cronjob/sync",
}, {
	name:  "config-comes-after-workload",
	steps: []step{apply(webWithTheme.served()), {pause: 8 * time.Second}, apply(theme)},
	ask:   "service/web",
}, {
	name:    "resized-in-place",
	running: []string{app{name: "db", kind: "StatefulSet", port: 5432, container: "resources: {requests: {cpu: 10m}}"}.served()},
	steps: []step{
		kubectl("patch", "pod/db-0", "--subresource=resize", "--patch", "spec: {containers: [{name: main, resources: {requests: {cpu: 20m}}}]}"),
	},
	ask: "service/db",
}}

// alwaysReady is the workload with a probe that passes whatever it answers.
func (a app) alwaysReady() string {
	return strings.Replace(a.workload(), "readinessProbe: {httpGet: {path: /cgi-bin/ready,", "readinessProbe: {tcpSocket: {", 1)
}
