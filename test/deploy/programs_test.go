package deploy_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
	"github.com/statusfold/statusfold/test/testenv/repo"
)

// tryRun runs a program in the repository's root, and returns what it printed.
func tryRun(t *testing.T, env []string, args ...string) ([]byte, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, args[0]), args[1:]...)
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
	return ensure.Value(tryRun(t, env, args...))(t)
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	return string(ensure.Value(os.ReadFile(repo.Root(t, path)))(t))
}

// writeFiles returns a new folder with those files.
func writeFiles(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		ensure.OK(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}
