package incidents_test

import (
	"fmt"
	"strings"
)

// failure is one way to break the application. Its steps are kubectl's arguments, or manifests to apply.
type failure struct {
	name string
	// pod and container add to the Deployment's template, and extra to the namespace.
	pod, container, extra string
	breaks, repairs       []string

	// subject is "deployment/web" if empty. root is "Kind/start of its name", and says is in the chain.
	subject, root, says string
	// edit is "Kind/name", and part of a field's path. It is empty where nobody edited anything.
	edit string
}

func application(name, pod, container string) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s, namespace: NS}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: main, image: "web:1", %[3]s}], %[2]s}
---
{apiVersion: v1, kind: Service, metadata: {name: %[1]s, namespace: NS}, spec: {selector: {app: %[1]s}, ports: [{port: 80}]}}
`, name, pod, container)
}

const (
	route = `{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web, namespace: NS},
  spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}}`
	settings     = `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: NS}, data: {mode: live}}`
	fromSettings = "envFrom: [{configMapRef: {name: settings}}]"
	killPods     = "delete pods --all --wait=false"
	undo         = "rollout undo deployment/web"
)

func inPod(fields string) string {
	return "patch deployment/web -p {spec: {template: {spec: {" + fields + "}}}}"
}

func inContainer(fields string) string { return inPod("containers: [{name: main, " + fields + "}]") }

func onPool(pool string) string {
	return "nodeSelector: {pool: " + pool + "}, tolerations: [{key: pool, operator: Exists}]"
}

func job(name, command string) string {
	return `{apiVersion: batch/v1, kind: Job, metadata: {name: ` + name + `, namespace: NS}, spec: {backoffLimit: 0,
  template: {spec: {restartPolicy: Never, containers: [{name: main, image: web, command: [sh, -c, "` + command + `"]}]}}}}`
}

func set(kind, more string) string {
	return `{apiVersion: apps/v1, kind: ` + kind + `, metadata: {name: db, namespace: NS}, spec: {selector: {matchLabels: {app: db}},
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: db}]}}, ` + more + `}}`
}

// rollout is a bad edit of the Deployment's template.
func rollout(name, edit, root, says, field string) failure {
	return failure{name: name, breaks: []string{edit}, repairs: []string{undo}, root: root, says: says, edit: "Deployment/web " + field}
}

func steps(list string) []string { return strings.Split(list, "; ") }

var failures = []failure{
	rollout("image", "set image deployment/web main=web:missing", "Pod/web-", "cannot pull web:missing", "image"),
	rollout("variable", "set env deployment/web MODE=crash", "Pod/web-", "CrashLoopBackOff", "env"),
	rollout("command", inContainer("command: [sh, -c, exit 3]"), "Pod/web-", "exits with 3", "command"),
	rollout("memory", inContainer("resources: {limits: {memory: 4Mi}}"), "Pod/web-", "OOMKilled", "resources"),
	rollout("cpu", inContainer("resources: {requests: {cpu: 900}}"), "Pod/web-", "Insufficient cpu", "resources"),
	rollout("node-selector", inPod("nodeSelector: {pool: nowhere}"), "Pod/web-", "didn't match", "nodeSelector"),
	rollout("readiness", inContainer("readinessProbe: {httpGet: {path: /missing, port: 80}}"), "Pod/web-", "Readiness probe failed", "readinessProbe"),
	rollout("liveness", inContainer("livenessProbe: {httpGet: {path: /missing, port: 80}}"), "Pod/web-", "Liveness probe failed", "livenessProbe"),
	rollout("init", inPod("initContainers: [{name: first, image: crash}]"), "Pod/web-", "init container first", "initContainers"),
	rollout("secret", inPod("volumes: [{name: tls, secret: {secretName: tls}}]"), "Secret/tls", "Missing", "volumes"),
	rollout("service-account", inPod("serviceAccountName: nobody"), "ServiceAccount/nobody", "Missing", "serviceAccount"),
	rollout("claim", inPod("volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"), "PersistentVolumeClaim/data", "Missing", "volumes"),
	rollout("priority-class", inPod("priorityClassName: urgent"), "PriorityClass/urgent", "Missing", "priorityClassName"),

	{name: "configmap-edited", container: fromSettings, extra: settings,
		breaks: steps("patch configmap/settings -p {data: {mode: crash}}; " + killPods), repairs: []string{settings, killPods},
		subject: "service/web", root: "Pod/web-", says: "CrashLoopBackOff", edit: "ConfigMap/settings mode"},
	{name: "configmap-deleted", container: fromSettings, extra: settings,
		breaks: steps("delete configmap/settings; " + killPods), repairs: []string{settings},
		root: "ConfigMap/settings", says: "Missing", edit: "ConfigMap/settings"},
	{name: "configmap-key", container: "env: [{name: MODE, valueFrom: {configMapKeyRef: {name: settings, key: mode}}}]", extra: settings,
		breaks: steps("patch configmap/settings -p {data: {mode: null}}; " + killPods), repairs: []string{settings},
		root: "Pod/web-", says: "couldn't find key mode", edit: "ConfigMap/settings data"},
	{name: "selector", extra: route, breaks: steps("set selector service/web app=wbe"), repairs: steps("set selector service/web app=web"),
		subject: "ingress/web", root: "Service/web", says: "no Pod matches its selector app=wbe", edit: "Service/web selector"},
	{name: "backend", extra: route, breaks: steps("delete service/web"), repairs: []string{application("web", "", "")},
		subject: "ingress/web", root: "Service/web", says: "Missing", edit: "Service/web"},
	{name: "quota", extra: "{apiVersion: v1, kind: ResourceQuota, metadata: {name: pods, namespace: NS}, spec: {hard: {pods: 2}}}",
		breaks: steps("scale deployment/web --replicas=4"), repairs: steps("scale deployment/web --replicas=2"),
		root: "ReplicaSet/web-", says: "exceeded quota", edit: "Deployment/web replicas"},
	{name: "pod-security", breaks: steps("label namespace NS pod-security.kubernetes.io/enforce=restricted; " + killPods),
		repairs: steps("label namespace NS pod-security.kubernetes.io/enforce-; scale deployment/web --replicas=2"),
		root:    "ReplicaSet/web-", says: "violates PodSecurity", edit: "Namespace/pod-security labels"},
	{name: "storage-class", breaks: []string{set("StatefulSet",
		"volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: fast, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]")},
		repairs: steps("delete statefulset/db pvc/data-db-0 --wait=false"),
		subject: "statefulset/db", root: "StorageClass/fast", says: "Missing", edit: "StatefulSet/db"},
	{name: "daemons", extra: set("DaemonSet", ""), breaks: steps("set image daemonset/db main=db:missing"), repairs: steps("set image daemonset/db main=db"),
		subject: "daemonset/db", root: "Pod/db-", says: "cannot pull db:missing", edit: "DaemonSet/db image"},
	{name: "job", breaks: []string{job("report", "exit 1")}, repairs: steps("delete job/report"),
		subject: "job/report", root: "Pod/report-", says: "exited with 1", edit: "Job/report"},
	{name: "flapping", breaks: steps("set env deployment/web MODE=flap"), repairs: []string{undo}, root: "Pod/web-", says: "not ready", edit: "Deployment/web env"},
}
