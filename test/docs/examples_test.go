package docs_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/statusfold/statusfold/internal/ui/cli"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
	"github.com/statusfold/statusfold/test/testenv/repo"
)

// block matches an example. A comment on the line before it can say why it is not run.
var block = regexp.MustCompile("(?ms)^(<!-- not run: [^\n]+ -->\n)?```(sh|bash|shell|console|sql)\n(.*?)^```")

// TestExamples runs every page's examples in order, on one "statusfold up", as a reader would type them.
// For one page: go test ./test/docs -run Examples/cli.md
func TestExamples(t *testing.T) {
	t.Parallel()
	dir := startUp(t)
	pages, err := filepath.Glob(repo.Root(t, "docs", "*.md"))
	ensure.OK(t, err)
	for _, path := range append([]string{repo.Root(t, "README.md")}, pages...) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			ensure.OK(t, err)
			reader := terminal{t, dir, filepath.Join(t.TempDir(), "variables")}
			for _, example := range block.FindAllStringSubmatch(string(text), -1) {
				switch notRun, language, body := example[1] != "", example[2], example[3]; {
				case language == "sql" && notRun:
				case language == "sql":
					reader.query(body)
				case notRun:
					checkFlags(t, body)
				default:
					for _, command := range split(t, body, language == "console") {
						reader.enter(command)
					}
				}
			}
		})
	}
}

// startUp returns a folder like the repository after "make run", where an outage has come and gone.
func startUp(t *testing.T) string {
	dir := t.TempDir()
	self, err := os.Executable()
	ensure.OK(t, err)
	links := map[string]string{"bin/statusfold": self, "bin/kubectl-statusfold": self, ".statusfold/tools": testenv.Options(t).Tools.Dir}
	for _, name := range []string{"helm", "jq", "kubectl"} {
		links["bin/"+name] = testenv.Program(t, name)
	}
	for _, name := range []string{"examples", "deploy", "Makefile"} {
		links[name] = repo.Root(t, name)
	}
	for name, target := range links {
		ensure.OK(t, errors.Join(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755), os.Symlink(target, filepath.Join(dir, name))))
	}
	output, err := os.Create(filepath.Join(dir, "output"))
	ensure.OK(t, err)
	up := exec.Command(filepath.Join(dir, "bin/statusfold"), "up", "--listen=127.0.0.1:0", "--incident-after=0s", "--incident-quiet=1s")
	up.Dir, up.Stdout, up.Stderr, up.SysProcAttr = dir, output, output, &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	ensure.OK(t, up.Start())
	t.Cleanup(func() { ensure.OK(t, errors.Join(up.Process.Signal(syscall.SIGTERM), up.Wait(), output.Close())) })

	var printed string
	testenv.EventuallyWithin(t, 3*time.Minute, "up to print what to try", func() error {
		text, err := os.ReadFile(output.Name())
		if printed = string(text); !strings.Contains(printed, "Ctrl-C") {
			return fmt.Errorf("so far: %s", printed)
		}
		return err
	})
	_, advice, _ := strings.Cut(printed, "in this folder:\n")
	reader, answers := terminal{t, dir, filepath.Join(dir, "variables")}, ""
	for _, command := range regexp.MustCompile(`(?m)^  (.*)`).FindAllStringSubmatch(advice, -1) {
		answers += reader.enter(command[1])
	}
	for _, want := range []string{"Ingress store/store", "Pod store/api-", "api:missing", "healthy"} {
		if !strings.Contains(answers, want) {
			t.Errorf("the commands that up prints do not show %q:\n%s", want, answers)
		}
	}
	return dir
}

// split returns a block's commands, some of which take several lines.
func split(t *testing.T, body string, prompted bool) (commands []string) {
	var pending string
	for line := range strings.Lines(body) {
		if pending == "" && prompted && !strings.HasPrefix(line, "$ ") {
			continue
		}
		pending += strings.TrimPrefix(line, "$ ")
		complaint, _ := exec.CommandContext(t.Context(), "bash", "-n", "-c", pending).CombinedOutput()
		if len(complaint) == 0 && !strings.HasSuffix(pending, "\\\n") {
			commands, pending = append(commands, pending), ""
		}
	}
	if pending != "" {
		t.Errorf("bash cannot read:\n%s", pending)
	}
	return commands
}

// terminal keeps exported variables from one command to the next.
type terminal struct {
	t              *testing.T
	dir, variables string
}

// A target is only looked up: "make run" is what has started, and "make test" is what is running.
const prelude = `set -o pipefail; make() { command make --dry-run "$@"; }; . .statusfold/env; [ ! -f "$0" ] || . "$0"; trap 'export -p >"$0"' EXIT` + "\n"

var (
	endless = regexp.MustCompile(`--watch\b| -w\b|statusfold serve\b`)
	asks    = regexp.MustCompile(`(^|[\s/(])statusfold `)
)

// enter fails the test unless the command succeeds, or is statusfold's and has a finding.
// It tries again for a while, as a command may need what the one before it set going.
func (r terminal) enter(command string) (output string) {
	r.t.Helper()
	var err error
	for start := time.Now(); time.Since(start) < 10*time.Second; <-time.After(time.Second) {
		limit := 2 * time.Minute
		if endless.MatchString(command) {
			limit = 3 * time.Second
		}
		ctx, cancel := context.WithTimeout(r.t.Context(), limit)
		cmd := exec.CommandContext(ctx, "bash", "-c", prelude+command, r.variables)
		cmd.Dir, cmd.SysProcAttr = r.dir, &syscall.SysProcAttr{Setpgid: true}
		cmd.Env = []string{"PATH=" + r.dir + "/bin:" + os.Getenv("PATH"), "HOME=" + r.dir, "GORACE=atexit_sleep_ms=0", "STATUSFOLD_LISTEN=127.0.0.1:0"}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		var out []byte
		out, err = cmd.CombinedOutput()
		stillRunning := ctx.Err() != nil && endless.MatchString(command)
		cancel()
		output = string(out)
		finding := cmd.ProcessState.ExitCode() == cli.ExitFinding && asks.MatchString(command) && !strings.Contains(strings.ToLower(output), "\nerror:") &&
			!strings.HasPrefix(strings.ToLower(output), "error")
		if err == nil || stillRunning || finding {
			return output
		}
	}
	r.t.Errorf("%s: %v\n%s", strings.TrimSpace(command), err, output)
	return output
}

func (r terminal) query(sql string) {
	r.t.Helper()
	ctx := r.t.Context()
	conn, err := pgx.Connect(ctx, r.enter(`printf %s "$STATUSFOLD_POSTGRES_URL"`))
	ensure.OK(r.t, err)
	defer conn.Close(ctx) // which rolls it back
	if _, err := conn.Exec(ctx, "SET jit = off; BEGIN; "+sql); err != nil {
		r.t.Errorf("%s: %v", sql, err)
	}
}

var ourCommand = regexp.MustCompile(`(?m)(?:^|^\$ |bin/|kubectl |\| )(statusfold|watcher|aggregator|writer) ([^|#;&\n]*)`)

// checkFlags is for an example that cannot run here: our commands in it, and their flags, must exist.
func checkFlags(t *testing.T, body string) {
	for _, match := range ourCommand.FindAllStringSubmatch(strings.ReplaceAll(body, "\\\n", " "), -1) {
		words := strings.Fields(match[2])
		cmd, _, err := cli.Commands().Find(words)
		if slices.Contains(serviceNames, match[1]) {
			cmd, _ = newService(match[1])
		} else if err != nil {
			t.Errorf("%s: %v", match[0], err)
			continue
		}
		for _, word := range words {
			name, _, _ := strings.Cut(word, "=")
			if name, long := strings.CutPrefix(name, "--"); long && cmd.Flag(name) == nil {
				t.Errorf("%s: there is no --%s", match[0], name)
			}
		}
	}
}
