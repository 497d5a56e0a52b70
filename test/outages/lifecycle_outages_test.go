package outages_test

import (
	"strings"
	"time"
)

var (
	money = object("ConfigMap", "money", "data: {CURRENCY: EUR}")
	// billingWithMoney needs that ConfigMap.
	billingWithMoney = app{name: "billing", program: "billing", container: "envFrom: [{configMapRef: {name: money}}]"}
	webWithTheme     = app{name: "web", container: "envFrom: [{configMapRef: {name: theme}}]"}
	twoDatabases     = app{name: "db", kind: "StatefulSet", port: 5432, spec: "serviceName: db, replicas: 2"}
)

func withMissingImage(manifest string) string { return strings.Replace(manifest, ":1.0", ":2.0", 1) }

func withEnv(manifest, fields string) string {
	return strings.Replace(manifest, "command: ", fields+", command: ", 1)
}

// queryDB is the command of a Job that fails unless the database answers.
const queryDB = `[sh, -c, ". /app/common; call $DB_ADDR"]`

const dbAddress = `env: [{name: DB_ADDR, value: "db:5432"}]`

var barePod = `
apiVersion: v1
kind: Pod
metadata: {name: api, namespace: NAMESPACE, labels: {app: api}}
spec:
  nodeSelector: {pool: general}
  containers: [{name: main, image: "registry.example/apps/api:1.0", command: [/app/server]}]
---
` + object("Service", "api", "spec: {selector: {app: api}, ports: [{port: 80, targetPort: 8080}]}")

// lifecycleOutages are about objects that are deleted, made again or edited twice.
// They too were written down, with their answers, before they first ran.
var lifecycleOutages = []outage{{
	name:    "release-uninstalled",
	running: []string{db.served(), api.served()},
	steps:   []step{kubectl("delete", "statefulset/db", "service/db")},
	ask:     "service/api",
	root:    "(Service|StatefulSet)/db",
	facts:   []string{absent},
	edit:    "(Service|StatefulSet)/db",
}, {
	name:    "database-deleted-in-foreground",
	running: []string{db.served(), api.served()},
	steps:   []step{kubectl("delete", "statefulset/db", "--cascade=foreground")},
	ask:     "service/api",
	root:    "StatefulSet/db",
	facts:   []string{absent},
	edit:    "StatefulSet/db",
}, {
	name:    "stopped-and-then-deleted",
	running: []string{db.served(), api.served()},
	steps:   []step{kubectl("scale", "statefulset/db", "--replicas=0"), {pause: 90 * time.Second}, kubectl("delete", "statefulset/db")},
	ask:     "service/api",
	root:    "StatefulSet/db",
	facts:   []string{absent},
	edit:    "StatefulSet/db",
}, {
	name:    "bare-pod-deleted",
	running: []string{web.served(), barePod},
	steps:   []step{kubectl("delete", "pod/api")},
	ask:     "service/web",
	root:    "Pod/api",
	facts:   []string{absent},
	edit:    "Pod/api",
}, {
	name:    "workload-replaced-by-a-bad-one",
	running: webAlone,
	steps:   []step{kubectl("delete", "deployment/web"), apply(withMissingImage(alone("web").workload()))},
	ask:     "service/web",
	root:    "Pod/web-",
	facts:   []string{"web:2.0"},
	edit:    "Deployment/web",
}, {
	name:    "workload-renamed",
	running: []string{web.served(), alone("api").served()},
	steps:   []step{apply(alone("api-v2").workload()), awaitRollout("deployment/api-v2"), kubectl("delete", "deployment/api")},
	ask:     "service/web",
	root:    "(Deployment|Service)/api",
	edit:    "Deployment/api ",
}, {
	name:    "service-made-again-wrong",
	running: []string{web.served(), alone("api").served()},
	steps: []step{
		kubectl("delete", "service/api"),
		apply(object("Service", "api", "spec: {selector: {name: api}, ports: [{port: 80, targetPort: http}]}")),
	},
	ask:   "service/web",
	root:  "Service/api",
	facts: []string{"name=api", "app=api"},
	edit:  "Service/api",
}, {
	name:    "settings-made-again-wrong",
	running: []string{money, billingWithMoney.served()},
	steps: []step{
		kubectl("delete", "configmap/money"), apply(object("ConfigMap", "money", "data: {currency: EUR}")), settle, deletePods("billing"),
	},
	ask:   "service/billing",
	root:  "Pod/billing-",
	facts: []string{"CURRENCY"},
	edit:  "ConfigMap/money",
}, {
	name:    "settings-under-a-new-name",
	running: []string{money, billingWithMoney.served()},
	steps: []step{
		apply(object("ConfigMap", "money-7h2k", "data: {currency: EUR}")),
		patchContainer("deployment/billing", "envFrom: [{configMapRef: {name: money-7h2k}}]"), kubectl("delete", "configmap/money"),
	},
	ask:   "deployment/billing",
	root:  "Pod/billing-",
	facts: []string{"CURRENCY"},
	edit:  "Deployment/billing .*envFrom|ConfigMap/money-7h2k",
}, {
	name:    "rollback-needs-pruned-settings",
	running: []string{money, billingWithMoney.served()},
	steps: []step{
		apply(object("ConfigMap", "money-7h2k", "data: {CURRENCY: USD}")),
		patchContainer("deployment/billing", "envFrom: [{configMapRef: {name: money-7h2k}}]"), awaitRollout("deployment/billing"),
		kubectl("delete", "configmap/money"), {pause: 30 * time.Second}, undo("deployment/billing"),
	},
	ask:   "deployment/billing",
	root:  "ConfigMap/money$",
	facts: []string{absent},
	edit:  "ConfigMap/money |Deployment/billing .*envFrom",
}, {
	name:    "shared-settings-deleted",
	running: []string{theme, webWithTheme.served(), app{name: "admin", container: webWithTheme.container}.served()},
	steps:   []step{kubectl("delete", "configmap/theme"), deletePods("web"), {pause: time.Minute}, deletePods("admin")},
	ask:     "service/admin",
	root:    "ConfigMap/theme",
	facts:   []string{absent},
	edit:    "ConfigMap/theme",
}, {
	name:    "edited-while-switched-off",
	running: []string{billing.served()},
	steps: []step{
		kubectl("scale", "deployment/billing", "--replicas=0"), settle, kubectl("set", "env", "deployment/billing", "CURRENCY-"),
		settle, kubectl("scale", "deployment/billing", "--replicas=1"),
	},
	ask:   "service/billing",
	root:  "Pod/billing-",
	facts: []string{"CURRENCY"},
	edit:  "Deployment/billing .*CURRENCY",
}, {
	name:    "harmless-edit-while-broken",
	running: []string{billing.served()},
	steps: []step{
		kubectl("set", "env", "deployment/billing", "CURRENCY-"), {pause: 90 * time.Second},
		kubectl("set", "env", "deployment/billing", "LOG_LEVEL=debug"),
	},
	ask:   "deployment/billing",
	root:  "Pod/billing-",
	facts: []string{"CURRENCY"},
	edit:  "Deployment/billing .*CURRENCY",
}, {
	name:    "no-probe-stops-the-rollout",
	running: []string{billing.served()},
	steps: []step{
		editJSON("deployment/billing", `{"op": "remove", "path": "/spec/template/spec/containers/0/readinessProbe"}`),
		awaitRollout("deployment/billing"), settle, patchContainer("deployment/billing", `command: [sh, -c, "sleep 8; echo FATAL bad licence; exit 1"]`),
	},
	ask:   "deployment/billing",
	root:  "Pod/billing-",
	facts: []string{"licence"},
	edit:  "Deployment/billing .*command",
	flaps: true,
}, {
	name:    "restarted-while-database-is-off",
	running: []string{db.served(), api.served()},
	steps:   []step{kubectl("scale", "statefulset/db", "--replicas=0"), {pause: time.Minute}, restart("deployment/api")},
	ask:     "service/api",
	root:    "StatefulSet/db",
	facts:   []string{"scaled to (zero|0)"},
	edit:    "StatefulSet/db .*replicas",
}, {
	name:    "canary-member-fails",
	running: []string{twoDatabases.served()},
	steps: []step{
		patch("statefulset/db", "spec: {updateStrategy: {rollingUpdate: {partition: 1}}}"), setImage("statefulset/db", "registry.example/apps/db:18.1"),
	},
	ask:   "statefulset/db",
	root:  "Pod/db-1",
	facts: []string{"db:18.1"},
	edit:  "StatefulSet/db .*image",
}, {
	name:    "edit-waits-for-a-deletion",
	running: []string{app{name: "db", kind: "StatefulSet", port: 5432, spec: "updateStrategy: {type: OnDelete}"}.served()},
	steps:   []step{setImage("statefulset/db", "registry.example/apps/db:18.1"), {pause: time.Minute}, deletePods("db")},
	ask:     "service/db",
	root:    "Pod/db-0",
	facts:   []string{"db:18.1"},
	edit:    "StatefulSet/db .*image",
	trigger: "Pod/db-0",
}, {
	name:    "one-member-hangs",
	running: []string{twoDatabases.served()},
	steps:   []step{execute("pod/db-1", "killall", "-STOP", "httpd")},
	ask:     "statefulset/db",
	root:    "Pod/db-1",
	facts:   []string{"deadline|timed? ?out"},
	edit:    noEdit,
}, {
	name:    "quota-leaves-no-surge",
	running: []string{alone("web").served(), object("ResourceQuota", "pods", "spec: {hard: {pods: 1}}")},
	steps:   []step{setImage("deployment/web", "registry.example/apps/web:1.1")},
	ask:     "deployment/web",
	root:    "ResourceQuota/pods",
	facts:   []string{"pods=1"},
}, {
	name:    "default-limit-below-request",
	running: []string{app{name: "web", container: "resources: {requests: {memory: 100Mi}}"}.served()},
	steps: []step{
		apply(object("LimitRange", "defaults", "spec: {limits: [{type: Container, default: {memory: 64Mi}}]}")), settle, deletePods("web"),
	},
	ask:   "service/web",
	root:  "LimitRange/defaults",
	facts: []string{"64Mi", "100Mi"},
	edit:  "LimitRange/defaults",
}, {
	name:    "daemons-refused",
	running: []string{app{name: "agent", kind: "DaemonSet"}.workload()},
	steps:   []step{kubectl("label", "namespace", "NAMESPACE", "pod-security.kubernetes.io/enforce=restricted"), settle, deletePods("agent")},
	ask:     "daemonset/agent",
	root:    "Namespace/",
	facts:   []string{"restricted"},
	edit:    "Namespace/.*pod-security",
}, {
	name:    "member-has-no-account",
	running: []string{db.served(), api.served()},
	steps:   []step{patchPod("statefulset/db", "serviceAccountName: backups")},
	ask:     "service/api",
	root:    "ServiceAccount/backups",
	facts:   []string{absent},
	edit:    "StatefulSet/db .*serviceAccount",
}, {
	name:  "name-too-long-for-a-label",
	steps: []step{apply(database(strings.Repeat("warehouse-", 5) + "primary").workload())},
	ask:   "statefulset/" + strings.Repeat("warehouse-", 5) + "primary",
	root:  "StatefulSet/warehouse-",
	facts: []string{"63"},
	edit:  "StatefulSet/warehouse-",
}, {
	name:    "volume-torn-from-its-claim",
	running: []string{handMade("hostPath: {path: /run/NAMESPACE}"), webWithClaim.served()},
	steps: []step{
		kubectl("delete", "pv/NAMESPACE", "--wait=false"), editJSON("pv/NAMESPACE", `{"op": "remove", "path": "/metadata/finalizers"}`),
		settle, deletePods("web"),
	},
	ask:   "service/web",
	root:  "PersistentVolume/",
	facts: []string{absent},
	edit:  "PersistentVolume/",
}, {
	name:    "route-to-a-stopped-workload",
	running: []string{ingress, alone("web").served()},
	steps:   []step{kubectl("scale", "deployment/web", "--replicas=0")},
	ask:     "ingress/web",
	root:    "Deployment/web",
	facts:   []string{"scaled to (zero|0)"},
	edit:    "Deployment/web .*replicas",
}, {
	name:    "cronjob-breaks-and-leaves-nothing",
	running: []string{strings.Replace(reportCronJob, "backoffLimit: 0", "backoffLimit: 0\n      ttlSecondsAfterFinished: 5", 1)},
	steps:   []step{{pause: 75 * time.Second}, kubectl("set", "env", "cronjob/report", "FORMAT=xlsx")},
	ask:     "cronjob/report",
	root:    "CronJob/report|Job/report-|Pod/report-",
	facts:   []string{"64"},
	edit:    "CronJob/report .*FORMAT",
	flaps:   true,
}, {
	name:    "cronjob-loses-its-settings",
	running: []string{theme, withEnv(cronJob("sync", "concurrencyPolicy: Forbid", jobSpec("", `["true"]`)), webWithTheme.container)},
	steps:   []step{kubectl("delete", "configmap/theme")},
	ask:     "cronjob/sync",
	root:    "ConfigMap/theme",
	facts:   []string{absent},
	edit:    "ConfigMap/theme",
}, {
	name:    "cronjob-loses-its-database",
	running: []string{db.served()},
	steps: []step{
		apply(withEnv(cronJob("sync", "", jobSpec("backoffLimit: 0", queryDB)), dbAddress)), {pause: 75 * time.Second},
		kubectl("scale", "statefulset/db", "--replicas=0"),
	},
	ask:   "cronjob/sync",
	root:  "StatefulSet/db",
	facts: []string{"scaled to (zero|0)"},
	edit:  "StatefulSet/db .*replicas",
	flaps: true,
}, {
	name:    "cronjob-may-make-no-jobs",
	running: []string{cronJob("sync", "", jobSpec("", `["true"]`))},
	steps:   []step{apply(object("ResourceQuota", "jobs", "spec: {hard: {count/jobs.batch: 0}}"))},
	ask:     "cronjob/sync",
	root:    "ResourceQuota/jobs",
	facts:   []string{"count/jobs"},
	edit:    "ResourceQuota/jobs",
}, {
	name:  "job-never-ran-before-its-deadline",
	steps: []step{apply(withMissingImage(job("export", "activeDeadlineSeconds: 90", `["true"]`)))},
	ask:   "job/export",
	root:  "Job/export|Pod/export-",
	facts: []string{"job:2.0"},
	edit:  "Job/export",
}, {
	name:    "process-dies-once",
	running: []string{db.served(), api.served()},
	steps:   []step{execute("pod/db-0", "killall", "httpd")},
	ask:     "service/api",
}, {
	name:    "both-tiers-released",
	running: []string{db.served(), api.served()},
	steps:   []step{setImage("statefulset/db", "registry.example/apps/db:1.1"), setImage("deployment/api", "registry.example/apps/api:1.1")},
	ask:     "service/api",
}, {
	name:    "quota-lowered-under-running-pods",
	running: webAlone,
	steps:   []step{apply(object("ResourceQuota", "pods", "spec: {hard: {pods: 0}}"))},
	ask:     "service/web",
}, {
	name:    "retired-in-order",
	running: []string{web.served(), alone("api").served()},
	steps: []step{
		kubectl("set", "env", "deployment/web", "API_URL-"), awaitRollout("deployment/web"),
		kubectl("delete", "deployment/api"), settle, kubectl("delete", "service/api"),
	},
	ask: "service/web",
}}
