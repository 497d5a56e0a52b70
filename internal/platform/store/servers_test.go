package store_test

import (
	"crypto/rand"
	"errors"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/internal/platform/store"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
	"github.com/statusfold/statusfold/test/testenv/repo"
)

func ownServer(t *testing.T) *local.Postgres {
	server := ensure.Value(local.StartPostgres(t.Context(), testenv.Options(t)))(t)
	t.Cleanup(func() { ensure.OK(t, server.Close()) })
	return server
}

func TestASessionOnAStandbyIsNotKept(t *testing.T) {
	t.Parallel()
	primary, standby := ensure.Value(url.Parse(testenv.Postgres(t)))(t), ownServer(t)
	role := "failover_" + strings.ToLower(rand.Text())
	for _, server := range []string{primary.String(), standby.URL()} {
		execute(t, server, "CREATE ROLE "+role+" LOGIN SUPERUSER PASSWORD 'secret'")
	}
	execute(t, standby.URL(), "CREATE DATABASE "+strings.TrimPrefix(primary.Path, "/"))
	standby.Stop()
	ensure.OK(t, os.WriteFile(filepath.Join(standby.DataDir(), "standby.signal"), nil, 0o600))
	ensure.OK(t, standby.Start(t.Context()))
	at := func(hosts string) string {
		return edited(t, primary.String(), func(u *url.URL) { u.Host, u.User = hosts, url.UserPassword(role, "secret") })
	}
	standbyHost := ensure.Value(url.Parse(standby.URL()))(t).Host

	reader := ensure.Value(store.Open(at(standbyHost)))(t)
	defer reader.Close()
	ensure.OK(t, reader.Pool.Ping(t.Context()))
	if err := open(t, at(standbyHost)).Pool.Ping(t.Context()); err == nil || !strings.Contains(err.Error(), "read only") {
		t.Fatalf("on the standby alone: got %v, want a refusal", err)
	}
	newScript(t, at(standbyHost+","+primary.Host)).useEverything()
}

func TestTheFoldGoesOnAfterTheDatabaseWasReadOnly(t *testing.T) {
	t.Parallel()
	address := ownServer(t).URL()
	s := newScript(t, address)
	const endSessions = `SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()`
	for _, way := range [][2]string{{"ALTER DATABASE postgres", endSessions}, {"ALTER SYSTEM", "SELECT pg_reload_conf()"}} {
		execute(t, address, way[0]+" SET default_transaction_read_only = on", way[1])
		// The census failing is what sets statusfold_database_up to 0.
		testenv.Eventually(t, "the census fails after "+way[0], func() error {
			if _, err := s.db.TakeCensus(t.Context(), "aggregator", 1); err == nil || !strings.Contains(err.Error(), "read only") {
				return errors.Join(errors.New("it does not name the cause"), err)
			}
			return nil
		})
		execute(t, address, "SET default_transaction_read_only = off", way[0]+" RESET default_transaction_read_only", "SELECT pg_reload_conf()")
		testenv.Eventually(t, "the census works again", func() error { _, err := s.db.TakeCensus(t.Context(), "aggregator", 1); return err })
		s.takeOver()
		s.put("web", "{}")
		s.commit()
	}
}

func TestEveryTableWorksInAPublication(t *testing.T) {
	t.Parallel()
	address := testenv.Postgres(t)
	execute(t, address, "CREATE PUBLICATION everything FOR ALL TABLES")
	s := newScript(t, address)
	ensure.Equal(t, "tables with no primary key", []string{}, s.rows(`
		SELECT tablename FROM pg_publication_tables
		WHERE NOT EXISTS (SELECT FROM pg_index WHERE indrelid = format('%I.%I', schemaname, tablename)::regclass AND indisprimary)`))
	s.useEverything()
	ensure.OK(t, s.db.Forget(t.Context(), cluster, func() error { return nil }))
}

func TestAManagedServerNeedsNoSuperuserAndNoPublicSchema(t *testing.T) {
	t.Parallel()
	server, id := testenv.Postgres(t), strings.ToLower(rand.Text())
	admin, owner := "admin_"+id, "owner_"+id
	as := func(role, database string) string {
		return edited(t, server, func(u *url.URL) { u.User, u.Path = url.UserPassword(role, "secret"), database })
	}
	execute(t, server, "CREATE ROLE "+admin+" LOGIN CREATEROLE CREATEDB PASSWORD 'secret'")
	execute(t, as(admin, "postgres"),
		"CREATE ROLE "+owner+" LOGIN CREATEROLE PASSWORD 'secret'", "GRANT "+owner+" TO CURRENT_USER", "CREATE DATABASE "+owner+" OWNER "+owner)
	execute(t, edited(t, server, func(u *url.URL) { u.Path = owner }), "ALTER SCHEMA public OWNER TO CURRENT_USER", "REVOKE ALL ON SCHEMA public FROM PUBLIC")

	var together errgroup.Group
	for range 2 {
		db := open(t, as(owner, owner))
		together.Go(func() error { return db.Migrate(t.Context()) })
	}
	ensure.OK(t, together.Wait())
	s := newScript(t, as(owner, owner))
	s.useEverything()
	ensure.Value(s.db.Grant(t.Context(), store.Role{Name: "writer_" + id, Cluster: cluster}))(t)
	ensure.Value(s.db.Grant(t.Context(), store.Role{Name: "reader_" + id}))(t)
}

func TestTheDocumentedDumpAndRestoreTakeTheServicesURL(t *testing.T) {
	t.Parallel()
	// A server of the same installation as pg_dump.
	server := ownServer(t).URL()
	execute(t, server, "CREATE DATABASE restored")
	restored := edited(t, server, func(u *url.URL) { u.Path = "restored" })
	s := newScript(t, server+"&pool_max_conns=8")
	s.put("web", `{"a":1}`)
	s.commit()

	page, folder := string(ensure.Value(os.ReadFile(repo.Root(t, "docs", "backup.md")))(t)), t.TempDir()
	tools := filepath.Dir(ensure.Value(filepath.EvalSymlinks(ensure.Value(testenv.Options(t).Tools.Path(t.Context(), "postgres"))(t)))(t))
	run := func(program, address string) {
		t.Helper()
		line := regexp.MustCompile(`(?m)^` + program + ` .*`).FindString(page)
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", line)
		cmd.Dir, cmd.Env = folder, append(os.Environ(), "STATUSFOLD_POSTGRES_URL="+address, "PATH="+tools+":"+os.Getenv("PATH"))
		if out, err := cmd.CombinedOutput(); err != nil || line == "" {
			t.Fatalf("%q: %v\n%s", line, err, out)
		}
	}
	run("pg_dump", server)
	run("pg_dump", strings.Replace(server, "?", "?pool_max_conns=8&pool_max_conn_lifetime=1h&", 1))
	run("pg_dump", server+"&pool_max_conns=8")
	run("pg_restore", restored+"&pool_max_conns=8")
	again := newScript(t, restored)
	ensure.Equal(t, "the events", []string{"(web)"}, again.rows(`SELECT name FROM audit.events`))
	again.useEverything()
}
