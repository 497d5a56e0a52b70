package faults

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/statusfold/statusfold/examples"
	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/platform/kube"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
	"github.com/statusfold/statusfold/test/testenv/pipeline"
)

// TestScenarios shares two API servers. On each, no two scenarios run the same projection.
func TestScenarios(t *testing.T) {
	t.Parallel()
	east, west := startCluster(t), startCluster(t)
	for name, scenario := range map[string]func(*testing.T){
		"rival":              func(t *testing.T) { rivalController(t, east) },
		"garbage-collector":  func(t *testing.T) { replaceFirewall(t, east) },
		"broken-watch":       func(t *testing.T) { brokenWatch(t, east) },
		"name-taken":         func(t *testing.T) { nameTaken(t, east, west) },
		"silent-watcher":     func(t *testing.T) { silentWatcher(t, west) },
		"nats-down":          func(t *testing.T) { natsAway(t, west, "down", true) },
		"nats-cut-off":       func(t *testing.T) { natsAway(t, west, "cut-off", false) },
		"leader-election":    func(t *testing.T) { handOver(t, west) },
		"killed-in-mid-send": func(t *testing.T) { killedInMidSend(t, west) },
		"limits":             func(t *testing.T) { limits(t, west) },
		"long-name":          func(t *testing.T) { longName(t, east) },
		"scale-out":          func(t *testing.T) { scaleOut(t, east, west) },
	} {
		t.Run(name, func(t *testing.T) { t.Parallel(); scenario(t) })
	}
}

// writing describes a pipeline that runs and writes one projection.
func (c *cluster) writing(projection string) pipeline.Options {
	return pipeline.Options{Kube: c.Cluster, Watcher: []string{"--projections=" + projection}, Writer: []string{"--write=" + projection}}
}

func (c *cluster) awaitConverged(t *testing.T, projections ...string) {
	t.Helper()
	testenv.Eventually(t, "Kubernetes to equal the fold of its own state", func() error { return c.converged(t, projections...) })
}

func (c *cluster) setRecordReady(t *testing.T, record, status string) {
	t.Helper()
	c.PatchStatus(t, "dnsrecords", "shop/"+record, fmt.Sprintf(
		`status: {conditions: [{type: Ready, status: %q, reason: Checked, message: checked, lastTransitionTime: "2026-01-05T03:12:00Z"}]}`, status))
}

func rivalController(t *testing.T, c *cluster) {
	c.ApplyFS(t, examples.FS, "dns.yaml")
	p := pipeline.Start(t, c.writing("dnspolicy"))

	// The rival undoes each write as soon as it sees it. An equal status is no write at all.
	policies := c.Resource(t, "dnspolicies", "shop")
	changes, err := policies.Watch(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=web", ResourceVersion: "0"})
	ensure.OK(t, err)
	var rival sync.WaitGroup
	t.Cleanup(func() { changes.Stop(); rival.Wait() })
	rival.Go(func() {
		for range changes.ResultChan() {
			if _, err := policies.Patch(context.Background(), "web", types.MergePatchType,
				[]byte(`{"status": {"conditions": null}}`), metav1.PatchOptions{}, "status"); err != nil {
				t.Error(err)
			}
		}
	})
	const syncOf = `SELECT sync FROM audit.current_status WHERE kind = 'DNSPolicy' AND name = $1`
	p.WaitFor(syncOf, []any{"web"}, "contested")
	contested := time.Now()

	// A new output does not restart the fight, and other targets are served meanwhile.
	for _, status := range []string{"False", "True", "False"} {
		c.setRecordReady(t, "storefront-www", status)
		c.setRecordReady(t, "backend-orders", status)
		p.Folded()
		p.Folded()
		p.WaitFor(syncOf, []any{"api"}, "synced")
	}
	p.WaitFor(syncOf, []any{"web"}, "contested")
	rewordedRecord(t, c, p)
	p.Writer.Stop()
	// The first write, four repairs, and then one a minute.
	if writes, most := count(t, p, `audit.writes WHERE name = 'web'`), 5+int64(time.Since(contested)/(55*time.Second)); writes < 5 || writes > most {
		t.Errorf("%d writes to the contested target, want from 5 to %d", writes, most)
	}
	p.Expect(`SELECT count(*) FROM audit.drift WHERE name = 'web' AND valid_to IS NULL`, nil, "1")
	p.Expect(`SELECT count(*) FROM audit.events WHERE kind = 'DNSPolicy' AND name = 'web'`, nil, "1")
}

// rewordedRecord has a record fail with a fresh request id at each retry.
func rewordedRecord(t *testing.T, c *cluster, p *pipeline.Pipeline) {
	retry := func(status string, id int) {
		c.PatchStatus(t, "dnsrecords", "shop/backend-orders", fmt.Sprintf(
			`status: {conditions: [{type: Ready, status: %q, reason: Checked, message: request-%d., lastTransitionTime: "2026-01-05T03:12:00Z"}]}`, status, id))
	}
	written := func(id int) bool {
		return strings.Contains(fmt.Sprint(c.Get(t, "dnspolicies", "shop/api").Object["status"]), fmt.Sprintf("request-%d.", id))
	}
	const retries, writes = 30, `audit.writes WHERE name = 'api' AND at > $1`
	started := time.Now()
	for id := range retries {
		retry("False", id)
		p.WaitFor(`SELECT sync = 'synced' OR sync_detail LIKE 'only a message%' FROM audit.current_status WHERE name = 'api' AND body::text LIKE $1`,
			[]any{fmt.Sprintf("%%request-%d.%%", id)}, "true")
	}
	until(t, "the last message to be written", func() bool { return written(retries - 1) })
	if made, most := count(t, p, writes, started), 5+int64(time.Since(started)/(15*time.Second)); made > most {
		t.Errorf("%d writes for %d messages, want at most %d", made, retries, most)
	}
}

func replaceFirewall(t *testing.T, c *cluster) {
	ensure.OK(t, c.StartControllerManager(t.Context(), "garbage-collector-controller"))
	nodes := []string{guarded + "0", guarded + "1", guarded + "2"}
	for _, name := range nodes {
		c.Apply(t, node(name, "guard: always"))
	}
	version := 0
	name := func() string { return fmt.Sprint("version-", version) }
	c.Apply(t, firewall(name(), "guard: always", 1, 22))
	p := pipeline.Start(t, c.writing("firewall"))
	replace := func(how metav1.DeletionPropagation, between func()) {
		t.Helper()
		old := name()
		version++
		c.Apply(t, firewall(name(), "guard: always", 1+version, 22))
		between()
		ensure.OK(t, c.Resource(t, firewalls, "").Delete(t.Context(), old, metav1.DeleteOptions{PropagationPolicy: &how}))
		// Only the collector can finish a deletion that is not in the background.
		until(t, old+" to be gone", func() bool { return c.Get(t, firewalls, old) == nil })
		c.awaitConverged(t, "firewall")
	}
	ways := []metav1.DeletionPropagation{metav1.DeletePropagationForeground, metav1.DeletePropagationBackground, metav1.DeletePropagationOrphan}

	// In the documented order, no node is ever open.
	stayedGuarded := c.guard(t)
	for _, how := range ways {
		replace(how, func() { c.awaitConverged(t, "firewall") })
	}
	p.Folded()
	ensure.OK(t, stayedGuarded())

	// In a hurry, the collector may win. The writer then makes up for it, and does not fight.
	for _, how := range ways {
		before := count(t, p, "audit.writes")
		replace(how, func() {})
		p.Folded()
		if writes := count(t, p, "audit.writes") - before; writes > 10*int64(len(nodes)) {
			t.Errorf("%d writes for a %s replacement on %d nodes", writes, how, len(nodes))
		}
	}

	// While the fold still has a deleted firewall, the writer must not keep bringing back what is collected.
	p.Watcher.Signal(syscall.SIGSTOP)
	before := count(t, p, "audit.writes")
	c.Delete(t, firewalls, name())
	p.WaitFor(`SELECT count(*) FROM audit.current_status WHERE sync_detail LIKE 'an owner is gone%'`, nil, fmt.Sprint(len(nodes)))
	until(t, "the collector to delete the node states", func() bool { return len(c.List(t, nodeStates, "")) == 0 })
	if writes := count(t, p, "audit.writes") - before; writes > 2*int64(len(nodes)) {
		t.Errorf("%d writes for a firewall that is gone", writes)
	}
	version++
	c.Apply(t, firewall(name(), "guard: always", 1, 22))
	p.Watcher.Signal(syscall.SIGCONT)
	c.awaitConverged(t, "firewall")
	p.WaitFor(`SELECT kind, name, sync FROM audit.current_status WHERE sync <> 'synced'`, nil)
}

// brokenWatch drops a connection that can be made again at once. The cluster that answers then shows itself to be the same, so nothing is lost.
func brokenWatch(t *testing.T, c *cluster) {
	link, kubeconfig := c.behindProxy(t)
	client, err := kube.Config{Kubeconfig: kubeconfig, Cluster: "local"}.Connect("test")
	ensure.OK(t, err)
	calls := make(chan string, 100)
	ctx, cancel := context.WithCancel(t.Context())
	var following sync.WaitGroup
	defer func() { cancel(); following.Wait() }()
	following.Go(func() {
		kube.Follower[bool]{
			Resource: event.Resource{GroupKind: event.GroupKind{Kind: "ConfigMap"}}, Namespace: "default",
			Keep:    func(kube.Object) bool { return true },
			Listed:  func(*kube.API, []bool) { calls <- "listed" },
			Changed: func(key event.Key, _ kube.Object, _ bool) { calls <- "changed " + key.Name },
			Lost:    func(cause error) { calls <- cause.Error() },
		}.Run(ctx, client)
	})
	expect := func(want string) {
		t.Helper()
		until(t, want, func() bool { return len(calls) > 0 })
		if got := <-calls; got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	expect("listed")
	c.Apply(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default}}")
	expect("changed a")
	link.redirect(strings.TrimPrefix(c.Config().Host, "https://"))
	c.Apply(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: default}}")
	expect("changed b")
}

func ingressSet(namespace string) string {
	return fmt.Sprintf(`
apiVersion: statusfold.io/v1alpha1
kind: IngressSet
metadata: {name: shop, namespace: %s}
spec:
  ingresses:
    - {name: shop-api, spec: {ingressClassName: edge, rules: [{host: shop.example}]}}`, namespace)
}

func nameTaken(t *testing.T, first, second *cluster) {
	for _, c := range []*cluster{first, second} {
		c.Apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: first}}")
	}
	first.Apply(t, ingressSet("first"))
	p := pipeline.Start(t, first.writing("ingress"))
	seq := number(t, p, `SELECT seq FROM audit.clusters`)

	options := second.writing("ingress")
	options.PostgresURL, options.NATSURL = p.PostgresURL, p.NATSURL
	stranger := pipeline.New(t, options)
	for _, process := range []*pipeline.Process{stranger.Watcher, stranger.Writer} {
		process.Start()
		if status := process.Wait(); status != 2 || !strings.Contains(process.Log(), "--cluster") {
			t.Errorf("the second %s exited with %d, want 2 and a word about --cluster:\n%s", process.Name, status, process.Log())
		}
	}
	p.Settle()
	p.Expect(`SELECT count(*) FROM audit.events WHERE seq > $1 AND (op = 'delete' OR namespace <> 'first')`, []any{seq}, "0")
	p.Expect(`SELECT reason FROM audit.gaps`, nil)
	p.Expect(`SELECT error LIKE '%another cluster%' FROM audit.refused_messages`, nil, "true")
	if first.Get(t, "ingresses", "first/shop-api") == nil || second.Get(t, "ingresses", "first/shop-api") != nil {
		t.Error("the Ingress must be in the first cluster, and only there")
	}

	// The advice works.
	stranger.Watcher.Args = append(stranger.Watcher.Args, "--cluster=second")
	stranger.Watcher.Start()
	p.WaitFor(`SELECT cluster FROM audit.clusters WHERE 'ingress' = ANY (current_projections) ORDER BY 1`, nil, "local", "second")
}

func silentWatcher(t *testing.T, c *cluster) {
	c.Apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: quiet}}\n---"+ingressSet("quiet"))
	options := c.writing("ingress")
	options.Writer = append(options.Writer, "--log-level=debug")
	p := pipeline.Start(t, options)
	c.awaitConverged(t, "ingress")
	p.Folded()

	p.Watcher.Signal(syscall.SIGSTOP)
	paused := time.Now()
	const gaps = `SELECT DISTINCT reason, started_at <= $1, ended_at IS NULL FROM audit.gaps`
	p.WaitFor(gaps, []any{paused}, "the watcher was silent for 30s true true")
	if waited := time.Since(paused); waited < 25*time.Second {
		t.Errorf("a gap opened after only %s", waited)
	}
	p.Expect(`SELECT 'ingress' = ANY (current_projections) FROM audit.clusters`, nil, "false")
	until(t, "the writer to stand back", func() bool { _, err := p.Writer.Get("/readyz"); return err != nil })

	looks := func() int { return strings.Count(p.Writer.Log(), `"target":"IngressSet quiet/shop"`) }
	before := looks()
	c.Delete(t, "ingresses", "quiet/shop-api")
	until(t, "the writer to look at the set", func() bool { return looks() > before })
	if c.Get(t, "ingresses", "quiet/shop-api") != nil {
		t.Error("the writer acted on a stale fold")
	}

	p.Watcher.Signal(syscall.SIGCONT)
	p.WaitFor(gaps+` WHERE reason LIKE '%silent%'`, []any{paused}, "the watcher was silent for 30s true false")
	c.awaitConverged(t, "ingress")
}

func handOver(t *testing.T, c *cluster) {
	const epochs, writes = "statusfold_watcher_epochs_total", "statusfold_writes_total"
	c.ApplyFS(t, examples.FS, "dns.yaml")
	options := c.writing("dnspolicy")
	options.Watcher, options.Writer = append(options.Watcher, "--leader-elect"), append(options.Writer, "--leader-elect")
	first := pipeline.Start(t, options)
	options.PostgresURL, options.NATSURL = first.PostgresURL, first.NATSURL
	second := pipeline.New(t, options)
	each := func(p *pipeline.Pipeline, action func(*pipeline.Process)) { action(p.Watcher); action(p.Writer) }
	signal := func(p *pipeline.Pipeline, signal syscall.Signal) {
		each(p, func(process *pipeline.Process) { process.Signal(signal) })
	}
	ready := true
	change := func() {
		t.Helper()
		ready = !ready
		c.setRecordReady(t, "storefront-www", map[bool]string{true: "True", false: "False"}[ready])
		c.awaitConverged(t, "dnspolicy")
	}
	work := func(p *pipeline.Pipeline) [2]float64 {
		return [2]float64{metric(t, p.Watcher, epochs), metric(t, p.Writer, writes)}
	}

	each(second, (*pipeline.Process).Start)
	each(second, (*pipeline.Process).WaitReady)
	change()
	if done := work(second); done != [2]float64{} {
		t.Errorf("standbys have opened epochs and written: %v", done)
	}

	holders := func() (names []any) {
		for _, lease := range c.List(t, "leases", "default") {
			names = append(names, lease.Object["spec"].(map[string]any)["holderIdentity"])
		}
		return names
	}
	before := holders()
	each(first, (*pipeline.Process).Stop)
	if after := holders(); len(after) != 2 || after[0] == before[0] || after[1] == before[1] {
		t.Errorf("after SIGTERM the Leases are held by %q, as they were by %q", after, before)
	}
	change()

	// A leader that wakes after its Lease has passed on must not carry on.
	each(first, (*pipeline.Process).Start)
	each(first, (*pipeline.Process).WaitReady)
	second.Folded()
	beforePause := work(second)
	signal(second, syscall.SIGSTOP)
	change()
	signal(second, syscall.SIGCONT)
	each(second, func(process *pipeline.Process) {
		until(t, "the old "+process.Name+" to stand by", func() bool { return strings.Count(process.Log(), "waiting for the Lease") == 2 })
	})
	change()
	if done := work(second); done != beforePause {
		t.Errorf("the deposed leaders' epochs and writes went from %v to %v", beforePause, done)
	}
	ensure.OK(t, undoubled(first))
}
