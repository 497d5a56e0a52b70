package outages_test

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"
)

// ticketPools are those of node-1, node-2 and so on.
var ticketPools = []string{"general", "general", "patched", "spot", "fresh"}

// chart is an application as Helm installs it. Its fields are YAML, in flow style.
type chart struct {
	name string
	// kind is "Deployment" by default, and version, which is the image's tag and $APP_VERSION, "1.0".
	kind, version string
	// replicas is 1 by default, and port 8080.
	replicas, port int
	// script is the program, a plain server by default.
	script string
	// settings is the data of a ConfigMap of its name, read as variables. files is the same, mounted at /config.
	settings, files string
	// probe and resources replace the defaults, and placement the selector for the pool "general".
	probe, resources, placement string
	// These add to the container.
	env, ports, mounts, container string
	// These add to the Pod.
	labels, sidecars, volumes, pod string
	// These add to the workload's spec and the Service's ports.
	spec, servicePorts string

	upgraded bool
}

// commas joins those that are not empty.
func commas(items ...string) string {
	return strings.Join(slices.DeleteFunc(items, func(item string) bool { return item == "" }), ", ")
}

// document is an object in the outage's namespace. Its body has a line for each field.
func document(apiVersion, kind, name, metadata, body string) string {
	return fmt.Sprintf("\napiVersion: %s\nkind: %s\nmetadata: {%s}\n%s",
		apiVersion, kind, commas("name: "+name, "namespace: NAMESPACE", metadata), body)
}

func chartSelector(name string) string {
	return "app.kubernetes.io/name: " + name + ", app.kubernetes.io/instance: prod"
}

// appVersion lets a script differ from tag to tag, as all tags hold the same program.
const appVersion = `{name: APP_VERSION, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app.kubernetes.io/version']"}}}`

func (c chart) commonLabels() string {
	revision := "2.4.0"
	if c.upgraded {
		revision = "2.5.0"
	}
	return fmt.Sprintf("%s, app.kubernetes.io/version: %q, app.kubernetes.io/managed-by: Helm, helm.sh/chart: %s-%s",
		chartSelector(c.name), cmp.Or(c.version, "1.0"), c.name, revision)
}

func (c chart) template() string {
	var envFrom string
	if c.settings != "" {
		envFrom = "envFrom: [{configMapRef: {name: " + c.name + "}}]"
	}
	if c.files != "" {
		c.mounts = commas(c.mounts, "{name: config, mountPath: /config}")
		c.volumes = commas(c.volumes, "{name: config, configMap: {name: "+c.name+"}}")
	}
	port := cmp.Or(c.port, 8080)
	container := commas(
		fmt.Sprintf(`name: %[1]s, image: "registry.example/apps/%[1]s:%[2]s"`, c.name, cmp.Or(c.version, "1.0")),
		"command: "+shellCommand(cmp.Or(c.script, "listen; wait")),
		"ports: ["+commas(fmt.Sprintf("{name: main, containerPort: %d}", port), c.ports)+"]",
		"env: ["+commas(fmt.Sprintf(`{name: PORT, value: "%d"}`, port), appVersion, c.env)+"]", envFrom,
		"readinessProbe: {"+cmp.Or(c.probe, "httpGet: {path: /cgi-bin/ready, port: main}")+", timeoutSeconds: 5}",
		"resources: {"+cmp.Or(c.resources, "requests: {cpu: 5m, memory: 16Mi}")+"}",
		"volumeMounts: ["+c.mounts+"]", c.container)
	pod := commas(cmp.Or(c.placement, "nodeSelector: {pool: general}"),
		"containers: ["+commas("{"+container+"}", c.sidecars)+"]", "volumes: ["+c.volumes+"]", c.pod)
	return fmt.Sprintf(`template: {metadata: {labels: {%s}, annotations: {checksum/config: "%x"}}, spec: {%s}}`,
		commas(c.commonLabels(), c.labels), sha256.Sum256([]byte(c.settings+c.files)), pod)
}

// installed is the workload, and the ConfigMap, Services and budget that go with it.
func (c chart) installed() string {
	var documents []string
	add := func(apiVersion, kind, name, body string) {
		metadata := "labels: {" + c.commonLabels() + "}, " +
			"annotations: {meta.helm.sh/release-name: prod, meta.helm.sh/release-namespace: NAMESPACE}"
		documents = append(documents, document(apiVersion, kind, name, metadata, body))
	}
	if data := commas(c.settings, c.files); data != "" {
		add("v1", "ConfigMap", c.name, "data: {"+data+"}")
	}
	selector := "selector: {matchLabels: {" + chartSelector(c.name) + "}}"
	spec := commas(selector, c.template(), c.spec)
	service := fmt.Sprintf("selector: {%s}, ports: [%s]",
		chartSelector(c.name), commas(fmt.Sprintf("{name: main, port: %d, targetPort: main}", cmp.Or(c.port, 80)), c.servicePorts))
	if c.kind != "DaemonSet" {
		spec += fmt.Sprint(", replicas: ", cmp.Or(c.replicas, 1))
		add("v1", "Service", c.name, "spec: {"+service+"}")
	}
	if c.kind == "StatefulSet" {
		spec += ", serviceName: " + c.name + "-headless"
		add("v1", "Service", c.name+"-headless", "spec: {"+service+", clusterIP: None, publishNotReadyAddresses: true}")
	}
	if c.replicas > 1 {
		add("policy/v1", "PodDisruptionBudget", c.name, "spec: {maxUnavailable: 1, "+selector+"}")
	}
	add("apps/v1", cmp.Or(c.kind, "Deployment"), c.name, "spec: {"+spec+"}")
	return strings.Join(documents, "\n---")
}

// upgrade installs the next version of the chart, which relabels every object.
func (c chart) upgrade(change func(*chart)) step {
	c.upgraded = true
	change(&c)
	return apply(c.installed())
}

func toNextVersion(c *chart) { c.version = "1.1" }

// chartCalling is ready while the address answers.
func chartCalling(name, variable, address string) string {
	return chart{name: name, env: fmt.Sprintf("{name: %s, value: %q}", variable, address)}.installed()
}

// chartQuerying is ready while the result at the address is "ok".
func chartQuerying(name, address string) string {
	return chart{name: name, settings: fmt.Sprintf("BACKEND_ADDR: %q", address), script: readyWhile(queryBackend)}.installed()
}

// extraContainer is a sidecar or an init container.
func extraContainer(name, script, fields string) string {
	return "{" + commas(fmt.Sprintf(`name: %[1]s, image: "registry.example/apps/%[1]s:1.0"`, name),
		"command: "+shellCommand("trap exit TERM\n"+script), fields) + "}"
}

const idles = "pause 86400"

// diesWhenMarked serves until the file exists, and then logs a line and exits.
func diesWhenMarked(file, line string) string {
	return "[ -e " + file + " ] || listen\nuntil [ -e " + file + " ]; do pause 5; done\necho '" + line + "'\nexit 1"
}

// A scratch volume outlasts its container.
const (
	scratchMount  = "{name: scratch, mountPath: /scratch}"
	scratchVolume = "{name: scratch, emptyDir: {}}"
	dataMount     = "{name: data, mountPath: /data}"
)

var dataClaims = "volumeClaimTemplates: [{metadata: {name: data}, spec: " + claimSpec("8Gi") + "}]"

// oneOnEachNode spreads Pods over the general Nodes and those of one more pool.
func oneOnEachNode(name, pool string) string {
	return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: " +
		"[{matchExpressions: [{key: pool, operator: In, values: [general, " + pool + "]}]}]}}, " +
		"podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " +
		"[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {" + chartSelector(name) + "}}}]}}"
}

// ingressTo sends / to the Service of its name, and /NAME to each of the others.
func ingressTo(name string, others ...string) string {
	const path = "{path: /%s, pathType: Prefix, backend: {service: {name: %s, port: {number: 80}}}}"
	paths := fmt.Sprintf(path, "", name)
	for _, other := range others {
		paths += ", " + fmt.Sprintf(path, other, other)
	}
	return document("networking.k8s.io/v1", "Ingress", name, "", "spec: {rules: [{host: "+name+".shop.example, http: {paths: ["+paths+"]}}]}\n"+
		"status: {loadBalancer: {ingress: [{ip: 192.0.2.10}]}}")
}

// noteOwner is a harmless edit.
func noteOwner(object string) step {
	return kubectl("annotate", object, "shop.example/owner=team-blue")
}

// customKind is a definition that takes any fields.
func customKind(apiVersion, kind, plural, scope string) string {
	group, version, _ := strings.Cut(apiVersion, "/")
	var approval string
	if strings.HasSuffix(group, ".k8s.io") {
		approval = `api-approved.kubernetes.io: "unapproved, for a test"`
	}
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s, annotations: {%[6]s}}
spec:
  group: %[2]s
  scope: %[5]s
  names: {kind: %[4]s, plural: %[1]s}
  versions:
    - name: %[3]s
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}`,
		plural, group, version, kind, scope, approval)
}

func applyCustom(apiVersion, kind, name, spec string) step {
	return apply(document(apiVersion, kind, name, "", "spec: {"+spec+"}"))
}

func editCustom(object, spec string) step {
	return kubectl("patch", object, "--type=merge", "--patch", "spec: {"+spec+"}")
}

// operatorWrites sets a status, as the object's operator would.
func operatorWrites(object string, fields ...string) step {
	return kubectl("patch", object, "--subresource=status", "--type=merge", "--patch", "status: {"+commas(fields...)+"}")
}

// aboutNow is roughly when the steps are taken, in quotes.
var aboutNow = `"` + time.Now().Add(2*time.Minute).UTC().Format(time.RFC3339) + `"`

func conditionList(conditions ...string) string { return "conditions: [" + commas(conditions...) + "]" }

func bareCondition(name, status, reason, message string, more ...string) string {
	return "{" + commas(fmt.Sprintf("type: %s, status: %q, reason: %s, message: %q", name, status, reason, message), commas(more...)) + "}"
}

func timedCondition(name, status, reason, message string) string {
	return bareCondition(name, status, reason, message, "lastTransitionTime: "+aboutNow)
}

func conditionAt(generation int, name, status, reason, message string) string {
	return bareCondition(name, status, reason, message, "lastTransitionTime: "+aboutNow, fmt.Sprint("observedGeneration: ", generation))
}

// The custom resources, as kubectl names them.
const (
	caIssuer       = "issuers.cert-manager.io/internal-ca"
	argoCatalog    = "applications.argoproj.io/catalog"
	grafanaRelease = "helmreleases.helm.toolkit.fluxcd.io/grafana"
	grafanaSource  = "helmcharts.source.toolkit.fluxcd.io/NAMESPACE-grafana"
	queueScaler    = "scaledobjects.keda.sh/thumbnails"
	ordersCluster  = "clusters.postgresql.cnpg.io/orders-db"
	publicGateway  = "gateways.gateway.networking.k8s.io/public"
	shopRoute      = "httproutes.gateway.networking.k8s.io/shop"

	gatewayAPI      = "gateway.networking.k8s.io/v1"
	envoyController = "controllerName: gateway.envoyproxy.io/gatewayclass-controller"
)

const selectorIsImmutable = `one or more objects failed to apply, reason: Deployment.apps "catalog" is invalid: spec.selector: ` +
	`Invalid value: {"matchLabels":{"app.kubernetes.io/instance":"prod","app.kubernetes.io/name":"catalog",` +
	`"app.kubernetes.io/part-of":"shop"}}: field is immutable`

// argoStatus is that of an Application after a sync.
func argoStatus(revision, sync, phase, message string) string {
	return fmt.Sprintf(`health: {status: Healthy}, sync: {status: %[2]s, revision: %[1]s}, reconciledAt: %[5]s,
		operationState: {phase: %[3]s, message: %[4]q, startedAt: %[5]s, finishedAt: %[5]s, syncResult: {revision: %[1]s}},
		resources: [{version: v1, kind: Service, namespace: NAMESPACE, name: catalog, status: Synced},
		{group: apps, version: v1, kind: Deployment, namespace: NAMESPACE, name: catalog, status: %[2]s}]`,
		revision, sync, phase, message, aboutNow)
}

const (
	grafanaInstalled = "Helm install succeeded for release NAMESPACE/grafana.v1 with chart grafana@8.5.1"
	noSuchChart      = "invalid chart reference: failed to get chart version for remote reference: " +
		"no 'grafana' chart with version matching '8.51.0' found"
)

func queueTrigger(queue string) string {
	return "triggers: [{type: rabbitmq, metadata: {queueName: " + queue + `, mode: QueueLength, value: "20", hostFromEnv: AMQP_URL}}]`
}

func scalerConditions(ready string) string {
	return conditionList(ready,
		bareCondition("Active", "False", "ScalerNotActive", "Scaling is not performed because triggers are not active"),
		bareCondition("Fallback", "False", "NoFallbackFound", "No fallbacks are active on this scaled object"))
}

var thumbnailsChart = chart{name: "thumbnails", env: `{name: AMQP_URL, value: "amqps://mq.shop.example:5671"}`}

// scaledToIdle has KEDA take over the workers, and stop them as their queue is empty.
var scaledToIdle = []step{
	applyCustom("keda.sh/v1alpha1", "ScaledObject", "thumbnails",
		"scaleTargetRef: {name: thumbnails}, minReplicaCount: 0, maxReplicaCount: 10, "+queueTrigger("thumbnails")),
	operatorWrites(queueScaler, "scaleTargetKind: apps/v1.Deployment, originalReplicaCount: 1, hpaName: keda-hpa-thumbnails",
		scalerConditions(bareCondition("Ready", "True", "ScaledObjectReady", "ScaledObject is defined correctly and is ready for scaling"))),
	kubectl("scale", "deployment/thumbnails", "--replicas=0"),
	apply(document("autoscaling/v2", "HorizontalPodAutoscaler", "keda-hpa-thumbnails",
		"labels: {app.kubernetes.io/managed-by: keda-operator, scaledobject.keda.sh/name: thumbnails}",
		`spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: thumbnails}, minReplicas: 1, maxReplicas: 10,
		metrics: [{type: External, external: {metric: {name: s0-rabbitmq-thumbnails}, target: {type: AverageValue, averageValue: "20"}}}]}`)),
}

const primaryOfOrders = "cnpg.io/cluster: orders-db, cnpg.io/instanceRole: primary"

var clusterIsReady = timedCondition("Ready", "True", "ClusterIsReady", "Cluster is Ready")

func listenerFor(hostname string) string {
	return fmt.Sprintf("listeners: [{name: http, protocol: HTTP, port: 80, hostname: %q}]", hostname)
}

func gatewayStatus(generation, routes int) step {
	return operatorWrites(publicGateway, "addresses: [{type: IPAddress, value: 192.0.2.10}]",
		conditionList(conditionAt(generation, "Accepted", "True", "Accepted", "The Gateway has been scheduled by Envoy Gateway"),
			conditionAt(generation, "Programmed", "True", "Programmed", "Address assigned to the Gateway, 1/1 envoy replicas available")),
		fmt.Sprintf("listeners: [{name: http, attachedRoutes: %d, %s}]", routes,
			conditionList(conditionAt(generation, "Accepted", "True", "Accepted", "Listener has been successfully translated"))))
}

func routeStatus(accepted, reason, message string) step {
	return operatorWrites(shopRoute, "parents: [{parentRef: {group: gateway.networking.k8s.io, kind: Gateway, name: public}, "+envoyController+", "+
		conditionList(conditionAt(1, "Accepted", accepted, reason, message),
			conditionAt(1, "ResolvedRefs", "True", "ResolvedRefs", "Resolved all the Object references for the Route"))+"}]")
}

const secretInjector = `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: secret-injector}
webhooks:
  - name: inject.secrets.example
    clientConfig: {service: {namespace: NAMESPACE, name: injector, port: 8443, path: /mutate}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAMESPACE}}
    objectSelector: {matchLabels: {secrets.example/inject: "true"}}
    admissionReviewVersions: [v1]
    sideEffects: None`

const routerRights = `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: router, namespace: NAMESPACE}
rules: [{apiGroups: [""], resources: [services, endpoints], verbs: [get, list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: router, namespace: NAMESPACE}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: router}
subjects: [{kind: ServiceAccount, name: router, namespace: NAMESPACE}]`

const cloudDisks = `
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: gp3}
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer`

func envoyLimitedTo(memory string) string {
	return "initContainers: [" + extraContainer("envoy", `while pause 30; do
log "INFO cds: add 1840 cluster(s), remove 0 cluster(s)"
dd if=/dev/zero of=/dev/null bs=48M count=1 2>/dev/null || exit 137
done`, "restartPolicy: Always, resources: {requests: {memory: 16Mi}, limits: {memory: "+memory+"}}") + "]"
}

// The charts that an outage upgrades.
var (
	accountsChart = chart{name: "accounts", replicas: 2, settings: "LOG_LEVEL: info", script: `[ "$APP_VERSION" = 1.0 ] || {
echo 'Traceback (most recent call last):'
echo '  File "/srv/accounts/wsgi.py", line 4, in <module>'
echo "ModuleNotFoundError: No module named 'pkg_resources'"
log "[1] [ERROR] Shutting down: Master"
log "[1] [ERROR] Reason: Worker failed to boot."
exit 3
}
listen
wait`}

	uploadsChart = chart{name: "uploads", replicas: 2, settings: `MAX_BODY_BYTES: "524288", LOG_LEVEL: info`, script: `case $MAX_BODY_BYTES in
*[!0-9]*) log "FATAL envconfig.Process: assigning MAX_BODY_BYTES: strconv.ParseInt: parsing \"$MAX_BODY_BYTES\": invalid syntax"; exit 1 ;;
esac
listen
wait`}

	redisChart = chart{
		name: "redis", kind: "StatefulSet", port: 6379, settings: "REDIS_AOF_ENABLED: 'no'",
		sidecars:     `{name: metrics, image: "registry.example/apps/redis-exporter:1.0", ports: [{name: metrics, containerPort: 9121}]}`,
		servicePorts: "{name: metrics, port: 9121, targetPort: metrics}",
	}

	ordersChart = chart{name: "orders", replicas: 2, pod: "initContainers: [" + extraContainer("liquibase",
		`while [ "$APP_VERSION" != 1.0 ]; do log "INFO [liquibase.lockservice] Waiting for changelog lock...."; pause 10; done
log "INFO Database is up to date, no changesets to execute"`, "env: ["+appVersion+"]") + "]"}

	shippingChart = chart{name: "shipping", script: `if [ "$APP_VERSION" != 1.0 ]; then
mv /app/www/cgi-bin/ready /app/www/cgi-bin/readiness
log "INFO Exposing 3 endpoints beneath base path '/actuator'"
fi
listen
log "INFO Started ShippingApplication in 4.1 seconds"
wait`}

	elasticChart = chart{
		name: "elasticsearch", kind: "StatefulSet", replicas: 2, port: 9200, settings: "ES_JAVA_OPTS: -Xmx16m",
		resources: "requests: {memory: 32Mi}, limits: {memory: 96Mi}",
		pod:       "initContainers: [" + extraContainer("keystore", `log "INFO created the keystore"`, "") + "]",
		script: `heap=${ES_JAVA_OPTS#-Xmx}
log "INFO JVM arguments [$ES_JAVA_OPTS, -XX:+AlwaysPreTouch]"
dd if=/dev/zero of=/dev/null bs="${heap%m}M" count=1 2>/dev/null || exit 137
listen
wait`,
	}

	pricingChart = chart{
		name: "pricing", replicas: 2, settings: `GRPC_LISTEN: "9090"`,
		ports: "{name: grpc, containerPort: 9090}", servicePorts: "{name: grpc, port: 9090, targetPort: grpc}",
		script: `httpd -f -p "$GRPC_LISTEN" -h /app/www &
log "INFO gRPC server listening on :$GRPC_LISTEN"
listen
wait`,
	}

	feedChart = chart{name: "feed", replicas: 2, pod: envoyLimitedTo("128Mi")}

	partnersChart = chart{name: "partners", settings: `STOCK_URL: "http://stock:80/v1"`, script: readyWhile(`if [ -n "$HTTP_PROXY" ]; then
log "ERROR GET $STOCK_URL via proxy $HTTP_PROXY: 503 Service Unavailable (ERR_DNS_FAIL)"; false
else call "$STOCK_URL"; fi`)}

	sessionsChart = chart{
		name: "sessions", kind: "StatefulSet", port: 6379, settings: "MAXMEMORY: 256mb, MAXMEMORY_POLICY: allkeys-lru",
		script: `echo ok >/app/www/result
log "INFO maxmemory $MAXMEMORY, maxmemory-policy $MAXMEMORY_POLICY"
listen
pause 20
[ "$MAXMEMORY_POLICY" != noeviction ] || echo "OOM command not allowed when used memory > 'maxmemory'." >/app/www/result
wait`,
	}

	postgresChart = chart{
		name: "postgres", kind: "StatefulSet", port: 5432, settings: "PASSWORD_ENCRYPTION: md5",
		sidecars: extraContainer("metrics", idles, ""), script: `echo "$PASSWORD_ENCRYPTION" >/app/www/result; listen; wait`,
	}

	invoicingChart = chart{
		name: "invoicing", labels: `ledger-client: "true"`, settings: `LEDGER_URL: "http://ledger:80/v1"`,
		script: servesAnd(`if [ "$APP_VERSION" = 1.0 ]; then call "$LEDGER_URL" && log "INFO POST /invoices 201"; else
log "ERROR POST /invoices 504: Post \"$LEDGER_URL\": dial tcp $LEDGER_SERVICE_HOST:80: i/o timeout"; fi`),
	}

	routerChart = chart{name: "router", pod: "serviceAccountName: router", script: `[ "$APP_VERSION" = 1.0 ] || {
echo "E$(date -u '+%m%d %T').000000       1 reflector.go:158] failed to list *v1.EndpointSlice: endpointslices.discovery.k8s.io is forbidden:" \
"User \"system:serviceaccount:NAMESPACE:router\" cannot list resource \"endpointslices\"" \
"in API group \"discovery.k8s.io\" in the namespace \"NAMESPACE\""
sleep 20
log "ERROR problem running manager: timed out waiting for cache to be synced"
exit 1
}
listen
wait`}

	injectorChart = chart{
		name: "injector", port: 8443, spec: recreate, container: `args: [injector, "--metrics-addr=:9102"]`,
		script: `[ "$APP_VERSION" = 1.0 ] || {
echo "flag provided but not defined: -metrics-addr"
printf 'Usage of /injector:\n  -metrics-bind-address string\n  -tls-cert-file string\n  -tls-key-file string\n'
exit 2
}
listen
wait`,
	}

	suggestChart = chart{name: "suggest", resources: "requests: {cpu: 5m, memory: 64Mi}"}

	diskControllerChart = chart{
		name: "ebs-csi-controller", spec: recreate, settings: "AWS_REGION: eu-west-1, CSI_DRIVER: ebs.csi.aws.com",
		sidecars: extraContainer("csi-provisioner", idles, ""),
		script: `[ -n "$AWS_REGION" ] || { echo "panic: AWS_REGION is not set, and EC2 instance metadata is not available"; exit 2; }
listen
wait`,
	}

	ciliumChart = chart{
		name: "cilium", kind: "DaemonSet", placement: "nodeSelector: {pool: fresh}", pod: "tolerations: [{operator: Exists}]",
		settings: "ROUTING_MODE: tunnel", script: `[ "$ROUTING_MODE" = tunnel ] || {
echo 'level=fatal msg="invalid daemon configuration: native routing cidr must be configured with option --ipv4-native-routing-cidr"'
exit 1
}
listen
wait`,
	}

	walletChart  = chart{name: "wallet"}
	refundsChart = chart{name: "refunds", settings: "LOG_LEVEL: info"}

	rankingChart = chart{
		name: "ranking", replicas: 2, settings: "MODEL: autumn",
		container: "startupProbe: {tcpSocket: {port: main}, periodSeconds: 5, failureThreshold: 60}",
		script:    `[ "$MODEL" = autumn ] || { log "WARN cache miss, loading the model $MODEL"; pause 35; }; listen; wait`,
	}

	reviewsChart = chart{name: "reviews", script: `[ -z "$DB_ADDR" ] || call "$DB_ADDR" || exit 1; listen; wait`}
)

// ticketOutages are a sample of a platform team's pages and tickets, with applications as charts and operators leave them.
// Their answers are model-labelled, and were written before they first ran, without a look at the rules.
// Do not fit an answer to what statusfold says: list a miss in the file of known misses.
var ticketOutages = []outage{{
	// In this first group, a release or a change of settings goes wrong.
	name:    "new-image-lacks-a-module",
	running: []string{accountsChart.installed(), ingressTo("accounts")},
	steps: []step{
		accountsChart.upgrade(func(c *chart) { c.version, c.settings = "1.1", c.settings+", SUPPORT_EMAIL: help@shop.example" }),
		settle, noteOwner("ingress/accounts"),
	},
	ask:   "deployment/accounts",
	root:  workloadOf("accounts"),
	facts: []string{"pkg_resources"},
	edit:  "Deployment/accounts .*image",
}, {
	// Helm writes a large number as a float.
	name:    "number-rendered-as-a-float",
	running: []string{uploadsChart.installed(), ingressTo("uploads")},
	steps: []step{
		noteOwner("deployment/uploads"), settle,
		uploadsChart.upgrade(func(c *chart) { c.settings = `MAX_BODY_BYTES: "1.048576e+07", LOG_LEVEL: info` }),
	},
	ask:   "deployment/uploads",
	root:  "ConfigMap/uploads|" + workloadOf("uploads"),
	facts: []string{"MAX_BODY_BYTES"},
	edit:  "ConfigMap/uploads",
}, {
	name:    "exporter-image-withdrawn",
	running: []string{redisChart.installed(), chartCalling("cart", "DATABASE_URL", "redis://redis:6379/0"), ingressTo("cart")},
	steps: []step{redisChart.upgrade(func(c *chart) {
		c.sidecars = strings.Replace(c.sidecars, "apps/redis-exporter:1.0", "bitnami/redis-exporter:1.67.0", 1)
	})},
	ask:   "ingress/cart",
	root:  workloadOf("redis"),
	facts: []string{"redis-exporter", "not found|does not exist"},
	edit:  "StatefulSet/redis .*image",
}, {
	name:    "migration-lock-left-behind",
	running: []string{ordersChart.installed(), ingressTo("orders")},
	steps:   []step{ordersChart.upgrade(toNextVersion), aWhile, noteOwner("service/orders")},
	ask:     "deployment/orders",
	root:    workloadOf("orders"),
	facts:   []string{"changelog lock"},
	edit:    "Deployment/orders .*image",
}, {
	// The probe is as it was.
	name:    "health-path-moves-in-new-version",
	running: []string{shippingChart.installed()},
	steps:   []step{shippingChart.upgrade(toNextVersion)},
	ask:     "deployment/shipping",
	root:    workloadOf("shipping"),
	facts:   []string{"404", "readiness|probe"},
	edit:    "Deployment/shipping .*image",
}, {
	name:    "heap-raised-above-the-limit",
	running: []string{elasticChart.installed()},
	steps:   []step{elasticChart.upgrade(func(c *chart) { c.settings = "ES_JAVA_OPTS: -Xmx256m" })},
	ask:     "statefulset/elasticsearch",
	root:    "ConfigMap/elasticsearch|" + workloadOf("elasticsearch"),
	facts:   []string{"OOM|memory"},
	edit:    "ConfigMap/elasticsearch",
}, {
	// The probe asks the first port, which stays well.
	name:    "second-port-moves-in-settings",
	running: []string{pricingChart.installed(), chartCalling("checkout", "API_URL", "grpc://pricing:9090"), ingressTo("checkout")},
	steps:   []step{pricingChart.upgrade(func(c *chart) { c.settings = `GRPC_LISTEN: "50051"` })},
	ask:     "ingress/checkout",
	root:    "(Service|ConfigMap)/pricing|" + workloadOf("pricing"),
	facts:   []string{"9090|50051"},
	edit:    "ConfigMap/pricing",
}, {
	// The rollout ends before the proxy first needs its memory.
	name:    "mesh-proxy-trimmed-too-far",
	running: []string{feedChart.installed(), ingressTo("feed")},
	steps:   []step{feedChart.upgrade(func(c *chart) { c.pod = envoyLimitedTo("32Mi") })},
	ask:     "deployment/feed",
	root:    workloadOf("feed"),
	facts:   []string{"envoy", "OOM|memory"},
	edit:    "Deployment/feed .*(resources|memory)",
	flaps:   true,
}, {
	name:    "proxy-set-without-exceptions",
	running: []string{chart{name: "stock"}.installed(), partnersChart.installed()},
	steps: []step{
		partnersChart.upgrade(func(c *chart) { c.settings += `, HTTP_PROXY: "http://proxy.corp.example:3128", NO_PROXY: localhost` }),
		settle, noteOwner("deployment/stock"),
	},
	ask:   "deployment/partners",
	root:  "ConfigMap/partners|" + workloadOf("partners"),
	facts: []string{"proxy"},
	edit:  "ConfigMap/partners",
}, {
	// The Pods read the file again by themselves, so nothing rolls out.
	name: "flag-reaches-every-replica",
	running: []string{ingressTo("storefront"), chart{
		name: "storefront", replicas: 2, files: "new-basket: disabled, banner: winter",
		script: readyWhile(`grep -qx disabled /config/new-basket ||
{ log "ERROR GET / 500: TypeError: Cannot read properties of undefined (reading 'items') at renderNewBasket (basket.js:41)"; false; }`),
	}.installed()},
	steps: []step{patch("configmap/storefront", "data: {new-basket: enabled}"), aWhile, noteOwner("deployment/storefront")},
	ask:   "ingress/storefront",
	root:  "ConfigMap/storefront|" + workloadOf("storefront"),
	facts: []string{"TypeError|new-?basket"},
	edit:  "ConfigMap/storefront",
}, {
	// The cache answers its probe, and refuses writes.
	name:    "cache-stops-evicting",
	running: []string{sessionsChart.installed(), chartQuerying("login", "sessions:6379"), ingressTo("login")},
	steps:   []step{sessionsChart.upgrade(func(c *chart) { c.settings = "MAXMEMORY: 256mb, MAXMEMORY_POLICY: noeviction" })},
	ask:     "ingress/login",
	root:    "ConfigMap/sessions|" + workloadOf("sessions"),
	facts:   []string{"maxmemory|noeviction"},
	edit:    "ConfigMap/sessions",
}, {
	name: "pooler-cannot-log-in",
	running: []string{postgresChart.installed(), chartQuerying("bookings", "pgbouncer:6432"), chart{
		name: "pgbouncer", port: 6432, probe: "tcpSocket: {port: main}", settings: `BACKEND_ADDR: "postgres:5432", AUTH_TYPE: md5`,
		script: servesAnd(fetchResult + `if [ "$result" = scram-sha-256 ]; then
log "ERROR S-0x55d1: shop/shop@$BACKEND_ADDR cannot do SCRAM authentication: wrong password type"
echo "FATAL: server login failed: wrong password type" >/app/www/result
else echo ok >/app/www/result; fi`),
	}.installed()},
	steps: []step{postgresChart.upgrade(func(c *chart) { c.settings = "PASSWORD_ENCRYPTION: scram-sha-256" })},
	ask:   "service/bookings",
	root:  "ConfigMap/(pgbouncer|postgres)|" + workloadOf("(pgbouncer|postgres)"),
	facts: []string{"SCRAM|password"},
	edit:  "ConfigMap/postgres",
}, {
	// The policy is as it was. The new version's script stands in for its dropping the packets.
	name: "release-turns-off-the-client-label",
	running: []string{chart{name: "ledger"}.installed(), invoicingChart.installed(), networkRule("ledger",
		"podSelector: {matchLabels: {"+chartSelector("ledger")+`}}, ingress: [{from: [{podSelector: {matchLabels: {ledger-client: "true"}}}]}]`)},
	steps: []step{invoicingChart.upgrade(func(c *chart) { c.version, c.labels = "1.1", `ledger-client: "false"` })},
	ask:   "service/invoicing",
	root:  "NetworkPolicy/ledger|" + workloadOf("invoicing"),
	facts: []string{"ledger-client|policy|admit|allow"},
	edit:  "Deployment/invoicing .*(label|ledger-client)",
}, {
	name:    "new-version-needs-more-rights",
	running: []string{object("ServiceAccount", "router", ""), routerRights, routerChart.installed()},
	steps:   []step{routerChart.upgrade(toNextVersion)},
	ask:     "deployment/router",
	root:    "Role/router|" + workloadOf("router"),
	facts:   []string{"endpointslices"},
	edit:    "Deployment/router .*image",
}, {
	// The Ingress is another team's, and one of its two paths still works.
	name:    "release-renames-a-shared-service",
	running: []string{chart{name: "portal"}.installed(), chart{name: "help"}.installed(), ingressTo("portal", "help")},
	steps: []step{
		apply(chart{name: "prod-help", upgraded: true}.installed()), settle, kubectl("delete", "deployment/help", "service/help"),
		settle, noteOwner("deployment/portal"),
	},
	ask:   "ingress/portal",
	root:  "Service/help|Ingress/portal",
	facts: []string{absent},
	edit:  "Service/help",
}, {
	// Helm runs the hook before it makes the release's other objects.
	name:    "hook-runs-before-its-account",
	running: []string{chart{name: "crm"}.installed()},
	steps: []step{apply(document("batch/v1", "Job", "crm-migrate",
		`annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: before-hook-creation}`,
		"spec: {"+strings.Replace(jobSpec("backoffLimit: 1", `["true"]`), "restartPolicy:", "serviceAccountName: crm-migrations, restartPolicy:", 1)+"}"))},
	ask:   "job/crm-migrate",
	root:  "ServiceAccount/crm-migrations",
	facts: []string{absent},
	edit:  "Job/crm-migrate",
}, {
	// In this second group, the fault is in what the platform provides.
	name:    "load-test-takes-the-quota",
	running: []string{suggestChart.installed(), object("ResourceQuota", "team", "spec: {hard: {requests.memory: 256Mi}}")},
	steps: []step{
		apply(withEnv(job("load-test", "", shellCommand("trap exit TERM; "+idles)), "resources: {requests: {memory: 160Mi}}")),
		kubectl("wait", "job/load-test", "--for=jsonpath={.status.active}=1", "--timeout=5m"), settle, suggestChart.upgrade(toNextVersion),
	},
	ask:   "deployment/suggest",
	root:  "ResourceQuota/team",
	facts: []string{"memory", "256Mi"},
	edit:  "Job/load-test|Deployment/suggest",
}, {
	name:    "injector-upgrade-stops-a-job",
	running: []string{injectorChart.installed(), secretInjector},
	steps: []step{
		injectorChart.upgrade(toNextVersion), aWhile,
		apply(strings.Replace(job("payroll", "", `["true"]`), "template: {", `template: {metadata: {labels: {secrets.example/inject: "true"}}, `, 1)),
	},
	ask:   "job/payroll",
	root:  workloadOf("injector"),
	facts: []string{"metrics-addr"},
	edit:  "Deployment/injector .*image",
}, {
	name:    "provisioner-is-down",
	running: []string{cloudDisks, diskControllerChart.installed()},
	steps: []step{
		diskControllerChart.upgrade(func(c *chart) { c.settings = `AWS_REGION: "", CSI_DRIVER: ebs.csi.aws.com` }), {pause: 30 * time.Second},
		apply(chart{name: "mongodb", kind: "StatefulSet", port: 27017, mounts: dataMount, spec: strings.Replace(dataClaims, "standard", "gp3", 1)}.installed()),
	},
	ask:   "statefulset/mongodb",
	root:  "ConfigMap/ebs-csi-controller|" + workloadOf("ebs-csi-controller"),
	facts: []string{"AWS_REGION"},
	edit:  "ConfigMap/ebs-csi-controller",
}, {
	// The other two Nodes each have a replica already.
	name:    "node-left-cordoned-after-patching",
	running: []string{chart{name: "edge", replicas: 3, placement: oneOnEachNode("edge", "patched")}.installed(), ingressTo("edge")},
	steps:   []step{kubectl("drain", "node-3"), settle, noteOwner("deployment/edge")},
	ask:     "deployment/edge",
	root:    "Node/node-3",
	facts:   []string{"cordon|unschedulable"},
	edit:    "Node/node-3 .*unschedulable",
}, {
	name: "spot-node-takes-one-member",
	running: []string{chart{
		name: "rabbitmq", kind: "StatefulSet", replicas: 3, port: 5672, placement: oneOnEachNode("rabbitmq", "spot"),
		mounts: dataMount, spec: dataClaims + ", podManagementPolicy: Parallel",
	}.installed()},
	steps: []step{noteOwner("statefulset/rabbitmq"), {cutPower: "node-4"}},
	ask:   "statefulset/rabbitmq",
	root:  "Node/node-4",
	facts: []string{"stopped posting|not ready|unreachable"},
	edit:  noEdit,
}, {
	// Cilium's operator taints a Node whose agent is not ready.
	name:    "network-agent-keeps-pods-off",
	running: []string{ciliumChart.installed(), chart{name: "transcoder", placement: "nodeSelector: {pool: fresh}"}.installed()},
	steps: []step{
		ciliumChart.upgrade(func(c *chart) { c.settings = "ROUTING_MODE: native" }), {pause: 20 * time.Second},
		kubectl("taint", "node", "node-5", "node.cilium.io/agent-not-ready:NoSchedule", "--field-manager=cilium-operator"), settle,
		kubectl("scale", "deployment/transcoder", "--replicas=2"),
	},
	ask:   "deployment/transcoder",
	root:  "(Pod|DaemonSet|ConfigMap)/cilium",
	facts: []string{"routing"},
	edit:  "ConfigMap/cilium",
}, {
	// The controller that would remove the finalizer does not.
	name:    "uninstall-hangs-on-the-ingress",
	running: []string{chart{name: "preview"}.installed(), strings.Replace(ingressTo("preview"), "metadata: {", "metadata: {finalizers: [ingress.k8s.aws/resources], ", 1)},
	steps:   []step{kubectl("delete", "ingress/preview", "service/preview", "deployment/preview", "--wait=false")},
	ask:     "ingress/preview",
	root:    "Ingress/preview",
	facts:   []string{"ingress.k8s.aws/resources"},
	edit:    noEdit + "|Ingress/preview",
}, {
	// In this third group, nobody edited anything that matters and can be seen.
	// The Node has the image, but must ask the registry again after one crash.
	name: "registry-token-expires",
	running: []string{
		object("Secret", "registry-token", `type: kubernetes.io/dockerconfigjson, stringData: {".dockerconfigjson": '{"auths": {}}'}`),
		strings.Replace(chart{
			name: "notifier", container: "imagePullPolicy: Always", pod: "imagePullSecrets: [{name: registry-token}]",
			script: diesWhenMarked("/tmp/broken", "fatal error: concurrent map writes"),
		}.installed(), "registry.example", "private.example", 1),
	},
	steps: []step{{refuse: "private.example"}, breakFromOutside("deployment/notifier")},
	ask:   "service/notifier",
	root:  "Registry/private.example|Secret/registry-token|Pod/notifier-",
	facts: []string{"401|unauthorized"},
	edit:  noEdit,
}, {
	name: "one-replica-has-a-corrupt-disk",
	running: []string{chart{
		name: "prometheus", kind: "StatefulSet", replicas: 2, port: 9090, files: `prometheus.yml: "global: {scrape_interval: 30s}"`,
		mounts: dataMount, spec: dataClaims, sidecars: extraContainer("config-reloader", idles, ""),
		script: diesWhenMarked("/data/torn", `level=error msg="opening storage failed: /data/chunks_head/000412: invalid magic number 0"`),
	}.installed()},
	steps: []step{noteOwner("service/prometheus"), settle, execute("pod/prometheus-1", "touch", "/data/torn")},
	ask:   "statefulset/prometheus",
	root:  "Pod/prometheus-1|PersistentVolumeClaim/data-prometheus-1",
	facts: []string{"opening storage failed|magic number"},
	edit:  noEdit,
}, {
	name: "collector-fails-on-one-node",
	running: []string{chart{
		name: "promtail", kind: "DaemonSet", files: `promtail.yaml: "positions: {filename: /scratch/positions.yaml}"`,
		mounts: scratchMount, volumes: scratchVolume,
		script: diesWhenMarked("/scratch/full", `level=error msg="error creating promtail" error="failed to make file target manager: too many open files"`),
	}.installed()},
	steps: []step{execute("daemonset/promtail", "touch", "/scratch/full")},
	ask:   "daemonset/promtail",
	root:  "Pod/promtail-",
	facts: []string{"too many open files"},
	edit:  noEdit,
}, {
	name: "managed-database-stops-answering",
	running: []string{
		object("Service", "loyalty-db", "spec: {type: ExternalName, externalName: loyalty.eu-west-1.rds.example}"), ingressTo("loyalty"),
		chart{
			name: "loyalty", settings: `DB_HOST: loyalty-db, DB_PORT: "5432"`, sidecars: extraContainer("otel-agent", idles, ""),
			script: readyWhile(unlessBroken(`ERROR connection to server at "loyalty-db" (192.0.2.40), port 5432 failed: Connection timed out`)),
		}.installed(),
	},
	steps: []step{breakFromOutside("deployment/loyalty"), settle, noteOwner("ingress/loyalty")},
	ask:   "ingress/loyalty",
	root:  `Service/loyalty-db|\w+/loyalty\.eu-west-1|` + workloadOf("loyalty"),
	facts: []string{`loyalty-db|rds\.example`},
	edit:  noEdit,
}, {
	name: "traffic-peak-trips-liveness",
	running: []string{ingressTo("tickets"), chart{
		name: "tickets", mounts: scratchMount, volumes: scratchVolume,
		container: "livenessProbe: {httpGet: {path: /cgi-bin/ready, port: main}, initialDelaySeconds: 20, timeoutSeconds: 5, failureThreshold: 4}",
		script: "sed -i '2i [ ! -e /scratch/busy ] || sleep 9' /app/www/cgi-bin/ready\n" +
			servesAnd(`[ ! -e /scratch/busy ] || log "WARN all 16 worker threads are busy, 412 requests queued"`),
	}.installed()},
	steps: []step{execute("deployment/tickets", "touch", "/scratch/busy")},
	ask:   "ingress/tickets",
	root:  workloadOf("tickets"),
	facts: []string{"liveness", "deadline|timed? ?out|busy"},
	edit:  noEdit,
	flaps: true,
}, {
	// It crashes once, and then waits for somebody to unseal it.
	name: "vault-comes-back-sealed",
	running: []string{chartCalling("payouts", "API_URL", "http://vault:8200/v1/transit"), ingressTo("payouts"), chart{
		name: "vault", kind: "StatefulSet", port: 8200, mounts: scratchMount, volumes: scratchVolume,
		script: listenUnready + `while [ -e /scratch/crashed ]; do
log "[INFO]  core: security barrier is sealed, waiting for unseal keys"
pause 10
done
: >/tmp/ready
until [ -e /scratch/crashed ]; do pause 5; done
exit 2`,
	}.installed()},
	steps: []step{execute("pod/vault-0", "touch", "/scratch/crashed")},
	ask:   "ingress/payouts",
	root:  workloadOf("vault"),
	facts: []string{"sealed"},
	edit:  noEdit,
}, {
	name: "rotated-key-is-refused",
	running: []string{
		object("Secret", "bank-api", "stringData: {key: first}"),
		withEnv(cronJob("settlement", "concurrencyPolicy: Forbid", jobSpec("backoffLimit: 0", shellCommand(`log "INFO sending 312 transfers"
[ "$BANK_KEY" = first ] || { log "ERROR POST https://api.bank.example/v2/batches: 401 Unauthorized: invalid API key"; exit 1; }`))),
			"env: [{name: BANK_KEY, valueFrom: {secretKeyRef: {name: bank-api, key: key}}}]"),
	},
	steps: []step{patch("secret/bank-api", "stringData: {key: second}")},
	ask:   "cronjob/settlement",
	root:  "Secret/bank-api|(CronJob|Job|Pod)/settlement",
	facts: []string{"401|invalid API key"},
	edit:  noEdit,
	flaps: true,
}, {
	name: "export-outgrows-its-memory",
	running: []string{
		chart{name: "warehouse", kind: "StatefulSet", port: 5432, script: answersWell}.installed(),
		withEnv(cronJob("export", "concurrencyPolicy: Forbid", jobSpec("backoffLimit: 0", shellCommand(fetchResult+`log "INFO loading the table orders"
[ "$result" != large ] || dd if=/dev/zero of=/dev/null bs=200M count=1 2>/dev/null || exit 137
log "INFO wrote orders.parquet"`))), `env: [{name: BACKEND_ADDR, value: "warehouse:5432"}], resources: {limits: {memory: 64Mi}}`),
	},
	steps: []step{answerWith("pod/warehouse-0", "large", "LOG:  checkpoint complete")},
	ask:   "cronjob/export",
	root:  "(CronJob|Job|Pod)/export",
	facts: []string{"OOM|memory"},
	edit:  noEdit,
	flaps: true,
}, {
	// In this fourth group, an operator takes part. The steps write what it would, but for owner references.
	name: "issuer-loses-its-key",
	running: []string{
		customKind("cert-manager.io/v1", "Issuer", "issuers", "Namespaced"),
		customKind("cert-manager.io/v1", "Certificate", "certificates", "Namespaced"),
		object("Secret", "root-ca", "stringData: {tls.crt: placeholder}"), walletChart.installed(),
	},
	steps: []step{
		applyCustom("cert-manager.io/v1", "Issuer", "internal-ca", "ca: {secretName: root-ca}"),
		operatorWrites(caIssuer, conditionList(conditionAt(1, "Ready", "True", "KeyPairVerified", "Signing CA verified"))), settle,
		editCustom(caIssuer, "ca: {secretName: root-ca-next}"),
		operatorWrites(caIssuer, conditionList(conditionAt(2, "Ready", "False", "ErrGetKeyPair",
			`Error getting keypair for CA issuer: secrets "root-ca-next" not found`))), settle,
		applyCustom("cert-manager.io/v1", "Certificate", "wallet",
			"secretName: wallet-tls, dnsNames: [wallet.NAMESPACE.svc], issuerRef: {group: cert-manager.io, kind: Issuer, name: internal-ca}"),
		operatorWrites("certificates.cert-manager.io/wallet", "nextPrivateKeySecretName: wallet-cf4pn", conditionList(
			conditionAt(1, "Issuing", "True", "DoesNotExist", "Issuing certificate as Secret does not exist"),
			conditionAt(1, "Ready", "False", "DoesNotExist", "Issuing certificate as Secret does not exist"))),
		walletChart.upgrade(func(c *chart) {
			c.mounts, c.volumes = "{name: tls, mountPath: /tls}", "{name: tls, secret: {secretName: wallet-tls}}"
		}),
	},
	ask:   "deployment/wallet",
	root:  "Issuer/internal-ca|Secret/root-ca-next",
	facts: []string{"root-ca-next|" + absent},
	edit:  "Issuer/internal-ca",
}, {
	name: "external-secret-never-syncs",
	running: []string{
		customKind("external-secrets.io/v1", "SecretStore", "secretstores", "Namespaced"),
		customKind("external-secrets.io/v1", "ExternalSecret", "externalsecrets", "Namespaced"), refundsChart.installed(),
	},
	steps: []step{
		applyCustom("external-secrets.io/v1", "SecretStore", "aws", "provider: {aws: {service: SecretsManager, region: eu-west-1}}"),
		operatorWrites("secretstores.external-secrets.io/aws", "capabilities: ReadWrite",
			conditionList(timedCondition("Ready", "True", "Valid", "store validated"))), settle,
		applyCustom("external-secrets.io/v1", "ExternalSecret", "refunds", `refreshInterval: 1h, secretStoreRef: {kind: SecretStore, name: aws},
			target: {name: refunds-keys, creationPolicy: Owner}, data: [{secretKey: key, remoteRef: {key: prod/refund/psp}}]`),
		operatorWrites("externalsecrets.external-secrets.io/refunds",
			conditionList(timedCondition("Ready", "False", "SecretSyncedError", "could not get secret data from provider"))),
		refundsChart.upgrade(func(c *chart) {
			c.version, c.env = "1.1", "{name: PSP_KEY, valueFrom: {secretKeyRef: {name: refunds-keys, key: key}}}"
		}),
	},
	ask:   "deployment/refunds",
	root:  "ExternalSecret/refunds",
	facts: []string{"provider|SecretSyncedError"},
	edit:  "ExternalSecret/refunds",
}, {
	// A new common label reaches the Service's selector, and cannot reach the Deployment's.
	name: "sync-applies-only-half",
	running: []string{
		customKind("argoproj.io/v1alpha1", "Application", "applications", "Namespaced"),
		strings.NewReplacer("meta.helm.sh/release-name: prod, meta.helm.sh/release-namespace: NAMESPACE", "",
			"app.kubernetes.io/managed-by: Helm", "argocd.argoproj.io/instance: catalog").Replace(chart{name: "catalog", replicas: 2}.installed()),
		ingressTo("catalog"),
	},
	steps: []step{
		applyCustom("argoproj.io/v1alpha1", "Application", "catalog", `project: default, syncPolicy: {automated: {prune: true}},
			source: {repoURL: "https://git.example/shop/deploy.git", path: catalog, targetRevision: main},
			destination: {server: "https://kubernetes.default.svc", namespace: NAMESPACE}`),
		operatorWrites(argoCatalog, argoStatus("c41f9ab", "Synced", "Succeeded", "successfully synced (all tasks run)")), aWhile,
		kubectl("patch", "service/catalog", "--field-manager=argocd-controller", "--patch", "spec: {selector: {app.kubernetes.io/part-of: shop}}"),
		operatorWrites(argoCatalog, argoStatus("d7b20fe", "OutOfSync", "Failed", selectorIsImmutable), conditionList(
			fmt.Sprintf("{type: SyncError, message: %q, lastTransitionTime: %s}", "Failed sync attempt to d7b20fe: "+selectorIsImmutable, aboutNow))),
	},
	ask:   "ingress/catalog",
	root:  "(Service|Application)/catalog",
	facts: []string{"part-of"},
	edit:  "Service/catalog .*selector",
}, {
	// The old version keeps running.
	name: "chart-version-does-not-exist",
	running: []string{
		customKind("helm.toolkit.fluxcd.io/v2", "HelmRelease", "helmreleases", "Namespaced"),
		customKind("source.toolkit.fluxcd.io/v1", "HelmChart", "helmcharts", "Namespaced"),
		customKind("source.toolkit.fluxcd.io/v1", "HelmRepository", "helmrepositories", "Namespaced"),
		chart{name: "grafana", labels: "helm.toolkit.fluxcd.io/name: grafana"}.installed(),
	},
	steps: []step{
		applyCustom("source.toolkit.fluxcd.io/v1", "HelmRepository", "charts", `interval: 1h, url: "https://charts.example"`),
		operatorWrites("helmrepositories.source.toolkit.fluxcd.io/charts", "observedGeneration: 1",
			conditionList(conditionAt(1, "Ready", "True", "Succeeded", "stored artifact: revision 'sha256:83a3c595'"))),
		applyCustom("helm.toolkit.fluxcd.io/v2", "HelmRelease", "grafana",
			`interval: 5m, chart: {spec: {chart: grafana, version: "8.5.1", sourceRef: {kind: HelmRepository, name: charts}}}`),
		applyCustom("source.toolkit.fluxcd.io/v1", "HelmChart", "NAMESPACE-grafana",
			`interval: 5m, chart: grafana, version: "8.5.1", sourceRef: {kind: HelmRepository, name: charts}`),
		operatorWrites(grafanaSource, "observedGeneration: 1",
			conditionList(conditionAt(1, "Ready", "True", "ChartPullSucceeded", "pulled 'grafana' chart with version '8.5.1'"))),
		operatorWrites(grafanaRelease, "observedGeneration: 1, helmChart: NAMESPACE/NAMESPACE-grafana", conditionList(
			conditionAt(1, "Ready", "True", "InstallSucceeded", grafanaInstalled), conditionAt(1, "Released", "True", "InstallSucceeded", grafanaInstalled))),
		settle, editCustom(grafanaRelease, `chart: {spec: {version: "8.51.0"}}`),
		kubectl("patch", grafanaSource, "--type=merge", "--field-manager=helm-controller", "--patch", `spec: {version: "8.51.0"}`),
		operatorWrites(grafanaSource, "observedGeneration: 2", conditionList(
			conditionAt(2, "Stalled", "True", "InvalidChartReference", noSuchChart), conditionAt(2, "Ready", "False", "InvalidChartReference", noSuchChart),
			conditionAt(2, "FetchFailed", "True", "InvalidChartReference", noSuchChart))),
		operatorWrites(grafanaRelease, conditionList(
			conditionAt(2, "Reconciling", "True", "Progressing", "Fulfilling prerequisites"),
			conditionAt(2, "Ready", "False", "SourceNotReady", "HelmChart 'NAMESPACE/NAMESPACE-grafana' is not ready: "+noSuchChart),
			conditionAt(1, "Released", "True", "InstallSucceeded", grafanaInstalled))),
	},
	ask:   "helmrelease/grafana",
	root:  "HelmRelease/grafana|HelmChart/",
	facts: []string{`8\.51\.0`},
	edit:  "HelmRelease/grafana .*(chart|version)",
}, {
	name:    "scaler-cannot-wake-the-workers",
	running: []string{customKind("keda.sh/v1alpha1", "ScaledObject", "scaledobjects", "Namespaced"), thumbnailsChart.installed()},
	steps: slices.Concat(scaledToIdle, []step{
		aWhile, editCustom(queueScaler, queueTrigger("thumbnail-jobs")),
		operatorWrites(queueScaler,
			scalerConditions(bareCondition("Ready", "False", "TriggerError", "Triggers defined in ScaledObject are not working correctly"))),
	}),
	ask:   "deployment/thumbnails",
	root:  "ScaledObject/thumbnails",
	facts: []string{"trigger"},
	edit:  "ScaledObject/thumbnails .*triggers",
}, {
	// The operator still calls the cluster healthy.
	name: "database-stops-archiving",
	running: []string{
		customKind("postgresql.cnpg.io/v1", "Cluster", "clusters", "Namespaced"),
		document("v1", "Pod", "orders-db-1", "labels: {"+primaryOfOrders+"}", "spec: {nodeSelector: {pool: general}, containers: ["+
			extraContainer("postgres", servesAnd(`[ ! -e /tmp/broken ] || log "ERROR Barman cloud WAL archiver exception: Access Denied"`),
				`env: [{name: PORT, value: "5432"}]`)+"]}"),
		object("Service", "orders-db-rw", "spec: {selector: {"+primaryOfOrders+"}, ports: [{port: 5432}]}"),
	},
	steps: []step{
		kubectl("wait", "pod/orders-db-1", "--for=condition=Ready", "--timeout=5m"),
		applyCustom("postgresql.cnpg.io/v1", "Cluster", "orders-db",
			`instances: 1, storage: {size: 8Gi}, backup: {barmanObjectStore: {destinationPath: "s3://shop-backups/orders"}}`),
		operatorWrites(ordersCluster, "phase: Cluster in healthy state, instances: 1, readyInstances: 1, instanceNames: [orders-db-1]",
			"currentPrimary: orders-db-1, targetPrimary: orders-db-1, writeService: orders-db-rw", conditionList(clusterIsReady,
				timedCondition("ContinuousArchiving", "True", "ContinuousArchivingSuccess", "Continuous archiving is working"))), aWhile,
		editCustom(ordersCluster, `backup: {barmanObjectStore: {destinationPath: "s3://shop-backups-eu/orders"}}`), breakFromOutside("pod/orders-db-1"),
		operatorWrites(ordersCluster, conditionList(clusterIsReady, timedCondition("ContinuousArchiving", "False", "ContinuousArchivingFailing",
			"unexpected failure invoking barman-cloud-wal-archive: exit status 4"))),
	},
	ask:   "cluster/orders-db",
	root:  "(Cluster|Pod)/orders-db",
	facts: []string{"archiv"},
	edit:  "Cluster/orders-db .*(backup|destinationPath)",
}, {
	name: "listener-no-longer-matches-route",
	running: []string{
		customKind(gatewayAPI, "GatewayClass", "gatewayclasses", "Cluster"), customKind(gatewayAPI, "Gateway", "gateways", "Namespaced"),
		customKind(gatewayAPI, "HTTPRoute", "httproutes", "Namespaced"), chart{name: "shop"}.installed(),
	},
	steps: []step{
		apply("\napiVersion: " + gatewayAPI + "\nkind: GatewayClass\nmetadata: {name: envoy}\nspec: {" + envoyController + "}"),
		operatorWrites("gatewayclasses.gateway.networking.k8s.io/envoy", conditionList(conditionAt(1, "Accepted", "True", "Accepted", "Valid GatewayClass"))),
		applyCustom(gatewayAPI, "Gateway", "public", "gatewayClassName: envoy, "+listenerFor("*.shop.example")),
		applyCustom(gatewayAPI, "HTTPRoute", "shop", `parentRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: public}],
			hostnames: [www.shop.example], rules: [{backendRefs: [{group: "", kind: Service, name: shop, port: 80, weight: 1}]}]`),
		gatewayStatus(1, 1), routeStatus("True", "Accepted", "Route is accepted"), {pause: 20 * time.Second},
		editCustom(publicGateway, listenerFor("*.eu.shop.example")), gatewayStatus(2, 0),
		routeStatus("False", "NoMatchingListenerHostname", "There were no hostname intersections between the HTTPRoute and this parent ref's Listener(s)."),
		noteOwner("service/shop"),
	},
	ask:   "httproute/shop",
	root:  "Gateway/public|HTTPRoute/shop",
	facts: []string{"hostname"},
	edit:  "Gateway/public .*(listeners|hostname)",
}, {
	// This last group looks alarming, and has no fault. This one uses the definition of scaler-cannot-wake-the-workers.
	name:    "workers-idle-at-zero",
	running: []string{thumbnailsChart.installed()},
	steps:   scaledToIdle,
	ask:     "deployment/thumbnails",
}, {
	name:    "release-warms-up-slowly",
	running: []string{rankingChart.installed(), ingressTo("ranking")},
	steps:   []step{rankingChart.upgrade(func(c *chart) { c.version, c.settings = "1.1", "MODEL: winter" })},
	ask:     "ingress/ranking",
}, {
	name:    "app-restarts-until-its-proxy-is-up",
	running: []string{reviewsChart.installed(), ingressTo("reviews")},
	steps: []step{reviewsChart.upgrade(func(c *chart) {
		c.env, c.sidecars = `{name: DB_ADDR, value: "127.0.0.1:5432"}`, extraContainer("sql-proxy", "pause 10; PORT=5432; listen; wait", "")
	})},
	ask: "deployment/reviews",
}, {
	name: "planned-switchover",
	running: []string{
		chart{name: "mysql", kind: "StatefulSet", replicas: 2, port: 3306}.installed(),
		object("Service", "mysql-primary", "spec: {selector: {statefulset.kubernetes.io/pod-name: mysql-0}, ports: [{port: 3306}]}"),
		chartCalling("wiki", "DATABASE_URL", "mysql://mysql-primary:3306/wiki"),
	},
	steps: []step{
		kubectl("delete", "pod/mysql-0", "--wait=false"), patch("service/mysql-primary", "spec: {selector: {statefulset.kubernetes.io/pod-name: mysql-1}}"),
	},
	ask: "service/wiki",
}, {
	name: "long-backfill-retries-and-goes-on",
	steps: []step{apply(job("backfill", "activeDeadlineSeconds: 14400", shellCommand(`trap exit TERM
for batch in $(seq 900); do
[ $((batch % 5)) != 0 ] || log "WARN batch $batch: deadlock detected, retrying"
log "INFO batch $batch of 900 done"
pause 10
done`)))},
	ask: "job/backfill",
}, {
	name: "staging-sleeps-for-the-night",
	running: []string{
		chart{name: "mariadb", kind: "StatefulSet", port: 3306}.installed(), chartCalling("cms", "DATABASE_URL", "mysql://mariadb:3306/cms"),
		strings.Replace(cronJob("sitemap", "", jobSpec("", `["true"]`)), "* * * * *", "0 3 * * *", 1),
	},
	steps: []step{
		patch("cronjob/sitemap", "spec: {suspend: true}"),
		patch("deployment/cms", `{"metadata": {"annotations": {"downscaler/original-replicas": "1"}}, "spec": {"replicas": 0}}`),
		patch("statefulset/mariadb", `{"metadata": {"annotations": {"downscaler/original-replicas": "1"}}, "spec": {"replicas": 0}}`),
	},
	ask: "deployment/cms",
}}
