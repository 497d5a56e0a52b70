package deploy_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/internal/platform/tunnel"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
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
	listener := ensure.Value(new(net.ListenConfig).Listen(t.Context(), "unix", dir+"/pods"))(t)
	go func() { _ = proxy.Serve(listener) }()
	t.Cleanup(func() { ensure.OK(t, proxy.Close()) })
	options := testenv.Options(t)
	options.Args = []string{"--egress-selector-config-file=" + writeFiles(t, map[string]string{"egress.yaml": `
apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections: [{name: cluster, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: ` + dir + `/pods}}}}]`}) + "/egress.yaml"}
	server := ensure.Value(local.StartKube(t.Context(), options))(t)
	t.Cleanup(func() { ensure.OK(t, server.Close()) })
	kube := &testenv.Cluster{Kube: server, Client: ensure.Value(local.NewClient(server.Config()))(t)}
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

func expectReadOnlyTunnel(t *testing.T, kube *testenv.Cluster) {
	t.Helper()
	config := ensure.Value(pgx.ParseConfig(tunnel.PostgresURL))(t)
	config.DialFunc = ensure.Value(tunnel.Find(t.Context(), kube.Config(), ""))(t).Dial
	conn := ensure.Value(pgx.ConnectConfig(t.Context(), config))(t)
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
