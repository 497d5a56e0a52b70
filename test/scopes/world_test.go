// Package scopes tests readers that are limited to clusters and namespaces, on a real Postgres.
package scopes

import (
	"crypto/rand"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/projection"
	"github.com/statusfold/statusfold/internal/query/manifest"
	"github.com/statusfold/statusfold/internal/ui/cli"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/biglog"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

// marker is in every name and message that a reader of shop in paris must not see.
const marker = "secret"

// database is owned by a role that is no superuser, as on a managed service.
type database struct {
	admin, owner, id string
}

func newDatabase(tb testing.TB) *database {
	d := &database{admin: testenv.Postgres(tb), id: strings.ToLower(rand.Text()[:8])}
	d.owner = d.as(tb, "owner", "password")
	admin := connect(tb, d.admin)
	execute(tb, admin, "CREATE ROLE "+d.role("owner")+" LOGIN CREATEROLE PASSWORD 'password'")
	execute(tb, admin, "ALTER DATABASE "+admin.Config().Database+" OWNER TO "+d.role("owner"))
	return d
}

// role keeps tests apart, as a server's roles are shared.
func (d *database) role(name string) string { return name + "_" + d.id }

func (d *database) as(tb testing.TB, name, password string) string {
	address := ensure.Value(url.Parse(d.admin))(tb)
	address.User = url.UserPassword(d.role(name), password)
	return address.String()
}

// grant returns the reader's URL.
func (d *database) grant(tb testing.TB, name, flags string) string {
	tb.Helper()
	if out, exit := run(tb, d.owner, "grant reader "+d.role(name)+" --role-password=password "+flags); exit != 0 {
		tb.Fatal(out)
	}
	return d.as(tb, name, "password")
}

func run(tb testing.TB, postgresURL, line string) (output string, exit int) {
	var out strings.Builder
	exit = cli.Run(tb.Context(), append(strings.Fields(line), "--postgres-url="+postgresURL), nil, &out, &out)
	return out.String(), exit
}

func connect(tb testing.TB, postgresURL string) *pgx.Conn {
	conn := ensure.Value(pgx.Connect(tb.Context(), postgresURL))(tb)
	execute(tb, conn, "SET jit = off") // as the commands do
	tb.Cleanup(func() { _ = conn.PgConn().Conn().Close() })
	return conn
}

func execute(tb testing.TB, conn *pgx.Conn, sql string) {
	tb.Helper()
	ensure.Value(conn.Exec(tb.Context(), sql))(tb)
}

func texts(tb testing.TB, conn *pgx.Conn, sql string) []string {
	tb.Helper()
	rows, _ := conn.Query(tb.Context(), sql)
	found, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		tb.Fatalf("%s: %v", sql, err)
	}
	return found
}

// relations lists, from the catalog, every view and every function of a time.
func relations(tb testing.TB, conn *pgx.Conn) []string {
	return texts(tb, conn, `SELECT oid::regclass::text FROM pg_class WHERE relnamespace = 'audit'::regnamespace AND relkind <> 'c'
		UNION ALL SELECT oid::regproc || '(''infinity'')' FROM pg_proc WHERE pronamespace = 'audit'::regnamespace AND oidvectortypes(proargtypes) = 'timestamp with time zone'
		ORDER BY 1`)
}

// world has two clusters. In paris, node-a is dead under two teams, and a route of shop leads to a partner's broken Service.
type world struct {
	*database
	partnerPod string
}

func newWorld(tb testing.TB) *world {
	w := &world{database: newDatabase(tb)}
	start := time.Now().Add(-time.Hour)
	osaka := biglog.New(tb, w.owner, marker+"-osaka", start)
	osaka.Observe()
	osaka.Put("kubelet", biglog.Node("node-a", ""))
	osaka.Deploy("shop", marker+"-far", "node-a").Release(marker+"-tool", "2-missing")
	osaka.Wait(time.Minute)
	osaka.Close()

	l := biglog.New(tb, w.owner, "paris", start)
	l.Observe()
	for _, name := range []string{"node-a", "node-b", marker + "-node"} {
		l.Put("kubelet", biglog.Node(name, "worker"))
	}
	l.Put(marker+"-tool", biglog.Firewall(marker+"-wall", "worker", "10.0.0.0/8", biglog.Rule(1, "Deny", "22")))
	for namespace, name := range map[string]string{"shop": "web", marker + "-team": marker + "-site"} {
		l.Put("argocd", biglog.Gateway(namespace, name))
		l.Put("argocd", biglog.DNSPolicy(namespace, name))
		for _, good := range []bool{true, false} {
			l.Put("dns", biglog.DNSRecord(namespace, name, "www", good))
			l.Put("gardener", biglog.ManagedResource(namespace, name, good, "of "+name))
		}
	}
	web, theirs := l.Deploy("shop", "web", "node-a", "node-a"), l.Deploy(marker+"-team", marker+"-app", "node-a", "node-a")
	cart, alone, api := l.Deploy("shop", "cart", "node-b"), l.Deploy(marker+"-team", marker+"-alone", marker+"-node"), l.Deploy("partner", "api", "node-b")
	routeTo(tb, l, "partner", "api")
	l.Wait(15 * time.Minute)
	cart.Release("helm", "2-missing")
	api.Release(marker+"-tool", marker+"-missing")
	w.partnerPod = api.Pod(0)
	for node, apps := range map[string][]*biglog.App{"node-a": {web, theirs}, marker + "-node": {alone}} {
		l.Put("kubelet", biglog.Silenced(biglog.Node(node, "worker")))
		for _, app := range apps {
			app.Strand(node, true)
		}
	}
	l.Wait(10 * time.Minute)
	l.Now = time.Now()
	l.Close()
	execute(tb, connect(tb, w.owner), `
		INSERT INTO statusfold.refusals VALUES ('paris', now(), gen_random_uuid(), 'secret', 'secret');
		INSERT INTO statusfold.writes (at, cluster, api_group, kind, namespace, name, verb, outcome)
			SELECT now(), cluster, api_group, kind, namespace, name, 'update', 'ok' FROM statusfold.outputs WHERE role = 'status';
		INSERT INTO statusfold.sync SELECT id, cluster, projection, role, api_group, kind, namespace, name, 1, 'failed', name, '[]'
			FROM statusfold.outputs WHERE role = 'status';
		INSERT INTO statusfold.drift (output_id, cluster, projection, api_group, kind, namespace, name, since, valid_from)
			SELECT id, cluster, projection, api_group, kind, namespace, name, now(), now() FROM statusfold.outputs WHERE role = 'status'`)
	return w
}

func routeTo(tb testing.TB, l *biglog.Log, namespace, service string) {
	kind := event.GroupKind{Group: "gateway.networking.k8s.io", Kind: "HTTPRoute"}
	l.Append(event.Record{Op: event.OpKind, Change: event.Change{Key: kind.Key("", "")}, Control: &event.Control{
		Kind: &event.KindState{Status: event.Served, Version: "v1", Plural: "httproutes", Namespaced: true, Judged: true}}})
	route := ensure.Value(manifest.Parse([]byte(`{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {namespace: shop, name: pay, uid: pay},
		spec: {rules: [{backendRefs: [{namespace: ` + namespace + `, name: ` + service + `, port: 80}]}]},
		status: {parents: [{conditions: [{type: Accepted, status: "True"}]}]}}`)))(tb)[0]
	l.Append(event.Record{Op: event.OpUpsert, Change: projection.Trimmer(kind, nil).Judging(nil).Change(route)})
}
