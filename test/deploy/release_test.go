package deploy_test

import (
	"crypto/x509"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/statusfold/statusfold/deploy/image"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
	"github.com/statusfold/statusfold/test/testenv/repo"
)

// asTheImage has Go reuse what it compiled for the image.
var asTheImage = []string{"CGO_ENABLED=0", "GOFLAGS=-trimpath -modcacherw"}

func shell(t *testing.T, dir, script string, env ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// expectAnswerOnKubeconfig runs an installed program, outside the checkout.
func expectAnswerOnKubeconfig(t *testing.T, dir, program string) {
	t.Helper()
	kube := testenv.SharedKube(t)
	namespace := kube.Namespace(t)
	kube.Apply(t, `{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web, namespace: `+namespace+`},
  spec: {defaultBackend: {service: {name: absent, port: {number: 80}}}}}`)
	answer := shell(t, dir, program+" why --patience 0s -n "+namespace, "KUBECONFIG="+kube.Kubeconfig())
	ensure.OK(t, containsAll(answer, "Service absent", "← root"))
}

func TestTheImage(t *testing.T) {
	t.Parallel()
	unpackedImage(t)
	ensure.Same(t, "its programs", "aggregator statusfold watcher writer", shell(t, binDir(), "echo *"))
	ensure.Same(t, "its other folders", "etc/ssl usr/local usr/share", shell(t, imageRoot(), "echo */*"))
	if !x509.NewCertPool().AppendCertsFromPEM(ensure.Value(os.ReadFile(imageRoot() + "/etc/ssl/certs/ca-certificates.crt"))(t)) {
		t.Error("it has no CA certificates")
	}
	ensure.Value(os.Stat(imageRoot() + "/usr/share/zoneinfo/Asia/Tokyo"))(t)
	cmd := confined(t, image.Config.Cmd, nil)
	cmd.Stdin = strings.NewReader("")
	if out := string(ensure.Value(cmd.CombinedOutput())(t)); !strings.Contains(out, "Usage:") {
		t.Errorf("its own command printed %q", out)
	}
	says := "USER " + image.Config.User + "\nENV " + image.Config.Env[0] + "\nCMD [\"" + strings.Join(image.Config.Cmd, `", "`) + "\"]\n"
	if !strings.HasSuffix(readFile(t, "Dockerfile"), says) {
		t.Errorf("the Dockerfile does not end in\n%s", says)
	}
}

func TestMakeRelease(t *testing.T) {
	t.Parallel()
	first := unpackedImage(t)
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	repository, dist := server.Listener.Addr().String()+"/statusfold", t.TempDir()
	shell(t, repo.Root(t), "make release PLATFORMS=linux/"+runtime.GOARCH+" VERSION="+testVersion+" PUSH="+repository+" DIST="+dist,
		append(asTheImage, "DOCKER_CONFIG="+writeFiles(t, map[string]string{"config.json": "{}"}))...)

	index := ensure.Value(remote.Index(ensure.Value(name.NewTag(repository + ":" + testVersion))(t)))(t)
	pushed := ensure.Value(index.IndexManifest())(t).Manifests[0]
	ensure.Same(t, "the digest of a second build", first, ensure.Value(index.Digest())(t).String())
	ensure.Same(t, "its platform", "linux/"+runtime.GOARCH, pushed.Platform.String())
	saved := ensure.Value(tarball.ImageFromPath(filepath.Join(dist, "image_"+runtime.GOARCH+".tar"), nil))(t)
	ensure.Same(t, "the saved image", ensure.Value(ensure.Value(index.Image(pushed.Digest))(t).ConfigName())(t), ensure.Value(saved.ConfigName())(t))
	if out := shell(t, dist, "sha256sum --check SHA256SUMS; tar xzf statusfold_*.tar.gz; ./kubectl-statusfold --version"); !strings.Contains(out, testVersion) {
		t.Errorf("the archive's program printed %q", out)
	}
	expectAnswerOnKubeconfig(t, dist, "./statusfold")
	expectAnswerOnKubeconfig(t, dist, "PATH=$PWD "+testenv.Program(t, "kubectl")+" statusfold")
	plugin := strings.Fields(shell(t, dist, "grep kubectl-statusfold SHA256SUMS"))
	ensure.OK(t, containsAll(shell(t, dist, "cat statusfold.yaml"), "sha256: "+plugin[0], "/"+plugin[1], "bin: statusfold"))
}
