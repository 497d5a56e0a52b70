package excerpt_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/event/mask/masktest"
	"github.com/statusfold/statusfold/internal/health/excerpt"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

// expect wants one line for each part, in order.
func expect(t *testing.T, name, log string, parts ...string) {
	t.Helper()
	got := excerpt.Of(log)
	matches := len(got) == len(parts)
	for i := 0; matches && i < len(got); i++ {
		matches = strings.Contains(got[i], parts[i])
	}
	if !matches {
		t.Errorf("%s: want %q, got:\n%s", name, parts, strings.Join(got, "\n"))
	}
}

// The files in testdata are what the real runtimes and servers wrote as they failed.
func TestRealLogs(t *testing.T) {
	const refused = "dial tcp 127.0.0.1:5432: connect: connection refused"
	want := map[string][]string{
		"dotnet-inner":    {"The cache could not be started", "SocketException (111): Connection refused"},
		"go-fatal":        {`reading settings.yaml: time: missing unit in duration "30"`},
		"go-json":         {"retrying: " + refused + " (4 times)", "cannot reach the database: " + refused},
		"go-logfmt":       {"retrying: " + refused + " (4 times)", "cannot reach the database: " + refused},
		"go-nil":          {"panic: runtime error: invalid memory address"},
		"java-cause":      {"Error creating bean", "Connection to db:5432", "Caused by: java.net.ConnectException: Connection refused"},
		"java-heap":       {"OutOfMemoryError: Java heap space"},
		"nginx-upstream":  {`host not found in upstream "api"`},
		"node-fetch":      {"TypeError: fetch failed", "ECONNREFUSED 127.0.0.1:8080"},
		"node-module":     {"Cannot find module 'left-pad9'"},
		"node-type":       {"Cannot read properties of undefined (reading 'host')"},
		"postgres-config": {`unrecognized configuration parameter "shared_bufers"`, "contains errors"},
		"python-key":      {"KeyError: 'DATABASE_URL'", "RuntimeError: the application cannot start"},
		"python-module":   {"No module named 'psycopg9'"},
		"python-url":      {"ConnectionRefusedError", "urllib.error.URLError"},
		"redis-config":    {"FATAL CONFIG FILE ERROR", "at line 1", "maxmemory 1gigs", "argument must be a memory value"},
		"shell-bash":      {"DB_HOST: unbound variable"},
		"shell-dash":      {"migrate: not found"},
	}
	paths := ensure.Value(filepath.Glob("testdata/*.log"))(t)
	ensure.Same(t, "the number of logs", len(want), len(paths))
	for _, path := range paths {
		name, log := strings.TrimSuffix(filepath.Base(path), ".log"), string(ensure.Value(os.ReadFile(path))(t))
		expect(t, name, log, want[name]...)
		expect(t, name+" with CRLF", strings.ReplaceAll(log, "\n", "\r\n"), want[name]...)
	}
}

func TestWhatTells(t *testing.T) {
	var routine strings.Builder
	for _, path := range strings.Split("abcdefghijklmnopqrstuvwxyz", "") {
		routine.WriteString("INFO served /x" + path + "x\n")
	}
	for name, c := range map[string][]string{
		"nothing":            {""},
		"all is well":        {"INFO started with no error\nlistening on :80\n" + `10.0.0.1 - - "GET / HTTP/1.1" 200 15`},
		"the kubelet's text": {"unable to retrieve container logs for containerd://ee0a"},
		"a last word":        {"INFO starting\nthe licence ran out yesterday", "the licence ran out"},
		"a probe's 404":      {`10.0.0.1 - - "GET /healthz HTTP/1.1" 404 0` + "\n" + `10.0.0.2 - - "GET /healthz HTTP/1.1" 404 0`, "404 0 (2 times)"},
		"an old error":       {"ERROR a client went away\n" + routine.String() + "panic: boom", "panic: boom"},
		"a buried error":     {"ERROR the disk is full\n" + routine.String(), "the disk is full"},
		"past the tail":      {"ERROR the disk is full\n" + strings.Repeat(routine.String(), 4)},
		"colours":            {"\x1b[31mERROR\x1b[0m no brokers\nINFO bye", "ERROR no brokers"},
		"klog":               {"I0102 04:23:18.1 1 main.go:3] up\nF0102 04:23:18.2 1 main.go:9] no lease\nI0102 04:23:18.3 1 a.go:1] down", "no lease"},
		"pino":               {`{"level":50,"err":{"message":"no brokers"},"msg":"boot"}` + "\n" + `{"level":30,"msg":"bye"}`, "boot: no brokers"},
		".NET's console":     {"crit: Shop.Worker[0]\n      The queue is gone\ninfo: Shop.Worker[0]\n      Bye", "crit: ", "The queue is gone"},
		"Spring Boot": {"***\nAPPLICATION FAILED TO START\n***\n\nDescription:\n\nPort 8080 was taken.\n\nAction:\n\nStop the other process.",
			"FAILED TO START", "Port 8080 was taken"},
		"a trace in JSON": {`{"level":"ERROR","message":"run","stack_trace":"a.B: c\n\tat a.B(B.java:1)\nCaused by: a.D: no table\n\tat a.D(D.java:1)"}`,
			"run: a.D: no table"},
		"bytes that are no text": {"ERROR \x00\xff" + strings.Repeat("x", 1<<17), "ERROR "},
	} {
		expect(t, name, c[0], c[1:]...)
	}
}

func TestCredentialsAreMasked(t *testing.T) {
	for _, c := range masktest.Credentials(1) {
		for _, log := range []string{"FATAL cannot log in: " + c.Text, fmt.Sprintf(`{"level":"error","msg":%q}`, "cannot log in: "+c.Text)} {
			if got := strings.Join(excerpt.Of(log), "\n"); c.In(got) || !strings.Contains(got, "cannot log in") {
				t.Errorf("%s gives %s", log, got)
			}
		}
	}
}

func TestComplaints(t *testing.T) {
	const full = "FATAL: sorry, too many clients already"
	// Each caller is the Services that it calls, and then its log.
	for want, callers := range map[string][]string{
		"[db: too many connections, of 2]":    {"db cache|" + full, "db queue|" + full, "cache|ERROR something else"},
		"[cache: refused connections, of 2]":  {"db cache|dial cache:6379: connection refused", "cache|cache.shop.svc: ECONNREFUSED"},
		"[] when two Services fit":            {"db cache|" + full, "db cache|" + full},
		"[] for one caller":                   {"db|" + full},
		"[] for different complaints":         {"db|" + full, "db|db: timed out"},
		"[] for a refusal that names no host": {"db|connection refused", "db|orders-db: connection refused"},
	} {
		var given []excerpt.Caller
		for _, caller := range callers {
			services, log, _ := strings.Cut(caller, "|")
			given = append(given, excerpt.Caller{Lines: []string{log}})
			for name := range strings.FieldsSeq(services) {
				given[len(given)-1].Calls = append(given[len(given)-1].Calls, event.Key{Name: name})
			}
		}
		var got []string
		for _, c := range excerpt.Complaints(given) {
			got = append(got, fmt.Sprintf("%s: %s, of %d", c.Service.Name, c.About, len(c.Callers)))
		}
		if !strings.HasPrefix(want, fmt.Sprint(got)) {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

func TestAProgramThatIsStuck(t *testing.T) {
	const locked = "INFO Waiting for the lock\n"
	expect(t, "it waits", "INFO starting\n"+locked+locked, "Waiting for the lock (2 times)")
	expect(t, "it went on", locked+"INFO started\n")
	expect(t, "it is idle", "INFO Waiting for new connections\n")
	expect(t, "it prints its usage", "flag provided but not defined: -x\nUsage of /app:\n  -y string\n", "not defined: -x")
}

func TestErrorsOfAProgramThatRuns(t *testing.T) {
	const log = "WARN slow query\nERROR GET /cart 502\nINFO Waiting for the lock\nsome last words\n"
	ensure.Same(t, "the errors", []string{"ERROR GET /cart 502"}, excerpt.Errors(log))
}
