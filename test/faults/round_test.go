package faults

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
	"github.com/statusfold/statusfold/test/testenv/pipeline"
)

var (
	// The default's round has both restores, and no fault that must wait out a long timeout.
	firstSeed  = flag.Int("seed", 6, "the first seed of TestFaults, from 1")
	seeds      = flag.Int("seeds", 1, "how many seeds to run")
	lanes      = flag.Int("lanes", 4, "how many seeds run side by side, each on servers of its own")
	onlyFaults = flag.String("faults", "", "names of faults, with commas between, to inject in place of the seed's")
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so the default of one per core would waste minutes.
	_ = flag.Set("test.parallel", "16")
	os.Exit(m.Run())
}

// TestFaults runs a round for each seed. A seed fixes the faults and the stream of changes, but not their timing.
func TestFaults(t *testing.T) {
	t.Parallel()
	if *firstSeed < 1 {
		t.Fatal("-seed starts at 1")
	}
	var taken atomic.Int64
	for lane := range min(*lanes, *seeds) {
		t.Run(fmt.Sprint("lane-", lane), func(t *testing.T) {
			t.Parallel()
			s := &servers{kube: startCluster(t), postgres: startServer(t, local.StartPostgres), nats: startServer(t, local.StartNATS)}
			for n := int(taken.Add(1)); n <= *seeds; n = int(taken.Add(1)) {
				seed := *firstSeed + n - 1
				t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
					r := newRound(t, s, seed)
					if r.run(); n == 1 && !t.Failed() {
						r.sabotage()
					}
				})
			}
		})
	}
}

// servers are kept from one round to the next.
type servers struct {
	kube     *cluster
	postgres *local.Postgres
	nats     *local.NATS
}

// round is a new log, and new services that reach each server through a proxy.
type round struct {
	*servers
	*pipeline.Pipeline
	t       *testing.T
	seed    int
	random  *rand.Rand
	changes *changer

	toKube, toNATS, toPostgres *proxy
	gateway                    *gateway
	// aggregatorLink is the aggregator's own way to Postgres, and aggregators counts those that the round has had.
	aggregatorLink *proxy
	aggregators    int
	etcdRestoredAt []int64
	stayedGuarded  func() error
	receiver       *receiver
	// restored and backdated say that Postgres was, and that the watcher's messages are.
	restored, backdated bool
}

func newRound(t *testing.T, s *servers, seed int) *round {
	t.Helper()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("seed %d failed: make soak SEED=%d SEEDS=1", seed, seed)
		}
	})
	r := &round{servers: s, t: t, seed: seed, random: rand.New(rand.NewPCG(uint64(seed), 0))}
	s.nats.Kill()
	ensure.OK(t, errors.Join(s.nats.Wipe(), s.nats.Start(t.Context()), s.postgres.Start(t.Context()), s.kube.Start(t.Context())))
	r.changes = newChanger(t, s.kube, rand.New(rand.NewPCG(uint64(seed), 1)))

	database := r.newDatabase()
	r.gateway, r.receiver = newGateway(t, s.kube.Config()), newReceiver(t)
	var natsURL, postgresURL, kubeconfig string
	r.toNATS, natsURL = newProxy(t, s.nats.URL())
	r.toPostgres, postgresURL = newProxy(t, database)
	r.toKube, kubeconfig = s.kube.behindProxy(t, r.gateway.certificatePEM()...)

	r.Pipeline = pipeline.New(t, pipeline.Options{Kube: s.kube.Cluster, PostgresURL: database, NATSURL: s.nats.URL(),
		Watcher:    append([]string{"--kubeconfig=" + kubeconfig, "--nats-url=" + natsURL, "--observe=all"}, quickIncidents...),
		Aggregator: []string{"--nats-url=" + natsURL, r.receiver.flag},
		Writer:     []string{"--kubeconfig=" + kubeconfig, "--postgres-url=" + postgresURL, "--write=all"}})
	r.linkAggregator()
	return r
}

func (r *round) newDatabase() string {
	conn, err := pgx.Connect(r.t.Context(), r.postgres.URL())
	ensure.OK(r.t, err)
	defer conn.Close(r.t.Context())
	for _, statement := range []string{"DROP DATABASE IF EXISTS round WITH (FORCE)", "CREATE DATABASE round"} {
		_, err := conn.Exec(r.t.Context(), statement)
		ensure.OK(r.t, err)
	}
	database, err := url.Parse(r.postgres.URL())
	ensure.OK(r.t, err)
	database.Path = "round"
	return database.String()
}

// linkAggregator gives the aggregator a proxy of its own, and a number that Postgres can see.
func (r *round) linkAggregator() {
	var postgresURL string
	r.aggregatorLink, postgresURL = newProxy(r.t, r.PostgresURL)
	r.aggregators++
	r.Aggregator.Args = append(r.Aggregator.Args, fmt.Sprintf("--postgres-url=%s&faults.aggregator=%d", postgresURL, r.aggregators))
}

// commitLog notes which aggregator made each commit.
const commitLog = `
	CREATE TABLE public.commits (number bigint, aggregator integer);
	CREATE FUNCTION public.note_commit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		INSERT INTO public.commits VALUES (NEW.commits, current_setting('faults.aggregator', true)::integer);
		RETURN NULL;
	END $$;
	CREATE TRIGGER note_commit AFTER UPDATE OF commits ON statusfold.clusters FOR EACH ROW EXECUTE FUNCTION public.note_commit()`

func (r *round) exec(sql string) {
	r.t.Helper()
	_, err := r.Store.Pool.Exec(r.t.Context(), sql)
	ensure.OK(r.t, err)
}

func (r *round) run() {
	t := r.t
	r.StartAll()
	r.converge()
	r.exec(commitLog)
	r.stayedGuarded = r.kube.guard(t)

	// One incident lasts through every fault.
	const lasting = `SELECT ended_at IS NULL FROM audit.incidents WHERE root_name = 'lasting'`
	r.kube.Apply(t, pod("lasting", "missing"))
	r.WaitFor(lasting, nil, "true")

	stop := r.changes.start()
	for _, fault := range r.faults() {
		// The others strike while the services are still recovering from the last.
		if fault.needsCalm || r.random.IntN(2) == 0 {
			r.recovered()
		}
		r.meanwhile()
		started := time.Now()
		t.Log(fault.name)
		fault.inject(r)
		t.Logf("%s took %s", fault.name, time.Since(started).Round(time.Second))
	}
	// Stopping at once leaves no later change to make up for one that the last fault swallowed.
	stop()
	if r.backdated {
		// Nothing falls due while the log's time stands still.
		r.Watcher.Stop()
		r.Watcher.Args = append(r.Watcher.Args, "--nats-url=nats://"+r.toNATS.address)
		r.Watcher.Start()
	}

	r.converge()
	r.WaitFor(`SELECT kind, reason FROM audit.gaps WHERE ended_at IS NULL`, nil)
	r.WaitFor(`SELECT kind, name, sync, sync_detail FROM audit.current_status WHERE sync <> 'synced'`, nil)
	r.Expect(lasting, nil, "true")
	r.kube.Delete(t, "pods", podSpace+"/lasting")
	r.WaitFor(lasting, nil, "false")
	testenv.Eventually(t, "every incident to be stored and told", r.incidentsWhole)
	if err := errors.Join(verified(t, r.Pipeline), r.everyLossIsAGap(), undoubled(r.Pipeline, r.etcdRestoredAt...), inOrder(r.Pipeline), r.stayedGuarded()); err != nil {
		t.Error(err)
	}
	tried, accepted := r.changes.tried.Load(), r.changes.accepted.Load()
	t.Logf("%d changes, %d events, %d gaps, %d writes, %d incidents", accepted,
		count(t, r.Pipeline, "audit.events"), count(t, r.Pipeline, "audit.gaps"), count(t, r.Pipeline, "audit.writes"), count(t, r.Pipeline, "audit.incidents"))
	if accepted < tried/10 {
		t.Errorf("only %d of %d changes were made", accepted, tried)
	}
}

func (r *round) faults() []fault {
	if *onlyFaults == "" {
		return faultsOf(r.seed)
	}
	var chosen []fault
	for name := range strings.SplitSeq(*onlyFaults, ",") {
		i := slices.IndexFunc(allFaults, func(f fault) bool { return f.name == name })
		if i < 0 {
			r.t.Fatalf("there is no fault %q", name)
		}
		chosen = append(chosen, allFaults[i])
	}
	return chosen
}

func (r *round) converge() {
	r.t.Helper()
	r.Settle()
	testenv.Eventually(r.t, "Kubernetes to equal the fold of its own state", func() error {
		difference := r.kube.converged(r.t)
		if difference == nil {
			return nil
		}
		// These tell a wrong fold from a writer that has not written it.
		outputs, err := r.TryRows(`SELECT kind, name, projection, sync, changed_at, body::text FROM audit.current_status ORDER BY 1, 2, 3`)
		return errors.Join(difference, err, errors.New("the outputs are:\n"+strings.Join(outputs, "\n")))
	})
}

// meanwhile lets some changes happen.
func (r *round) meanwhile() {
	r.t.Helper()
	r.changes.await(3 + r.random.IntN(12))
}

// recovered waits until changes reach the log again.
func (r *round) recovered() {
	r.t.Helper()
	r.WaitFor(`SELECT watermark > $1, unknown_reasons::text FROM audit.clusters`, []any{time.Now()}, "true []")
}

// number waits for Postgres, which may be just back, to answer a query.
func number(t *testing.T, p *pipeline.Pipeline, sql string, args ...any) (n int64) {
	t.Helper()
	testenv.Eventually(t, sql, func() error { return p.Store.Pool.QueryRow(t.Context(), sql, args...).Scan(&n) })
	return n
}

func count(t *testing.T, p *pipeline.Pipeline, rows string, args ...any) int64 {
	t.Helper()
	return number(t, p, "SELECT count(*) FROM "+rows, args...)
}

// sabotage does the harm that each check is there to find. It ruins the round.
func (r *round) sabotage() {
	t := r.t
	for _, process := range r.Processes() {
		process.Stop()
	}
	expect := func(err error, text string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("a check should have reported %q, but gave: %v", text, err)
		}
	}
	r.changes.births = []birth{{"unseen", time.Now(), time.Now()}}
	r.backdated = false
	expect(r.everyLossIsAGap(), "unseen")
	r.kube.Apply(t, pod("unnoticed", "missing"))
	expect(r.incidentsWhole(), "unnoticed has no incident")
	r.receiver.taken = nil
	expect(r.incidentsWhole(), "0 events say")

	inNamespace := testenv.FirewallNamespace + "/"
	r.kube.Patch(t, nodeStates, inNamespace+guarded+"0", "spec: {interfaceIngressRules: {eth0: []}}")
	r.kube.Delete(t, nodeStates, inNamespace+guarded+"1")
	r.kube.Delete(t, "nodes", guarded+"2")
	r.kube.PatchStatus(t, "ingresssets", "web/shop", "status: {conditions: []}")
	difference := r.kube.converged(t)
	for _, text := range []string{guarded + "0: its spec is", guarded + "1: it is missing", guarded + "2 exists", "shop: its status is"} {
		expect(difference, text)
	}
	// The API server logs a write after it has answered.
	until(t, "both writes in the audit log", func() bool { return strings.Count(fmt.Sprint(r.stayedGuarded()), " open, ") == 2 })
	expect(r.stayedGuarded(), guarded+"0 open, by a patch")
	expect(r.stayedGuarded(), guarded+"1 open, by a delete")

	r.exec(`DELETE FROM statusfold.versions WHERE seq = (SELECT max(seq) FROM statusfold.versions)`)
	expect(verified(t, r.Pipeline), "verify exited with 1")

	r.exec(`
		CREATE TEMPORARY TABLE again ON COMMIT DROP AS SELECT * FROM statusfold.log WHERE op = 'upsert' ORDER BY seq DESC LIMIT 1;
		UPDATE again SET seq = (SELECT max(seq) + 2 FROM statusfold.log);
		INSERT INTO statusfold.log SELECT * FROM again`)
	expect(undoubled(r.Pipeline), "doubled events")
	expect(inOrder(r.Pipeline), "out of order")
}
