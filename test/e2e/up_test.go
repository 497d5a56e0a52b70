package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/statusfold/statusfold/internal/local/stack"
	"github.com/statusfold/statusfold/internal/ui/cli"
	"github.com/statusfold/statusfold/test/testenv"
)

// up runs the command until it has printed its overview, which it returns.
func up(t *testing.T, args ...string) (printed string, stop func()) {
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	status, done := 0, make(chan struct{})
	go func() {
		defer close(done)
		status = cli.Run(ctx, append([]string{"up", "--listen=127.0.0.1:0"}, args...), nil, output, output)
	}()
	t.Cleanup(func() { <-done; _ = output.Close() })
	testenv.Eventually(t, "up prints what to try", func() error {
		text, err := os.ReadFile(output.Name())
		if printed = string(text); err == nil && !strings.Contains(printed, "Ctrl-C") {
			return fmt.Errorf("so far: %s", printed)
		}
		return err
	})
	return printed, func() {
		cancel()
		if <-done; status != 0 {
			t.Errorf("up exited with %d", status)
		}
	}
}

// It changes the working directory and client-go's logger, so it runs alone.
func TestUp(t *testing.T) {
	tools := testenv.Options(t).Tools
	if _, err := tools.Path(t.Context(), "kube-apiserver"); err != nil {
		t.Fatal(err)
	}
	enter := func() {
		t.Chdir(t.TempDir())
		if err := os.Mkdir(stack.DefaultDir, 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.Symlink(tools.Dir, filepath.Join(stack.DefaultDir, "tools")); err != nil {
			t.Fatal(err)
		}
	}
	run := func(want int, args ...string) string {
		t.Helper()
		var stdout, stderr strings.Builder
		if status := cli.Run(t.Context(), args, nil, &stdout, &stderr); status != want {
			t.Fatalf("statusfold %v exited with %d:\n%s", args, status, &stderr)
		}
		if want != 0 {
			return stderr.String()
		}
		return stdout.String()
	}

	enter()
	printed, stop := up(t)
	contains(t, printed, "shop/web", "worker-1", "synced")
	contains(t, run(cli.ExitError, "up"), "in use")
	history := run(0, "history", "dnspolicy/web", "-o", "json") // with no flag for the database
	stop()
	if _, found := stack.Find(); found {
		t.Error("the stack is still advertised")
	}

	_, stop = up(t)
	defer stop()
	if diff := cmp.Diff(history, run(0, "history", "dnspolicy/web", "-o", "json")); diff != "" {
		t.Errorf("history changed on resuming: %s", diff)
	}

	// With node states wanted in another namespace, there would be something to write.
	kubeconfig, err := filepath.Glob(filepath.Join(stack.DefaultDir, "local", "kube", "*config*"))
	if err != nil || len(kubeconfig) != 1 {
		t.Fatal(kubeconfig, err)
	}
	if kubeconfig[0], err = filepath.Abs(kubeconfig[0]); err != nil {
		t.Fatal(err)
	}
	enter()
	printed, stopOwn := up(t, "--kubeconfig", kubeconfig[0], "--firewall-namespace", "default")
	defer stopOwn()
	contains(t, printed, "default/worker-1", "drifted", "shadow mode")
}
