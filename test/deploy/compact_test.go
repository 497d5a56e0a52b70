package deploy_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/internal/platform/tunnel"
	"github.com/statusfold/statusfold/test/testenv"
)

// podNetwork takes the API server's connections to Pods, as konnectivity would, and leads them to local ports.
type podNetwork struct{ routes sync.Map }

func (p *podNetwork) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, port, _ := net.SplitHostPort(r.RequestURI)
	route, known := p.routes.Load(port)
	if !known {
		http.Error(w, "no route", http.StatusBadGateway)
		return
	}
	pod, err := new(net.Dialer).DialContext(r.Context(), "tcp", "127.0.0.1:"+route.(string))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer pod.Close()
	caller, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer caller.Close()
	fmt.Fprint(caller, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(pod, caller); pod.Close() }()
	_, _ = io.Copy(caller, pod)
}

func clusterWithPodNetwork(t *testing.T) (*testenv.Cluster, *podNetwork) {
	dir, pods := t.TempDir(), &podNetwork{}
	proxy := &http.Server{Handler: pods}
	listener := must(new(net.ListenConfig).Listen(t.Context(), "unix", dir+"/pods"))(t)
	go func() { _ = proxy.Serve(listener) }()
	t.Cleanup(func() { check(t, proxy.Close()) })
	options := testenv.Options(t)
	options.Args = []string{"--egress-selector-config-file=" + writeFiles(t, map[string]string{"egress.yaml": `
apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections: [{name: cluster, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: ` + dir + `/pods}}}}]`}) + "/egress.yaml"}
	server := must(local.StartKube(t.Context(), options))(t)
	t.Cleanup(func() { check(t, server.Close()) })
	kube := &testenv.Cluster{Kube: server, Client: must(local.NewClient(server.Config()))(t)}
	kube.RunWorkloads(t, local.Workloads{})
	return kube, pods
}

// expectPlugin runs "kubectl statusfold" with nothing but a kubeconfig, until it prints all that is wanted.
func expectPlugin(t *testing.T, kubeconfig, command string, want ...string) {
	t.Helper()
	testenv.Eventually(t, "kubectl statusfold "+command, func() error {
		cmd := exec.CommandContext(t.Context(), testenv.Program(t, "kubectl"), append([]string{"statusfold"}, strings.Fields(command)...)...)
		cmd.Dir, cmd.Env = scratch, []string{"PATH=" + aliasDir(), "KUBECONFIG=" + kubeconfig, "HOME=" + scratch}
		out, _ := cmd.CombinedOutput() // some of what is wanted is an error
		return containsAll(string(out), want...)
	})
}

func containsAll(text string, want ...string) error {
	if i := slices.IndexFunc(want, func(part string) bool { return !strings.Contains(text, part) }); i >= 0 {
		return fmt.Errorf("no %q in:\n%s", want[i], text)
	}
	return nil
}

func TestCompactMode(t *testing.T) {
	t.Parallel()
	n := newNetwork(t)
	kube, pods := clusterWithPodNetwork(t)
	expectPlugin(t, filepath.Join(scratch, "none"), "status", "no kubeconfig was found")
	expectPlugin(t, kube.Kubeconfig(), "status", "found no Service", "mode=compact")

	i := newInstallation(t, kube)
	i.helmUpgrade("{mode: compact, cluster: paris, compact: {extraArgs: [--incident-after=0s]}}")
	expectEqual(t, "Deployments and StatefulSets", []string{"compact", "postgres"}, append(i.names("Deployment"), i.names("StatefulSet")...))
	testenv.EventuallyEqual(t, "Pods that the controllers made under restricted", 2, func() int { return len(kube.List(t, "pod", i.namespace)) })
	expectPlugin(t, kube.Kubeconfig(), "status", "cannot reach Service "+i.namespace+"/statusfold-kubectl", "see that its Pod is running")

	n.hosts = []string{"statusfold-postgres"}
	database := n.startPostgres(i.container("statusfold-postgres", "statusfold-postgres", i.pods["statusfold-postgres"].Spec.Containers[0]))
	i.start(n, "", "compact")
	pods.routes.Store("10250", n.port("statusfold-compact", "10250"))

	kube.Apply(t, `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: default}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: "web:missing"}]}}`)
	const why, cause = "why deployment/web -n default", "web:missing"
	expectPlugin(t, kube.Kubeconfig(), why, "degraded", "Pod default/web-", cause)
	testenv.Eventually(t, "the pages to show the root cause", func() error {
		page, err := n.get("statusfold-compact", "8088", "/")
		return errors.Join(err, containsAll(page, cause))
	})
	if _, err := n.get("statusfold-compact", "8080", "/"); err == nil {
		t.Error("whoever may scrape can read the pages")
	}
	if _, err := n.get("statusfold-compact", "10250", "/session"); err == nil || !strings.Contains(err.Error(), "401") {
		t.Errorf("a session with no token: got %v", err)
	}

	t.Run("it only reads, and no Secret", func(t *testing.T) {
		for _, role := range all[rbacv1.ClusterRole](t, i.release, "ClusterRole", "Role") {
			for _, rule := range role.Rules {
				reads := !slices.ContainsFunc(rule.Verbs, func(verb string) bool { return verb != "get" && verb != "list" && verb != "watch" })
				if !reads {
					t.Errorf("%s has %v", role.Name, rule)
				}
			}
		}
		_, kubeconfig := kube.ServiceAccount(t, i.namespace, "statusfold-compact")
		for _, verb := range []string{"get", "list", "watch"} {
			out, _ := tryRun(t, nil, "kubectl", "--kubeconfig", kubeconfig, "--cache-dir", t.TempDir(), "auth", "can-i", verb, "secrets", "-n", i.namespace)
			expectEqual(t, "may it "+verb+" Secrets", "no\n", string(out))
		}
		awaitRows(t, database, "SELECT unknown_reasons::text FROM audit.clusters", "[]")
		expectReadOnlyTunnel(t, kube)
	})
	t.Run("RBAC decides who gets through", func(t *testing.T) {
		_, kubeconfig := kube.ServiceAccount(t, "default", "default")
		here := " --statusfold-namespace " + i.namespace
		kubectl := func(command string) {
			run(t, nil, append([]string{"kubectl", "--kubeconfig", kube.Kubeconfig(), "--cache-dir", t.TempDir(), "-n", i.namespace}, strings.Fields(command)...)...)
		}
		allow := func(name, rule string) {
			kubectl("create role " + name + " " + rule)
			kubectl("create rolebinding " + name + " --serviceaccount default:default --role " + name)
		}
		expectPlugin(t, kubeconfig, why+here, `cannot list resource "services"`, "ask to be bound")
		allow("look", "--verb list --resource services")
		expectPlugin(t, kubeconfig, why+here, `cannot get resource "secrets"`, "ask to be bound")
		allow("token", "--verb get --resource secrets")
		expectPlugin(t, kubeconfig, why+here, `"services/proxy"`, "ask to be bound")
		kubectl("delete rolebinding look token")
		kubectl("create rolebinding on-call --serviceaccount default:default --role statusfold-kubectl")
		expectPlugin(t, kubeconfig, why+here, cause)
	})

	// The three Deployments take over the bundled Postgres and the digest key.
	key := i.secrets["statusfold-digest"]["digest-key"]
	n.stop["statusfold-compact"]()
	kube.Patch(t, "deployment", "default/web", `spec: {template: {spec: {containers: [{name: main, image: "web:2"}]}}}`)
	i.helmUpgrade("{cluster: paris, observe: [all], trial: {enabled: true}, serve: {enabled: true, kubectl: true}}")
	expectEqual(t, "the digest key", key, i.secrets["statusfold-digest"]["digest-key"])
	i.start(n, "", "nats", "aggregator", "watcher", "writer", "serve")
	pods.routes.Store("10250", n.port("statusfold-serve", "10250"))
	expectPlugin(t, kube.Kubeconfig(), "get deployment/web -n default", "healthy")
	expectPlugin(t, kube.Kubeconfig(), "history deployment/web -n default", "degraded", cause, "web:2")
	expectReadOnlyTunnel(t, kube)
}

func expectReadOnlyTunnel(t *testing.T, kube *testenv.Cluster) {
	t.Helper()
	config := must(pgx.ParseConfig(tunnel.PostgresURL))(t)
	config.DialFunc = must(tunnel.Find(t.Context(), kube.Config(), ""))(t).Dial
	conn := must(pgx.ConnectConfig(t.Context(), config))(t)
	defer conn.Close(t.Context())
	if _, err := conn.Exec(t.Context(), "DELETE FROM statusfold.clusters WHERE false"); err == nil || !strings.Contains(err.Error(), "permission denied") {
		t.Errorf("a write through the tunnel: got %v", err)
	}
}

func TestTheTunnelRefusesAWeakToken(t *testing.T) {
	t.Parallel()
	dir := writeFiles(t, map[string]string{"token": "\n"})
	for _, file := range []string{dir + "/token", dir + "/absent"} {
		expectError(t, "--kubectl-token-file", "serve", "--postgres-url="+testenv.Postgres(t), "--listen=127.0.0.1:0",
			"--kubectl-listen=127.0.0.1:0", "--kubectl-token-file="+file)
	}
}
