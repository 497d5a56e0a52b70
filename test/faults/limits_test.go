package faults

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
	"github.com/statusfold/statusfold/test/testenv/pipeline"
)

func limits(t *testing.T, c *cluster) {
	c.Apply(t, firewall("guard", "guard: always", 1, 22)+node(guarded+"big", "guard: always"))
	t.Run("object-size", func(t *testing.T) { oversized(t, c, testenv.NATS(t), 14_000, "over the limit of 1024000") })
	t.Run("max-payload", func(t *testing.T) {
		small := startServer(t, local.StartNATS, "-c", writeFile(t, "max_payload: 64KB"))
		oversized(t, c, small.URL(), 1000, "max_payload of 65536")
	})
	t.Run("full-stream", func(t *testing.T) { fullStream(t, c) })
}

// longName uses a ClusterRole, whose name the API server does not limit.
func longName(t *testing.T, c *cluster) {
	role := func(name string) string {
		return "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: " + name + "}}\n"
	}
	c.Apply(t, role(strings.Repeat("a", 513)))
	p := pipeline.Start(t, pipeline.Options{Kube: c.Cluster, Watcher: []string{"--projections=none", "--conditions=clusterroles"}})
	c.Apply(t, role(strings.Repeat("b", 513))+role(strings.Repeat("c", 512)))
	p.WaitFor(`SELECT length(name) FROM audit.events WHERE length(name) > 500`, nil, "512")
	p.Expect(`SELECT reason FROM audit.gaps`, nil)
	if warnings := strings.Count(p.Watcher.Log(), "longer than 512 bytes"); warnings != 2 {
		t.Errorf("%d warnings for two objects that were left out", warnings)
	}
}

// oversized gives a node so many labels that it cannot be sent.
func oversized(t *testing.T, c *cluster, natsURL string, labels int, cause string) {
	const big = guarded + "big"
	options := c.writing("firewall")
	options.NATSURL = natsURL
	p := pipeline.Start(t, options)
	stayedGuarded := c.guard(t)
	setLabels := func(value string) {
		entries := make([]string, labels)
		for i := range entries {
			entries[i] = fmt.Sprintf(`"pad%05d": %s`, i, value)
		}
		c.Patch(t, "nodes", big, `{"metadata": {"labels": {`+strings.Join(entries, ", ")+`}}}`)
	}
	const events = `SELECT op, object IS NULL, coalesce(error LIKE '%' || $2 || '%', false) FROM audit.events WHERE name = $1 ORDER BY seq`
	const good, stub = "upsert false false", "upsert true true"
	setLabels(`"` + strings.Repeat("x", 63) + `"`)
	p.WaitFor(events, []any{big, cause}, good, stub)

	// The stub counts in a snapshot, and the last good version outlasts the aggregator's memory.
	for _, process := range []*pipeline.Process{p.Aggregator, p.Watcher} {
		process.Stop()
		process.Start()
	}
	c.Apply(t, firewall("guard", "guard: always", 1, labels))
	until(t, "the last good version to get the new rule", func() bool {
		return strings.Contains(fmt.Sprint(c.nodeState(t, big).Object["spec"]), fmt.Sprint("ports:", labels))
	})
	p.Expect(events, []any{big, cause}, good, stub)
	ensure.OK(t, verified(t, p))

	// A new log has never seen a good version. The node keeps its rules, and the others go on.
	for _, process := range p.Processes() {
		process.Stop()
	}
	p = pipeline.Start(t, options)
	small := fmt.Sprint("beside-", labels)
	c.Apply(t, node(small, "guard: always"))
	until(t, "another node to get its state", func() bool { return c.nodeState(t, small) != nil })

	setLabels("null")
	p.WaitFor(events, []any{big, cause}, stub, good)
	c.awaitConverged(t, "firewall")
	ensure.OK(t, stayedGuarded())
}

func fullStream(t *testing.T, c *cluster) {
	const room, nodes = 10, 40
	label := func(labels string) {
		for i := range nodes {
			c.Apply(t, node(fmt.Sprint("many-", i), labels))
		}
	}
	label("guard: never")
	options := c.writing("firewall")
	options.Aggregator = []string{fmt.Sprint("--stream-max-messages=", room)}
	p := pipeline.Start(t, options) // a snapshot need not fit in the stream
	stayedGuarded := c.guard(t)

	p.Aggregator.Stop()
	label("guard: always")
	testenv.Eventually(t, "the watcher to name the cause", func() error {
		if _, err := p.Watcher.Get("/readyz"); err == nil || !strings.Contains(err.Error(), "--stream-max-messages") {
			return fmt.Errorf("its readiness is: %w", err)
		}
		return nil
	})
	p.Aggregator.Start()
	c.awaitConverged(t, "firewall")
	p.Settle()
	ensure.OK(t, errors.Join(stayedGuarded(), undoubled(p), verified(t, p)))
	if epochs := metric(t, p.Watcher, "statusfold_watcher_epochs_total"); epochs > 6 {
		t.Errorf("the watcher needed %v snapshots to get through", epochs)
	}
}
