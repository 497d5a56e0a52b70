package outages_test

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// fieldPools are those of node-1, node-2 and so on.
var fieldPools = []string{"general", "general", "packed", "gpu", "worn"}

// shellCommand is a container's command for a script, which may use the functions of /app/common.
func shellCommand(script string) string {
	return "[sh, -c, " + strconv.Quote(". /app/common\n"+script) + "]"
}

// scripted is an app's manifest with a script in place of the server.
func scripted(manifest, script string) string {
	return strings.Replace(manifest, "[/app/server]", shellCommand(script), 1)
}

// servesAnd is a script that does some work every ten seconds, and is ready however that goes.
func servesAnd(work string) string { return "listen\nwhile :; do\n" + work + "\npause 10\ndone" }

// listenUnready starts a server that is ready while /tmp/ready exists.
const listenUnready = `trap exit TERM
httpd -f -p "$PORT" -h /app/shop-www &
log "INFO listening on :$PORT"
`

// readyWhile is a script that is ready while its work succeeds.
func readyWhile(work string) string {
	return listenUnready + "work() {\n" + work + `
}
while :; do
if work; then : >/tmp/ready; else rm -f /tmp/ready; fi
pause 10
done`
}

const callUpstream = `if call "$UPSTREAM_URL"; then log "INFO GET /checkout 200"; else log "ERROR GET /checkout 502"; fi`

func webCalling(url string) app {
	return app{name: "web", env: `{name: UPSTREAM_URL, value: "` + url + `"}`}
}

// steadfastWeb calls the API, and stays ready when that fails.
var steadfastWeb = scripted(webCalling("http://api:80/v1").served(), servesAnd(callUpstream))

// fetchResult sets $result to what the server at $BACKEND_ADDR has in /app/www/result.
const fetchResult = `result=$(printf 'GET /result HTTP/1.0\r\n\r\n' |
timeout 5 nc -w 4 "${BACKEND_ADDR%:*}" "${BACKEND_ADDR#*:}" 2>/dev/null | tail -n 1)
`

// queryBackend fails, and logs why, unless the result is "ok".
const queryBackend = fetchResult + `if [ "$result" = ok ]; then log "INFO GET /orders 200"; else
log "ERROR GET /orders 500: $BACKEND_ADDR: ${result:-no connection}"; false; fi`

const backendIsDB = `{name: BACKEND_ADDR, value: "db:5432"}`

// queryingAPI is ready while its queries succeed.
var queryingAPI = scripted(app{name: "api", env: backendIsDB}.served(), readyWhile(queryBackend))

// answersWell is a script whose result is "ok" until answerWith changes it.
var answersWell = "echo ok >/app/www/result\n" + servesAnd(`[ ! -e /tmp/complaint ] || log "$(cat /tmp/complaint)"`)

// answerWith has a server give its callers an error from now on, and log a line of its own.
func answerWith(workload, result, complaint string) step {
	return execute(workload, "sh", "-c", `echo "$1" >/app/www/result; echo "$2" >/tmp/complaint`, "sh", result, complaint)
}

// unlessBroken is work that fails with a line in the log once breakFromOutside has run.
func unlessBroken(line string) string {
	return "if [ -e /tmp/broken ]; then log '" + line + "'; false; else log 'INFO request served'; fi"
}

// breakFromOutside stands in for a fault that this cluster cannot have.
func breakFromOutside(workload string) step { return execute(workload, "touch", "/tmp/broken") }

func besideMain(manifest, container string) string {
	return strings.Replace(manifest, "containers: [", "containers: ["+container+", ", 1)
}

func apiService(name, spec string) string {
	return object("Service", name, "spec: {selector: {app: api}, ports: [{port: 80, targetPort: http}], "+spec+"}")
}

func networkRule(name, spec string) string {
	return fmt.Sprintf("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: %s, namespace: NAMESPACE}, spec: {%s}}",
		name, spec)
}

// percentOfANode is a request. Nodes have the machine's CPUs.
func percentOfANode(percent int) string {
	return fmt.Sprintf("resources: {requests: {cpu: %dm}}", 10*percent*runtime.NumCPU())
}

func patchNodeStatus(node, fields string) step {
	return kubectl("patch", "node", node, "--subresource=status", "--patch", "status: {"+fields+"}")
}

// advertiseGPUs does what the kubelet would do for a device plugin.
func advertiseGPUs(node string, count int) step {
	return patchNodeStatus(node, fmt.Sprintf(`capacity: {nvidia.com/gpu: "%[1]d"}, allocatable: {nvidia.com/gpu: "%[1]d"}`, count))
}

// aWhile keeps two edits apart.
var aWhile = step{pause: 40 * time.Second}

const egressToAPI = "{to: [{podSelector: {matchLabels: {app: api}}}], ports: [{port: 8080}]}"

const publicIngressClass = `
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: public}
spec: {controller: k8s.io/ingress-nginx}`

const leaseRights = `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: leader-election, namespace: NAMESPACE}
rules: [{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: leader-election, namespace: NAMESPACE}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leader-election}
subjects: [{kind: ServiceAccount, name: dispatcher, namespace: NAMESPACE}]`

const registryPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: trusted-images}
spec:
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAMESPACE}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations: [{expression: "object.spec.containers.all(c, c.image.startsWith(params.data.prefix))"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: trusted-images}
spec:
  policyName: trusted-images
  validationActions: [Deny]
  paramRef: {name: allowed-registries, namespace: NAMESPACE, parameterNotFoundAction: Deny}
  matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAMESPACE}}}`

const ownerPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: require-owner}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAMESPACE}}
    resourceRules:
      - apiGroups: ["", discovery.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [services, endpoints, endpointslices]
  validations:
    - expression: "has(object.metadata.labels) && 'owner' in object.metadata.labels"
      message: network objects need the label owner
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: require-owner}
spec:
  policyName: require-owner
  validationActions: [Deny]
  matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAMESPACE}}}`

// fieldOutages are failures of the kinds that page people in production.
// Their answers are model-labelled, and were written before they first ran, without a look at the rules.
// Do not fit an answer to what statusfold says: list a miss in the file of known misses.
var fieldOutages = []outage{{
	// In this first group, users are hurt while most objects look well.
	name: "stranger-joins-the-service",
	running: []string{
		app{name: "api", labels: "tier: backend"}.workload(),
		object("Service", "api", "spec: {selector: {tier: backend}, ports: [{port: 80, targetPort: 8080}]}"), steadfastWeb,
	},
	steps: []step{apply(app{name: "indexer", port: 9090, labels: "tier: backend"}.workload())},
	ask:   "service/api",
	root:  "Service/api|" + workloadOf("indexer"),
	facts: []string{"indexer|tier"},
	edit:  "Deployment/indexer",
}, {
	// The probe runs inside the container, so it passes.
	name: "listens-on-loopback",
	running: []string{scripted(strings.Replace(
		app{name: "api", env: `{name: BIND_HOST, value: "0.0.0.0"}`}.served(),
		"httpGet: {path: /cgi-bin/ready, port: 8080}", "exec: {command: "+shellCommand("call 127.0.0.1:8080")+"}", 1),
		`trap exit TERM
httpd -f -p "$BIND_HOST:$PORT" -h /app/www &
log "INFO listening on $BIND_HOST:$PORT"
wait`), steadfastWeb},
	steps: []step{kubectl("set", "env", "deployment/api", "BIND_HOST=127.0.0.1")},
	ask:   "service/web",
	root:  workloadOf("api"),
	facts: []string{`127\.0\.0\.1|loopback|localhost|BIND_HOST`},
	edit:  "Deployment/api .*(env|BIND_HOST)",
}, {
	// Without a cluster IP, nothing maps port 80 to 8080.
	name:    "service-made-headless",
	running: []string{alone("api").served(), steadfastWeb},
	steps:   []step{kubectl("delete", "service/api"), apply(apiService("api", "clusterIP: None"))},
	ask:     "service/web",
	root:    "Service/api",
	facts:   []string{"headless|cluster ?IP"},
	edit:    "Service/api",
}, {
	// Its endpoints stay as they were, with the address of a Pod that is gone.
	name:    "service-loses-its-selector",
	running: []string{alone("api").served(), steadfastWeb},
	steps:   []step{patch("service/api", "spec: {selector: null}"), aWhile, deletePods("api")},
	ask:     "service/api",
	root:    "Service/api",
	facts:   []string{"selector"},
	edit:    "Service/api .*selector",
}, {
	name:    "cronjob-due-on-february-30",
	running: []string{cronJob("invoices", "", jobSpec("", `["true"]`))},
	steps:   []step{patch("cronjob/invoices", `spec: {schedule: "0 0 30 2 *"}`)},
	ask:     "cronjob/invoices",
	root:    "CronJob/invoices",
	facts:   []string{"0 0 30 2|never|February"},
	edit:    "CronJob/invoices .*schedule",
}, {
	// The pipe hides the exit status, so every Job completes.
	name: "backup-hides-its-failure",
	running: []string{withEnv(cronJob("backup", "", jobSpec("", shellCommand(`dump() {
[ "$PGDATABASE" != shop ] || { seq 20000; return; }
echo "pg_dump: error: connection to server failed: FATAL:  database \"$PGDATABASE\" does not exist" >&2
return 1
}
dump | gzip >/tmp/dump.gz
log "INFO uploaded dump.gz, $(wc -c </tmp/dump.gz) bytes"`))), "env: [{name: PGDATABASE, value: shop}]")},
	steps: []step{kubectl("set", "env", "cronjob/backup", "PGDATABASE=shop_prod")},
	ask:   "cronjob/backup",
	root:  "(CronJob|Job|Pod)/backup",
	facts: []string{"shop_prod"},
	edit:  "CronJob/backup .*(env|PGDATABASE)",
}, {
	// No controller serves it any more, and its status keeps the old address.
	name: "ingress-class-unknown",
	running: []string{
		publicIngressClass, strings.Replace(ingress, "spec: {", "spec: {ingressClassName: public, ", 1), alone("web").served(),
	},
	steps: []step{patch("ingress/web", "spec: {ingressClassName: nginx-public}")},
	ask:   "ingress/web",
	root:  "IngressClass/nginx-public|Ingress/web",
	facts: []string{"nginx-public|" + absent},
	edit:  "Ingress/web .*ingressClassName",
}, {
	// The spec has the new address, and the Pod still has the old one.
	name: "pause-holds-back-new-address",
	running: []string{
		alone("api").workload(), apiService("api-old", ""), apiService("api-new", ""),
		scripted(webCalling("http://api-old:80/v1").served(), servesAnd(callUpstream)),
	},
	steps: []step{
		kubectl("rollout", "pause", "deployment/web"), settle,
		kubectl("set", "env", "deployment/web", "UPSTREAM_URL=http://api-new:80/v1"), aWhile, kubectl("delete", "service/api-old"),
	},
	ask:        "service/web",
	root:       "Deployment/web|Service/api-old",
	chainFacts: []string{"paused"},
	edit:       "Deployment/web .*paused|Service/api-old",
}, {
	// The kernel kills a child, so the container never restarts.
	name: "only-the-workers-are-killed",
	running: []string{scripted(app{name: "render", container: "resources: {limits: {memory: 128Mi}}"}.served(), servesAnd(
		`dd if=/dev/zero of=/dev/null bs=48M count=1 2>/dev/null &
worker=$!
if wait $worker 2>/dev/null; then log "INFO POST /render 200"; else
log "ERROR Worker (pid:$worker) was sent SIGKILL! Perhaps out of memory?"; log "ERROR POST /render 502"; fi`))},
	steps: []step{kubectl("set", "resources", "deployment/render", "--limits=memory=32Mi")},
	ask:   "service/render",
	root:  workloadOf("render"),
	facts: []string{"memory|OOM"},
	edit:  "Deployment/render .*resources",
}, {
	name: "database-starts-beside-its-volume",
	running: []string{
		scripted(app{name: "db", kind: "StatefulSet", port: 5432, spec: db.spec, env: "{name: PGDATA, value: /data/pg}"}.withVolume("1Gi").served(),
			`case $PGDATA in
/data/*) log "INFO $PGDATA contains a database; skipping initialization"; echo ok >/app/www/result ;;
*) log "INFO initdb: creating a new database in $PGDATA"; echo 'relation "orders" does not exist' >/app/www/result ;;
esac
`+servesAnd(`grep -qx ok /app/www/result || log "ERROR $(cat /app/www/result)"`)),
		scripted(app{name: "api", env: backendIsDB}.served(), servesAnd(queryBackend)),
	},
	steps: []step{kubectl("set", "env", "statefulset/db", "PGDATA=/var/lib/postgresql/18/docker")},
	ask:   "service/api",
	root:  workloadOf("db"),
	facts: []string{"PGDATA|new database|orders.* does not exist"},
	edit:  "StatefulSet/db .*(env|PGDATA)",
}, {
	name: "new-user-cannot-write",
	running: []string{
		object("PersistentVolumeClaim", "data", "spec: "+claimSpec("1Gi")),
		scripted(webWithClaim.served(), `log() { echo "$(date -u +%FT%TZ) $*"; }
`+servesAnd(`if error=$(touch "/data/upload-$(date +%s)" 2>&1); then log "INFO PUT /upload 201"; else
log "ERROR PUT /upload 500: ${error#touch: }"; fi`)),
	},
	steps: editWeb("securityContext: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000}"),
	ask:   "service/web",
	root:  workloadOf("web"),
	facts: []string{"Permission denied|fsGroup"},
	edit:  "Deployment/web .*securityContext",
}, {
	name: "quorum-scaled-away",
	running: []string{scripted(app{
		name: "etcd", kind: "StatefulSet", port: 2379, service: "clusterIP: None",
		spec: "serviceName: etcd, replicas: 3, podManagementPolicy: Parallel",
		env:  `{name: MEMBERS, value: "etcd-0.etcd:2379,etcd-1.etcd:2379,etcd-2.etcd:2379"}`,
	}.served(), servesAnd(`votes=0
for member in $(echo "$MEMBERS" | tr , ' '); do call "$member" && votes=$((votes + 1)); done
[ $votes -ge 2 ] || log "ERROR etcdserver: no leader: $votes of 3 votes, rejecting requests"`))},
	steps: []step{kubectl("scale", "statefulset/etcd", "--replicas=1")},
	ask:   "service/etcd",
	root:  workloadOf("etcd"),
	facts: []string{"leader|quorum|scaled|etcd-[12]"},
	edit:  "StatefulSet/etcd .*replicas",
}, {
	// The Pod calls the agent of its own Node. The DaemonSet has all the Pods that it wants.
	name: "agent-leaves-a-node",
	running: []string{
		app{name: "auth-agent", kind: "DaemonSet", port: 8126, pod: "hostNetwork: true"}.workload(),
		scripted(app{name: "web", pod: "nodeName: node-2", env: `{name: HOST_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}},
			{name: UPSTREAM_URL, value: "http://$(HOST_IP):8126/token"}`}.served(), servesAnd(callUpstream)),
	},
	steps: []step{patchPod("daemonset/auth-agent", "nodeSelector: {kubernetes.io/hostname: node-1}")},
	ask:   "service/web",
	root:  "DaemonSet/auth-agent",
	facts: []string{"node-2|nodeSelector"},
	edit:  "DaemonSet/auth-agent .*nodeSelector",
}, {
	// The binding names the old account, so the Pod never leads and does no work.
	name: "account-renamed-without-its-rights",
	running: []string{object("ServiceAccount", "dispatcher", ""), leaseRights, scripted(app{
		name: "dispatcher", pod: "serviceAccountName: dispatcher",
		env: "{name: ACCOUNT, valueFrom: {fieldRef: {fieldPath: spec.serviceAccountName}}}",
	}.workload(), servesAnd(`if [ "$ACCOUNT" = dispatcher ]; then log "INFO dispatched 12 orders"; else
echo "E$(date -u '+%m%d %T').000000       1 leaderelection.go:436] error retrieving resource lock NAMESPACE/dispatcher:" \
"leases.coordination.k8s.io \"dispatcher\" is forbidden: User \"system:serviceaccount:NAMESPACE:$ACCOUNT\"" \
"cannot get resource \"leases\" in API group \"coordination.k8s.io\" in the namespace \"NAMESPACE\""; fi`))},
	steps: []step{
		apply(object("ServiceAccount", "shop-dispatcher", "")), patchPod("deployment/dispatcher", "serviceAccountName: shop-dispatcher"),
	},
	ask:   "deployment/dispatcher",
	root:  "RoleBinding/leader-election|ServiceAccount/shop-dispatcher|" + workloadOf("dispatcher"),
	facts: []string{"leases|shop-dispatcher"},
	edit:  "Deployment/dispatcher .*serviceAccount",
}, {
	name: "egress-policy-forgets-dns",
	running: []string{alone("api").served(), scripted(webCalling("http://api:80/v1").served(), servesAnd(
		unlessBroken("ERROR GET /checkout 502: dial tcp: lookup api on 172.30.0.1:53: i/o timeout")))},
	steps: []step{
		apply(networkRule("web-egress", "podSelector: {matchLabels: {app: web}}, policyTypes: [Egress], egress: ["+egressToAPI+"]")),
		breakFromOutside("deployment/web"),
	},
	ask:   "service/web",
	root:  "NetworkPolicy/web-egress",
	facts: []string{`DNS|\b53\b`},
	edit:  "NetworkPolicy/web-egress",
}, {
	name: "certificate-expires",
	running: []string{
		object("Secret", "api-tls", "stringData: {tls.crt: placeholder}"),
		scripted(app{
			name: "api", port: 8443, container: "volumeMounts: [{name: tls, mountPath: /tls}]",
			pod: "volumes: [{name: tls, secret: {secretName: api-tls}}]",
		}.served(), answersWell),
		scripted(app{name: "web", env: `{name: BACKEND_ADDR, value: "api:8443"}`}.served(), servesAnd(queryBackend)),
	},
	steps: []step{answerWith("deployment/api",
		"tls: failed to verify certificate: x509: certificate has expired or is not yet valid",
		"http: TLS handshake error from 10.244.1.1:40312: remote error: tls: bad certificate")},
	ask:        "service/web",
	root:       "Secret/api-tls|Service/api|" + workloadOf("api"),
	chainFacts: []string{"expired"},
	edit:       noEdit,
}, {
	// In this second group, the first red object or the latest edit is not the thing to fix.
	name: "token-no-longer-mounted",
	running: []string{object("ServiceAccount", "operator", ""), scripted(app{name: "operator", pod: "serviceAccountName: operator"}.workload(),
		`token=/var/run/secrets/kubernetes.io/serviceaccount/token
[ -e $token ] || { echo "panic: unable to load in-cluster configuration: open $token: no such file or directory"; exit 2; }
listen
wait`)},
	steps: []step{
		patch("serviceaccount/operator", "automountServiceAccountToken: false"), aWhile,
		setImage("deployment/operator", "registry.example/apps/operator:1.1"),
	},
	ask:   "deployment/operator",
	root:  "ServiceAccount/operator|" + workloadOf("operator"),
	facts: []string{"token"},
	edit:  "ServiceAccount/operator",
}, {
	// Of two ConfigMaps with the same key, the later one wins.
	name: "shared-key-shadows-own",
	running: []string{
		object("ConfigMap", "api", `data: {DATABASE_URL: "postgres://db:5432/shop"}`), object("ConfigMap", "common", "data: {LOG_LEVEL: info}"),
		db.served(), app{name: "api", container: "envFrom: [{configMapRef: {name: api}}, {configMapRef: {name: common}}]"}.served(),
	},
	steps: []step{
		patch("configmap/common", `data: {DATABASE_URL: "postgres://localhost:5432/dev"}`), aWhile,
		setImage("deployment/api", "registry.example/apps/api:1.1"),
	},
	ask:   "deployment/api",
	root:  "ConfigMap/common|" + workloadOf("api"),
	facts: []string{"localhost|DATABASE_URL"},
	edit:  "ConfigMap/common",
}, {
	name:    "neighbour-takes-the-spare-room",
	running: []string{app{name: "web", pool: "packed", container: percentOfANode(35)}.served()},
	steps: []step{
		apply(app{name: "reindex", pool: "packed", container: percentOfANode(55)}.workload()), awaitRollout("deployment/reindex"),
		settle, setImage("deployment/web", "registry.example/apps/web:1.1"),
	},
	ask:   "deployment/web",
	root:  "Pod/web-|Node/node-3|" + workloadOf("reindex"),
	facts: []string{"cpu"},
	edit:  "Deployment/reindex",
}, {
	name:    "migration-drops-a-column",
	running: []string{scripted(db.served(), answersWell), queryingAPI},
	steps: []step{
		apply(withEnv(job("migrate", "", shellCommand(
			`log "INFO applying 0042 on $DB_ADDR: ALTER TABLE orders DROP COLUMN coupon"; log "INFO applied 1 migration"`)), dbAddress)),
		kubectl("wait", "job/migrate", "--for=condition=Complete", "--timeout=5m"),
		answerWith("pod/db-0", `column "coupon" does not exist`, `ERROR:  column "coupon" does not exist at character 19`),
		{pause: 30 * time.Second}, restart("deployment/api"),
	},
	ask:        "service/api",
	root:       "(Job|Pod)/migrate|" + workloadOf("api"),
	chainFacts: []string{"coupon"},
	edit:       "Job/migrate",
}, {
	name: "neighbour-uses-up-connections",
	running: []string{
		scripted(app{name: "db", kind: "StatefulSet", port: 5432, spec: db.spec, env: `{name: MAX_CONNECTIONS, value: "100"}`}.served(), answersWell),
		queryingAPI,
		scripted(app{name: "reports", env: backendIsDB + `, {name: POOL_SIZE, value: "40"}`}.workload(),
			`log "INFO opening $POOL_SIZE connections to $BACKEND_ADDR"; listen; wait`),
	},
	steps: []step{
		kubectl("scale", "deployment/reports", "--replicas=3"), awaitRollout("deployment/reports"),
		answerWith("pod/db-0", "FATAL: sorry, too many clients already", "FATAL:  sorry, too many clients already"),
	},
	ask:        "service/api",
	root:       workloadOf("(reports|db)"),
	chainFacts: []string{"too many clients"},
	edit:       "Deployment/reports .*replicas",
}, {
	// The label is on the Pod, and not in its template.
	name:    "primary-label-dies-with-its-pod",
	running: []string{db.served(), api.served()},
	steps: []step{
		kubectl("label", "pod/db-0", "role=primary"), patch("service/db", "spec: {selector: {role: primary}}"), aWhile, deletePods("db"),
	},
	ask:   "service/api",
	root:  "Service/db|" + workloadOf("db"),
	facts: []string{"role.*primary"},
	edit:  "Service/db .*selector|Pod/db-0",
}, {
	name:    "policy-loses-its-parameters",
	running: []string{object("ConfigMap", "allowed-registries", "data: {prefix: registry.example/}"), alone("web").served(), registryPolicy},
	steps: []step{
		kubectl("delete", "configmap/allowed-registries"), aWhile, setImage("deployment/web", "registry.example/apps/web:1.1"),
	},
	ask:   "deployment/web",
	root:  "ConfigMap/allowed-registries|ValidatingAdmissionPolicyBinding/trusted-images",
	facts: []string{"allowed-registries|no params|" + absent},
	edit:  "ConfigMap/allowed-registries",
}, {
	// The release goes well, but the endpoints keep the old Pod's address.
	name:    "policy-freezes-endpoints",
	running: []string{alone("api").served(), web.served()},
	steps:   []step{apply(ownerPolicy), {pause: 30 * time.Second}, setImage("deployment/api", "registry.example/apps/api:1.1")},
	ask:     "service/web",
	root:    "ValidatingAdmissionPolicy(Binding)?/require-owner|Service/api",
	facts:   []string{"label owner"},
	edit:    "ValidatingAdmissionPolicy(Binding)?/require-owner",
}, {
	// The registry checks no password, so it refuses from the moment that the Secret is gone.
	name: "pull-secret-deleted",
	running: []string{
		object("Secret", "pull-key", `type: kubernetes.io/dockerconfigjson, stringData: {".dockerconfigjson": '{"auths": {}}'}`),
		app{name: "web", registry: "private.example", pod: "imagePullSecrets: [{name: pull-key}]"}.served(),
	},
	steps: []step{
		kubectl("delete", "secret/pull-key"), {refuse: "private.example"}, aWhile,
		setImage("deployment/web", "private.example/apps/web:1.1"),
	},
	ask:   "deployment/web",
	root:  "Secret/pull-key",
	facts: []string{absent + "|unable to retrieve"},
}, {
	// The server is well, but its Pod is not ready while the other container is down.
	name: "log-shipper-takes-the-pod-out",
	running: []string{
		object("ConfigMap", "shipper", "data: {output: loki}"),
		besideMain(app{name: "api", pod: "volumes: [{name: shipper, configMap: {name: shipper}}]"}.served(),
			`{name: shipper, image: "registry.example/apps/shipper:1.0", volumeMounts: [{name: shipper, mountPath: /etc/shipper}], command: `+
				shellCommand(`trap exit TERM
while grep -qx loki /etc/shipper/output; do pause 5; done
echo "[error] [config] output plugin '$(cat /etc/shipper/output)' cannot be loaded"
exit 1`)+"}"),
		web.served(),
	},
	steps: []step{patch("configmap/shipper", "data: {output: lokki}"), aWhile, kubectl("label", "deployment/api", "team=shop")},
	ask:   "service/web",
	root:  "ConfigMap/shipper|Pod/api-",
	facts: []string{"lokki"},
	edit:  "ConfigMap/shipper",
}, {
	name: "rollback-meets-newer-data",
	running: []string{
		scripted(app{name: "db", kind: "StatefulSet", port: 5432, spec: db.spec, env: `{name: PG_MAJOR, value: "17"}`}.withVolume("1Gi").served(),
			`if [ -e /data/version ] && [ "$(cat /data/version)" -gt "$PG_MAJOR" ]; then
log "FATAL:  database files are incompatible with server"
log "DETAIL:  The data directory was initialized by version $(cat /data/version), which is not compatible with this version $PG_MAJOR."
exit 1
fi
echo "$PG_MAJOR" >/data/version
listen
wait`),
		api.served(),
	},
	steps: []step{
		patchContainer("statefulset/db", `image: "registry.example/apps/db:1.1", env: [{name: PG_MAJOR, value: "18"}]`),
		awaitRollout("statefulset/db"), settle, undo("statefulset/db"),
	},
	ask:   "service/api",
	root:  workloadOf("db"),
	facts: []string{"incompatible|not compatible"},
	edit:  "StatefulSet/db .*(image|env|PG_MAJOR)",
}, {
	name:    "release-waits-for-failed-migration",
	running: []string{alone("api").served()},
	steps: []step{
		apply(job("migrate-42", "backoffLimit: 1", shellCommand(
			`log 'ERROR could not create unique index "users_email_key": Key (email) is duplicated'; exit 1`))),
		settle,
		patchPod("deployment/api", `containers: [{name: main, image: "registry.example/apps/api:1.1"}],
			initContainers: [{name: wait-for-migration, image: "registry.example/apps/wait-for:1.0", env: [{name: JOB, value: migrate-42}],
			command: `+shellCommand(`trap exit TERM; while :; do log "INFO waiting for job/$JOB to complete"; pause 10; done`)+"}]"),
	},
	ask:   "deployment/api",
	root:  "(Job|Pod)/migrate-42",
	facts: []string{"duplicated|unique index"},
	edit:  "Job/migrate-42",
}, {
	// A member is ready once it has found the members, and only a ready one has a name.
	name: "members-cannot-find-each-other",
	running: []string{scripted(app{
		name: "broker", kind: "StatefulSet", port: 5672, service: "clusterIP: None, publishNotReadyAddresses: true",
		spec: "serviceName: broker, replicas: 2, podManagementPolicy: Parallel",
		env:  `{name: SEEDS, value: "broker-0.broker:5672,broker-1.broker:5672"}`,
	}.served(), listenUnready+`for seed in $(echo "$SEEDS" | tr , ' '); do
while :; do
reply=$(printf 'GET / HTTP/1.0\r\n\r\n' | timeout 3 nc -w 2 "${seed%:*}" "${seed#*:}" 2>&1 | head -n 1)
case $reply in HTTP*) break ;; esac
log "ERROR peer discovery: cannot reach $seed: ${reply:-timed out}"
pause 10
done
done
log "INFO joined the cluster"
: >/tmp/ready
wait`)},
	steps: []step{patch("service/broker", "spec: {publishNotReadyAddresses: false}"), aWhile, deletePods("broker")},
	ask:   "statefulset/broker",
	root:  "Service/broker",
	facts: []string{"publishNotReadyAddresses"},
	edit:  "Service/broker .*publishNotReadyAddresses",
}, {
	name: "producer-poisons-its-consumer",
	running: []string{
		scripted(app{name: "orders", env: "{name: EVENT_FORMAT, value: json}"}.served(),
			`echo "$EVENT_FORMAT" >/app/www/result; log "INFO publishing events as $EVENT_FORMAT"; listen; wait`),
		scripted(app{name: "invoices", env: `{name: BACKEND_ADDR, value: "orders:80"}`}.workload(), servesAnd(fetchResult+
			`if [ "$result" = avro ]; then
log "ERROR cannot read event 88412 from $BACKEND_ADDR"
echo "com.fasterxml.jackson.core.JsonParseException: Illegal character (CTRL-CHAR, code 0)"
printf '\tat com.example.invoices.Consumer.poll(Consumer.java:71)\n'
exit 1
fi`)),
	},
	steps:      []step{kubectl("set", "env", "deployment/orders", "EVENT_FORMAT=avro")},
	ask:        "deployment/invoices",
	root:       workloadOf("orders"),
	chainFacts: []string{"JsonParseException|cannot read event"},
	edit:       "Deployment/orders .*(env|EVENT_FORMAT)",
}, {
	// The gateway learns the address once. The new Service is right, and the gateway needs a restart.
	name: "gateway-keeps-old-cluster-ip",
	running: []string{alone("api").served(), scripted(app{name: "gateway", env: `{name: UPSTREAM, value: "api:80"}`}.served(),
		`[ -n "$API_SERVICE_HOST" ] || exit 1
log "INFO upstream $UPSTREAM is at $API_SERVICE_HOST"
`+readyWhile(`call "$API_SERVICE_HOST:80"`))},
	steps: []step{kubectl("delete", "service/api"), apply(apiService("api", ""))},
	ask:   "service/gateway",
	root:  workloadOf("gateway"),
	facts: []string{`10\.96\.\d+\.\d+|cluster ?IP|old address`},
	edit:  "Service/api",
}, {
	name: "device-plugin-takes-the-gpus-along",
	running: []string{scripted(app{
		name: "nvidia-device-plugin", kind: "DaemonSet", pool: "gpu", env: "{name: NVIDIA_DRIVER_ROOT, value: /run/nvidia/driver}",
	}.workload(), `if [ "$NVIDIA_DRIVER_ROOT" != /run/nvidia/driver ]; then
log "ERROR failed to initialize NVML: libnvidia-ml.so.1 not found under $NVIDIA_DRIVER_ROOT"
exit 1
fi
log "INFO registered device plugin for nvidia.com/gpu with the kubelet"
listen
wait`)},
	steps: []step{
		advertiseGPUs("node-4", 1), settle,
		apply(app{name: "model", pool: "gpu", container: "resources: {limits: {nvidia.com/gpu: 1}}"}.served()), awaitRollout("deployment/model"),
		kubectl("set", "env", "daemonset/nvidia-device-plugin", "NVIDIA_DRIVER_ROOT=/opt/nvidia"), settle,
		advertiseGPUs("node-4", 0), settle, deletePods("model"),
	},
	ask:   "service/model",
	root:  "(Pod|DaemonSet)/nvidia-device-plugin",
	facts: []string{"NVML"},
	edit:  "DaemonSet/nvidia-device-plugin .*(env|NVIDIA_DRIVER_ROOT)",
}, {
	// The Node stays Ready. The condition is the one that node-problem-detector sets.
	name: "node-disk-turns-read-only",
	running: []string{
		scripted(alone("files").onPool("worn").served(), readyWhile(unlessBroken("ERROR open /var/cache/files/part: read-only file system"))),
		scripted(alone("thumbs").onPool("worn").served(), readyWhile(unlessBroken("ERROR mkdir /tmp/resize: read-only file system"))),
	},
	steps: []step{
		patchNodeStatus("node-5", `conditions: [{type: ReadonlyFilesystem, status: "True", reason: FilesystemIsReadOnly,
			message: "EXT4-fs (nvme0n1p1): Remounting filesystem read-only"}]`),
		breakFromOutside("deployment/files"), breakFromOutside("deployment/thumbs"),
	},
	ask:   "service/files",
	root:  "Node/node-5",
	facts: []string{"read-?only"},
	edit:  noEdit,
}, {
	// The Pod read the ConfigMap when it started, so the edit has not reached it.
	name: "provider-fails-after-harmless-edit",
	running: []string{theme, scripted(app{
		name: "checkout", container: webWithTheme.container, env: `{name: PAYMENTS_URL, value: "https://api.pay.example/v1"}`,
	}.served(), readyWhile(unlessBroken("ERROR POST https://api.pay.example/v1/charges: 503 Service Unavailable")))},
	steps: []step{patch("configmap/theme", "data: {COLOUR: blue}"), aWhile, breakFromOutside("deployment/checkout")},
	ask:   "service/checkout",
	root:  workloadOf("checkout") + `|\w+/api\.pay\.example`,
	facts: []string{`pay\.example`},
	edit:  noEdit,
}, {
	// This third group has ordinary single faults.
	name:    "script-has-no-interpreter-line",
	running: []string{object("ConfigMap", "scripts", `data: {start.sh: "set -e\nexec /app/server\n"}`), alone("web").served()},
	steps: editWeb(`volumes: [{name: scripts, configMap: {name: scripts, defaultMode: 493}}],
		containers: [{name: main, command: [/scripts/start.sh], volumeMounts: [{name: scripts, mountPath: /scripts}]}]`),
	ask:   "deployment/web",
	root:  "Pod/web-|ConfigMap/scripts",
	facts: []string{"exec format error"},
	edit:  "Deployment/web .*(command|volume)",
}, {
	// A variable can use only those that come before it.
	name:    "variable-used-before-it-is-set",
	running: []string{db.served(), api.served()},
	steps:   []step{kubectl("set", "env", "deployment/api", "DATABASE_URL=postgres://$(DB_HOST):5432/shop", "DB_HOST=db")},
	ask:     "deployment/api",
	root:    workloadOf("api"),
	facts:   []string{"DB_HOST"},
	edit:    "Deployment/api .*(env|DATABASE_URL|DB_HOST)",
}, {
	name: "proxy-keeps-the-job-running",
	steps: []step{apply(besideMain(job("export", "", shellCommand(`log "INFO exported 1204 rows"`)),
		`{name: sql-proxy, image: "registry.example/apps/sql-proxy:1.0"}`))},
	ask:   "job/export",
	root:  "(Job|Pod)/export",
	facts: []string{"sql-proxy"},
	edit:  "Job/export",
}, {
	name:    "autoscaler-names-no-workload",
	running: webAlone,
	steps:   []step{apply(strings.Replace(autoscaler, "kind: Deployment, name: web", "kind: Deployment, name: frontend", 1))},
	ask:     "hpa/web",
	root:    "HorizontalPodAutoscaler/web|Deployment/frontend",
	facts:   []string{absent},
	edit:    "HorizontalPodAutoscaler/web",
}, {
	name:    "balancer-never-comes",
	running: webAlone,
	steps:   []step{patch("service/web", "spec: {type: LoadBalancer, loadBalancerClass: balancer.example/internal}")},
	ask:     "service/web",
	root:    "Service/web",
	facts:   []string{"balancer|address"},
	edit:    "Service/web .*(type|loadBalancerClass)",
}, {
	name: "capabilities-dropped",
	running: []string{scripted(alone("web").served(), `if grep -Eq '^CapEff:[[:space:]]*0+$' /proc/self/status; then
echo 'nginx: [emerg] chown("/var/cache/nginx/client_temp", 101) failed (1: Operation not permitted)'
exit 1
fi
listen
wait`)},
	steps: editWebContainer("securityContext: {capabilities: {drop: [ALL]}}"),
	ask:   "deployment/web",
	root:  workloadOf("web"),
	facts: []string{"chown|capabilit"},
	edit:  "Deployment/web .*(securityContext|capabilities)",
}, {
	// For a key that is not there, the kubelet mounts an empty folder.
	name: "sub-path-mistyped",
	running: []string{object("ConfigMap", "site", "data: {site.conf: listen}"), scripted(alone("web").served(),
		`[ ! -d /etc/site.conf ] || { log "FATAL read /etc/site.conf: is a directory"; exit 1; }; listen; wait`)},
	steps: editWeb(`volumes: [{name: site, configMap: {name: site}}],
		containers: [{name: main, volumeMounts: [{name: site, mountPath: /etc/site.conf, subPath: site.cnf}]}]`),
	ask:   "deployment/web",
	root:  "ConfigMap/site|" + workloadOf("web"),
	facts: []string{`site\.cnf|is a directory`},
	edit:  "Deployment/web .*volume",
}, {
	// A request takes about a tenth of a second of CPU time.
	name: "throttled-past-its-probe",
	running: []string{scripted(app{name: "web", spec: recreate, container: "resources: {requests: {cpu: 10m}, limits: {cpu: 1}}"}.served(),
		`sed -i '2i n=0; while [ $n -lt 60000 ]; do n=$((n + 1)); done' /app/www/cgi-bin/ready; listen; wait`)},
	steps: []step{kubectl("set", "resources", "deployment/web", "--limits=cpu=10m")},
	ask:   "service/web",
	root:  workloadOf("web"),
	facts: []string{"cpu|throttl"},
	edit:  "Deployment/web .*resources",
}, {
	// This last group looks alarming, and has no fault.
	name: "scanners-fill-the-log",
	running: []string{scripted(alone("web").served(), servesAnd(`log "INFO GET /products 200"
log "ERROR http: TLS handshake error from 198.51.100.23:51876: EOF"
log "ERROR GET /wp-login.php 404: no such file or directory"
log "ERROR POST /login 401: authentication failed for user admin"
log "INFO GET /checkout 200"`))},
	steps: []step{setImage("deployment/web", "registry.example/apps/web:1.1")},
	ask:   "service/web",
}, {
	name: "evicted-pod-left-behind",
	running: []string{app{
		name: "web", container: "volumeMounts: [{name: scratch, mountPath: /scratch}]",
		pod: "volumes: [{name: scratch, emptyDir: {sizeLimit: 2Mi}}]",
	}.served()},
	steps: []step{execute("deployment/web", "dd", "if=/dev/zero", "of=/scratch/heap-dump", "bs=1M", "count=3")},
	ask:   "service/web",
}, {
	name:    "default-deny-done-right",
	running: []string{alone("api").served(), web.served()},
	steps: []step{
		apply(networkRule("web", "podSelector: {matchLabels: {app: web}}, policyTypes: [Ingress, Egress], ingress: [{ports: [{port: 8080}]}], "+
			"egress: ["+egressToAPI+", {ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]}]")),
		apply(networkRule("api", "podSelector: {matchLabels: {app: api}}, "+
			"ingress: [{from: [{podSelector: {matchLabels: {app: web}}}], ports: [{port: http}]}]")),
		apply(networkRule("default-deny", "podSelector: {}, policyTypes: [Ingress, Egress]")),
	},
	ask: "service/web",
}, {
	// The kubelet keeps warning of the Secret, but the image is public.
	name:    "needless-pull-secret-is-absent",
	running: webAlone,
	steps: editWeb(`imagePullSecrets: [{name: old-registry}], containers: [{name: main, image: "registry.example/apps/web:1.1",
		envFrom: [{configMapRef: {name: overrides, optional: true}}]}]`),
	ask: "deployment/web",
}, {
	name:    "canary-held-on-purpose",
	running: []string{twoDatabases.served()},
	steps: []step{
		patch("statefulset/db", "spec: {updateStrategy: {rollingUpdate: {partition: 1}}}"), setImage("statefulset/db", "registry.example/apps/db:1.1"),
	},
	ask: "statefulset/db",
}, {
	// One mirror is enough, so the Job completes with a failed Pod.
	name: "job-needs-one-success",
	steps: []step{apply(job("download",
		"completionMode: Indexed, completions: 3, parallelism: 3, backoffLimitPerIndex: 0, successPolicy: {rules: [{succeededCount: 1}]}",
		shellCommand(`trap exit TERM
case $JOB_COMPLETION_INDEX in
0) log "ERROR mirror 0 answers 503"; exit 1 ;;
1) pause 20; log "INFO downloaded from mirror 1" ;;
*) pause 600 ;;
esac`)))},
	ask: "job/download",
}}
