package deploy_test

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/repo"
)

//go:embed environment.yaml
var environment []byte

const testVersion = "0.0.0-test"

// binDir stands for the image's /usr/local/bin.
var binDir string

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "statusfold-bin-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

var (
	building, fetching sync.Mutex
	built              bool
)

// buildBinaries links cmd/... as the Dockerfile does, but compiles as this test did, so that nothing is compiled twice.
func buildBinaries(t *testing.T) {
	building.Lock()
	defer building.Unlock()
	if built {
		return
	}
	ldflags := regexp.MustCompile(`-ldflags "(.+)\$VERSION"`).FindStringSubmatch(readFile(t, "Dockerfile"))[1] + testVersion
	args := []string{"go", "build", "-buildvcs=false", "-ldflags=" + ldflags, "-o", binDir + "/"}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	run(t, nil, append(args, "./cmd/...")...)
	check(t, os.Symlink("statusfold", filepath.Join(binDir, local.NATSProcessName)))
	built = true
}

// program finds or installs a program that is not ours.
func program(t *testing.T, name string) string {
	t.Helper()
	tools := testenv.Options(t).Tools
	switch name {
	case "go":
		return name
	case "promtool":
		return promtool(t, tools.Dir)
	case "helm", "docker-compose":
		tools.Environment = environment
	}
	return must(tools.Path(context.Background(), name))(t)
}

// promtool comes from Debian, as conda-forge's prometheus leaves it out. The package is unpacked, not installed.
func promtool(t *testing.T, toolsDir string) string {
	fetching.Lock()
	defer fetching.Unlock()
	unpacked := filepath.Join(toolsDir, "promtool")
	for _, candidate := range []string{"promtool", unpacked} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	fetch := exec.CommandContext(t.Context(), "sh", "-ec", `
		apt-get download promtool || apt-get download prometheus
		dpkg-deb --extract ./*.deb .
		mkdir -p "$(dirname "$0")" && mv usr/bin/promtool "$0.new" && mv "$0.new" "$0"`, unpacked)
	fetch.Dir = t.TempDir()
	if out, err := fetch.CombinedOutput(); err != nil {
		t.Fatalf("put Prometheus's promtool on PATH or, on Debian, run apt-get update: %v\n%s", err, out)
	}
	return unpacked
}

// tryRun runs a program in the repository's root, and returns what it printed.
func tryRun(t *testing.T, env []string, args ...string) ([]byte, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program(t, args[0]), args[1:]...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = repo.Root(t), &stderr
	// The developer's own settings would change what the compose files say.
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "STATUSFOLD_") }), env...)
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%q: %w\n%s%s", args, err, out, stderr.String())
	}
	return out, err
}

func run(t *testing.T, env []string, args ...string) []byte {
	t.Helper()
	return must(tryRun(t, env, args...))(t)
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	return string(must(os.ReadFile(repo.Root(t, path)))(t))
}

// writeFiles returns a new folder with those files.
func writeFiles(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}
