package local_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

// store is a server seen as a set of names, through the address that it had at its start.
type store struct {
	*local.Server
	address string
	add     func(name string)
	names   func() []string
}

func openPostgres(t *testing.T, opts local.Options) store {
	server, err := local.StartPostgres(t.Context(), opts)
	ensure.OK(t, err)
	url := server.URL()
	query := func(sql string) []string {
		conn, err := pgx.Connect(t.Context(), url)
		ensure.OK(t, err)
		defer conn.Close(context.Background())
		rows, _ := conn.Query(t.Context(), sql)
		names, err := pgx.CollectRows(rows, pgx.RowTo[string])
		ensure.OK(t, err)
		return names
	}
	return store{
		Server: server.Server, address: url,
		add: func(name string) { query("CREATE TABLE " + name + " ()") },
		names: func() []string {
			return query("SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1")
		},
	}
}

func openNATS(t *testing.T, opts local.Options) store {
	server, err := local.StartNATS(t.Context(), opts)
	ensure.OK(t, err)
	url := server.URL()
	connect := func() jetstream.JetStream {
		conn, err := nats.Connect(url, nats.NoReconnect())
		ensure.OK(t, err)
		t.Cleanup(conn.Close)
		js, err := jetstream.New(conn)
		ensure.OK(t, err)
		return js
	}
	return store{
		Server: server.Server, address: url,
		add: func(name string) {
			_, err := connect().CreateStream(t.Context(), jetstream.StreamConfig{Name: name})
			ensure.OK(t, err)
		},
		names: func() (names []string) {
			streams := connect().StreamNames(t.Context())
			for name := range streams.Name() {
				names = append(names, name)
			}
			ensure.OK(t, streams.Err())
			return names
		},
	}
}

func openKube(t *testing.T, opts local.Options) store {
	server, err := local.StartKube(t.Context(), opts)
	ensure.OK(t, err)
	client, err := local.NewClient(server.Config())
	ensure.OK(t, err)
	cluster := &testenv.Cluster{Kube: server, Client: client}
	return store{
		Server: server.Server, address: server.Config().Host + server.Config().BearerToken,
		add: func(name string) { cluster.Apply(t, "{apiVersion: v1, kind: Node, metadata: {name: "+name+"}}") },
		names: func() (names []string) {
			nodes, err := cluster.Resource(t, "node", "").List(t.Context(), metav1.ListOptions{})
			ensure.OK(t, err)
			for _, node := range nodes.Items {
				names = append(names, node.GetName())
			}
			return names
		},
	}
}

func TestServersSurviveFaults(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T, local.Options) store{
		"postgres": openPostgres, "nats": openNATS, "kube": openKube,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// As root, this is a checkout under /root: Postgres's user cannot enter it.
			private := filepath.Join(t.TempDir(), "a private folder")
			ensure.OK(t, os.Mkdir(private, 0o700))
			opts, backup := testenv.Options(t), t.TempDir()
			opts.Dir = filepath.Join(private, "state")

			s := open(t, opts)
			t.Cleanup(func() { ensure.OK(t, s.Close()) })
			expect := func(after, want string) {
				t.Helper()
				if got := strings.Join(s.names(), " "); got != want {
					t.Fatalf("after %s, the server holds %q, want %q", after, got, want)
				}
			}
			s.add("first")
			if s.Wipe() == nil {
				t.Fatal("Wipe accepted a running server")
			}

			pids := s.PIDs()
			s.Kill()
			expectGone(t, pids)
			ensure.OK(t, s.Backup(t.Context(), backup))
			ensure.OK(t, s.Wipe())
			ensure.OK(t, s.Start(t.Context()))
			expect("a wipe", "")
			s.add("second")

			pids = s.PIDs()
			ensure.OK(t, s.Close())
			expectGone(t, pids)
			address := s.address
			s = open(t, opts)
			expect("resuming", "second")
			if s.address != address {
				t.Error("the address or the credentials changed on resuming")
			}

			s.Stop()
			ensure.OK(t, s.Restore(t.Context(), backup))
			ensure.OK(t, s.Start(t.Context()))
			expect("restoring what kill -9 left", "first")

			info, err := os.Stat(private)
			ensure.OK(t, err)
			if info.Mode().Perm() != 0o700 {
				t.Errorf("the folder above the state now has mode %v", info.Mode())
			}
		})
	}
}

func expectGone(t *testing.T, pids []int) {
	t.Helper()
	if len(pids) == 0 {
		t.Fatal("the server had no process")
	}
	for _, pid := range pids {
		if syscall.Kill(pid, 0) == nil {
			t.Fatalf("process %d is still there", pid)
		}
	}
}

func TestAFolderServesOneOwner(t *testing.T) {
	opts := local.Options{Dir: t.TempDir()}
	lock, err := local.Lock(opts.Dir)
	ensure.OK(t, err)
	if _, err := local.StartNATS(t.Context(), opts); !errors.Is(err, local.ErrInUse) || !strings.Contains(err.Error(), opts.Dir) {
		t.Fatalf("got %v, want ErrInUse naming the folder", err)
	}
	ensure.OK(t, lock.Close())
	server, err := local.StartNATS(t.Context(), opts)
	ensure.OK(t, err)
	ensure.OK(t, server.Close())
}

func TestAFailedStartQuotesTheLog(t *testing.T) {
	_, err := local.StartNATS(t.Context(), local.Options{Args: []string{"-c", "missing.conf"}})
	if err == nil || !strings.Contains(err.Error(), "missing.conf") {
		t.Fatalf("got %v, want the server's own complaint", err)
	}
}

func TestACrashIsReported(t *testing.T) {
	server, err := local.StartNATS(t.Context(), local.Options{})
	ensure.OK(t, err)
	defer server.Close()
	server.Stop() // not a crash
	ensure.OK(t, server.Start(t.Context()))
	ensure.OK(t, syscall.Kill(server.PIDs()[0], syscall.SIGKILL))
	if err := <-server.Crashed(); !strings.Contains(err.Error(), "nats-server ended (signal: killed)") {
		t.Fatalf("got %v", err)
	}
}
