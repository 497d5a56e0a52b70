package local_test

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

const parentVariable = "STATUSFOLD_TEST_AS_PARENT"

func TestServersEndWithTheirParent(t *testing.T) {
	if os.Getenv(parentVariable) != "" {
		startServersAndWait(t)
		return
	}
	t.Parallel()
	temp := t.TempDir()
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), parentVariable+"=1", "TMPDIR="+temp)
	_, err := parent.StdinPipe()
	ensure.OK(t, err)
	output, err := parent.StdoutPipe()
	ensure.OK(t, err)
	ensure.OK(t, parent.Start())
	var pids []int
	decoder := json.NewDecoder(output)
	if err := decoder.Decode(&pids); err != nil || len(pids) != 4 {
		rest, _ := io.ReadAll(decoder.Buffered())
		t.Fatalf("want four processes, got %v, %v: %s", pids, err, rest)
	}

	ensure.OK(t, parent.Process.Signal(syscall.SIGKILL))
	_ = parent.Wait()
	testenv.Eventually(t, "the servers and their folders to go", func() error {
		for _, pid := range pids {
			if alive(pid) {
				return fmt.Errorf("process %d is running", pid)
			}
		}
		if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
			return fmt.Errorf("left behind: %v (%w)", left, err)
		}
		return nil
	})
}

// alive is false for a zombie, which stays for good where process 1 reaps nothing.
func alive(pid int) bool {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return syscall.Kill(pid, 0) == nil && !strings.Contains(string(stat), ") Z ")
}

func startServersAndWait(t *testing.T) {
	var pids []int
	for _, open := range []func(*testing.T, local.Options) store{openPostgres, openNATS, openKube} {
		pids = append(pids, open(t, testenv.Options(t)).PIDs()...)
	}
	ensure.OK(t, json.NewEncoder(os.Stdout).Encode(pids))
	_, _ = io.ReadAll(os.Stdin)
}
