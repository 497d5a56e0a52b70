package deploy_test

import (
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/statusfold/statusfold/deploy"
	"github.com/statusfold/statusfold/examples"
	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

// exampleKinds is what the examples' rollups need beyond the built-in projections' kinds.
const exampleKinds = `
rbac:
  read: [{apiGroups: [apps], resources: [deployments]}]
  rollupParents: [{apiGroups: [""], resources: [services]}, {apiGroups: [kuadrant.io], resources: [dnspolicies]}]
`

func TestChartOnACluster(t *testing.T) {
	t.Parallel()
	options := testenv.Options(t)
	// OpenShift has it on, and it asks more rights of whoever sets an owner.
	options.Args = []string{"--enable-admission-plugins=OwnerReferencesPermissionEnforcement"}
	server := ensure.Value(local.StartKube(t.Context(), options))(t)
	t.Cleanup(func() { ensure.OK(t, server.Close()) })
	kube := &testenv.Cluster{Kube: server, Client: ensure.Value(local.NewClient(server.Config()))(t)}
	kube.InstallCRDs(t, "dnspolicy", "firewall", "placement", "transitions")

	t.Run("kubectl apply -k", func(t *testing.T) {
		run(t, nil, "kubectl", "--kubeconfig", kube.Kubeconfig(), "--cache-dir", t.TempDir(), "apply", "--server-side", "-k", "deploy/manifests")
		ensure.Same(t, "Deployments", 3, len(kube.List(t, "deployment", "statusfold")))
	})
	kube.ApplyFS(t, deploy.CRDs)
	kube.ApplyFS(t, examples.FS)

	t.Run("with everything on", func(t *testing.T) {
		for kind, plural := range map[string]string{"ServiceMonitor": "servicemonitors", "PrometheusRule": "prometheusrules"} {
			kube.Apply(t, fmt.Sprintf(`{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "%[2]s.monitoring.coreos.com"},
				"spec": {"group": "monitoring.coreos.com", "scope": "Namespaced", "names": {"kind": %[1]q, "plural": %[2]q}, "versions": [{"name": "v1", "served": true,
				"storage": true, "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`, kind, plural))
		}
		i := install(t, kube, everything)
		ensure.Same(t, "the alerts' groups", 2, len(kube.Get(t, "prometheusrule", i.namespace+"/statusfold-monitoring").Object["spec"].(map[string]any)["groups"].([]any)))
		pod := i.pods["statusfold-writer"]
		pod.Spec.Containers[0].SecurityContext.Capabilities = nil
		if err := i.admit(pod); err == nil || !strings.Contains(err.Error(), "PodSecurity") {
			t.Errorf("the namespace does not enforce the restricted profile: %v", err)
		}
	})
	t.Run("helm upgrade back to shadow mode", func(t *testing.T) {
		namespace := kube.Namespace(t)
		helm := func(verb string, flags ...string) {
			run(t, []string{"KUBECACHEDIR=" + t.TempDir()},
				append([]string{"helm", verb, "statusfold", "deploy/chart", "--kubeconfig", kube.Kubeconfig(), "-n", namespace}, flags...)...)
		}
		mayWrite := func() bool { return kube.Get(t, "clusterrolebinding", namespace+":statusfold-writer:dnspolicy") != nil }
		passwords := func() any { return kube.Get(t, "secret", namespace+"/statusfold-trial").Object["data"] }
		helm("install", "--set", "trial.enabled=true", "--set", "write={dnspolicy}")
		before := passwords()
		ensure.Same(t, "the right to write, at first", true, mayWrite())
		helm("upgrade", "--reuse-values", "--set-json", "write=[]")
		ensure.Same(t, "the right to write, afterwards", false, mayWrite())
		ensure.Same(t, "the trial's passwords", before, passwords())
	})
	t.Run("a Secret that would notify nobody", func(t *testing.T) { testNotificationSecret(t, kube) })
	t.Run("a trial in shadow mode", func(t *testing.T) { testShadowMode(t, kube) })
	t.Run("a hub in write mode and a member", func(t *testing.T) { testWriteMode(t, kube) })
}

func testNotificationSecret(t *testing.T, kube *testenv.Cluster) {
	namespace := kube.Namespace(t)
	dryRun := func() ([]byte, error) {
		return tryRun(t, []string{"KUBECACHEDIR=" + t.TempDir()}, "helm", "template", "statusfold", "deploy/chart",
			"--dry-run=server", "--kubeconfig", kube.Kubeconfig(), "-n", namespace, "--set=notifications.secret=receivers")
	}
	// Only a volume makes a Pod wait for a Secret whose keys are all optional.
	ensure.OK(t, containsAll(string(ensure.Value(dryRun())(t)), "secretName: receivers"))

	kube.Apply(t, `{apiVersion: v1, kind: Secret, metadata: {name: receivers, namespace: `+namespace+`},
		stringData: {url: "http://alertmanager:9093"}}`)
	_, err := dryRun()
	ensure.OK(t, containsAll(fmt.Sprint(err), "Secret receivers has none of the keys alertmanager-url"))

	kube.Patch(t, "secret", namespace+"/receivers", `stringData: {alertmanager-url: "http://alertmanager:9093"}`)
	ensure.Value(dryRun())(t)
}

func testShadowMode(t *testing.T, kube *testenv.Cluster) {
	i, n := install(t, kube, exampleKinds+"trial: {enabled: true}\nserve: {enabled: true}"), newNetwork(t)
	n.hosts = []string{"statusfold-nats", "statusfold-postgres"}
	ensure.Same(t, "the trial's Services", []string{"aggregator", "nats", "postgres", "serve", "watcher", "writer"}, i.names("Service"))
	database := n.startPostgres(i.container("statusfold-postgres", "statusfold-postgres", i.pods["statusfold-postgres"].Spec.Containers[0]))
	i.start(n, "", "nats", "aggregator", "watcher", "writer", "serve")

	awaitSync(t, database, "local", "drifted")
	awaitRows(t, database, "SELECT verb FROM audit.writes")
	for _, component := range []string{"writer", "watcher"} {
		client := i.clientOf(component)
		policies := ensure.Value(client.Resource(t.Context(), "dnspolicy", "shop"))(t)
		ensure.Value(policies.List(t.Context(), metav1.ListOptions{}))(t)
		_, err := policies.Patch(t.Context(), "web", types.MergePatchType, []byte(`{"status": {"observedGeneration": 7}}`), metav1.PatchOptions{}, "status")
		if !apierrors.IsForbidden(err) {
			t.Errorf("the %s's write: got %v, want it forbidden", component, err)
		}
	}
	if _, err := ensure.Value(i.clientOf("aggregator").Resource(t.Context(), "dnspolicy", "shop"))(t).List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("the aggregator's list: got %v, want it forbidden", err)
	}
}

func testWriteMode(t *testing.T, kube *testenv.Cluster) {
	n, d := newNetwork(t), newDatabase(t, "CREATEROLE")
	ca := startDocumentedNATS(n)
	n.hosts = append(n.hosts, "postgres")
	postgresPort := hostAndPort.FindStringSubmatch(d.owner)
	n.ports["postgres:5432"] = postgresPort[3]
	inCluster := strings.NewReplacer(postgresPort[0], "@postgres:5432").Replace

	const tls = "{nats: {filesSecret: nats-tls, files: {ca: ca.crt}}}"
	hub := install(t, kube, exampleKinds+"cluster: paris\nwrite: [all]\nwatcher: "+tls+"\naggregator: "+tls)
	member := install(t, kube, exampleKinds+"cluster: osaka\nmode: member\nwatcher: "+tls)
	ensure.Same(t, "a member's Deployments", []string{"watcher", "writer"}, member.names("Deployment"))
	hub.secrets["statusfold-aggregator"] = map[string]string{"nats-url": natsURL("aggregator"), "postgres-url": inCluster(d.owner)}
	for cluster, i := range map[string]*installation{"paris": hub, "osaka": member} {
		i.secrets["nats-tls"] = map[string]string{"ca.crt": ca}
		i.secrets["statusfold-watcher"] = map[string]string{"nats-url": natsURL(cluster)}
		i.secrets["statusfold-writer"] = map[string]string{"postgres-url": inCluster(d.grant("writer", cluster, "--cluster", cluster))}
	}
	hub.start(n, "paris-", "aggregator", "watcher", "writer")
	awaitSync(t, d.owner, "paris", "synced")

	// The member watches the same API server, and so is a second opinion on what the hub wrote.
	member.start(n, "osaka-", "watcher", "writer")
	awaitSync(t, d.owner, "osaka", "synced")

	kube.Patch(t, "node", "worker-1", "metadata: {labels: {role: database}}")
	kube.Patch(t, "node", "worker-2", "metadata: {labels: null}")
	kube.Patch(t, "ingressset", "web/shop", `spec: {ingresses: [{name: shop-api, spec: {defaultBackend: {service: {name: api, port: {number: 80}}}}}]}`)
	awaitRows(t, d.owner, `SELECT DISTINCT concat_ws(' ', cluster, kind, verb, outcome) COLLATE "C" FROM audit.writes WHERE outcome <> 'conflict' ORDER BY 1`,
		"paris DNSPolicy update-status ok",
		"paris Ingress create ok", "paris Ingress delete ok", "paris Ingress update ok",
		"paris IngressNodeFirewall update-status ok",
		"paris IngressNodeFirewallNodeState create ok", "paris IngressNodeFirewallNodeState delete ok",
		"paris IngressNodeFirewallNodeState update ok", "paris IngressNodeFirewallNodeState update-status ok",
		"paris IngressSet update-status ok", "paris Policy update-status ok", "paris Service update-status ok", "paris StatusRollup update-status ok")
	awaitSync(t, d.owner, "paris", "synced")

	for _, component := range []string{"watcher", "writer"} {
		if lease := kube.Get(t, "lease", hub.namespace+"/statusfold-"+component+"-paris"); lease == nil {
			t.Errorf("the %s holds no Lease", component)
		}
		if log := n.log("paris-" + component); strings.Contains(log, "forbidden") || strings.Contains(log, "Permissions Violation") {
			t.Errorf("the %s was refused something:\n%s", component, log)
		}
		if _, err := ensure.Value(hub.clientOf(component).Resource(t.Context(), "secret", hub.namespace))(t).List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
			t.Errorf("the %s's list of Secrets: got %v, want it forbidden", component, err)
		}
	}
}
