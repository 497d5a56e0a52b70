package aggregate

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/platform/bus"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

func TestConditionTypesGetFewSeriesWhichDoNotOutliveTheirUse(t *testing.T) {
	registry := prometheus.NewRegistry()
	counter := newMetrics(registry).transitions
	expect := func(when string, series int, total float64) {
		t.Helper()
		families, err := registry.Gather()
		ensure.OK(t, err)
		for _, family := range families {
			if family.GetName() == "statusfold_transitions_total" {
				for _, metric := range family.GetMetric() {
					series, total = series-1, total-metric.GetCounter().GetValue()
				}
			}
		}
		if series != 0 || total != 0 {
			t.Errorf("%s: %d series and a count of %v are missing", when, series, total)
		}
	}
	ofTypes := func(count int, seq func(int) int64) (all []fold.Transition) {
		for i := range count {
			all = append(all, fold.Transition{Key: nodeKind.Key("", "a"), Seq: seq(i), Type: fmt.Sprint("T", i), Health: fold.Bad})
		}
		return all
	}
	counter.count("local", ofTypes(2000, func(int) int64 { return 1 }), start)
	expect("one object with 2,000 types", 1, 2000)
	counter.count("local", ofTypes(2000, func(i int) int64 { return int64(i) }), start)
	expect("2,000 types, one at a time", maxTypesPerKind, 4000)
	counter.count("local", ofTypes(1, func(int) int64 { return 1 }), start.Add(typeLifetime/2))
	counter.count("local", nil, start.Add(typeLifetime+time.Minute))
	expect("an hour later", 1, 2)
}

func TestATransitionThatIsTooBigIsCountedAndBlocksNoOther(t *testing.T) {
	h, w := newHub(t), observingNodes()
	for _, status := range []string{strings.Repeat("\u2028", 90_000), strings.Repeat("\u2029", 90_000), "False"} {
		w.upsert(withConditions("a", 1, status))
	}
	w.upsert(withConditions("a", 1, "True"))
	h.publish("local", w)
	aggregator := h.start(nil)
	h.await(`SELECT seq = (SELECT seq FROM statusfold.clusters) FROM statusfold.announcements`)
	const series = `statusfold_notifications_total{cluster="local",outcome="shortened",target="transitions"}`
	aggregator.awaitSeries(t, series, series+" 1")
}

func TestTheBacklogIsServedWhileTheDatabaseIsReadOnly(t *testing.T) {
	h, w := newHub(t), oneNode()
	aggregator := h.start(nil)
	h.publish("local", w)
	h.awaitObject("local", "a")
	aggregator.awaitSeries(t, "statusfold_database_up", "statusfold_database_up 1")

	admin, err := h.db.Pool.Acquire(t.Context())
	ensure.OK(t, err)
	defer admin.Release()
	readOnly := func(setting string) {
		_, err := admin.Exec(t.Context(), `ALTER DATABASE `+admin.Conn().Config().Database+` SET default_transaction_read_only = `+setting)
		ensure.OK(t, err)
		_, err = admin.Exec(t.Context(), `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()`)
		ensure.OK(t, err)
	}
	readOnly("on")
	aggregator.awaitSeries(t, "statusfold_database_up", "statusfold_database_up 0")
	aggregator.awaitSeries(t, "statusfold_kind_known{")
	for range 3 {
		w.send(event.Message{Type: event.Heartbeat})
	}
	h.publish("local", w)
	const backlog = `statusfold_stream_backlog{cluster="local"}`
	aggregator.awaitSeries(t, backlog, backlog+" 3")
	h.start(nil).awaitSeries(t, backlog, backlog+" 3") // one that never held the cluster

	readOnly("off")
	h.await(`SELECT (checkpoint ->> 'counter')::bigint = $1 FROM statusfold.clusters`, w.counter)
}

// judgingNodes has one Node that is down, which opens an incident after that long.
func judgingNodes(incidentAfter time.Duration) *script {
	w := &script{settings: event.Settings{Observe: []string{"nodes"}, IncidentAfter: incidentAfter}}
	w.open()
	w.snapshot(nodeKind)
	w.messages[len(w.messages)-1].State.Judged = true
	w.upsert(change(`{apiVersion: v1, kind: Node, metadata: {name: a, uid: a}, status: {conditions: [{type: Ready, status: Unknown, reason: NodeStatusUnknown}]}}`))
	return w
}

func TestAHeartbeatIsAskedForWhenAnIncidentFallsDue(t *testing.T) {
	h, w := newHub(t), judgingNodes(time.Second)
	controls := make(chan bus.Control, 1000)
	ensure.OK(t, h.bus.OnControl("local", func(control bus.Control) { controls <- control }))
	sent := time.Now()
	h.publish("local", w)
	aggregator := h.start(nil)
	testenv.EventuallyEqual(t, "a control message", true, func() bool { return len(controls) > 0 })
	if control := <-controls; control != (bus.Control{Epoch: "e1", Heartbeat: true}) || time.Since(sent) < time.Second {
		t.Fatalf("%+v came after %s", control, time.Since(sent))
	}
	const open = `statusfold_open_incidents{cluster="local"}`
	aggregator.awaitSeries(t, open, open+" 0")
	w.send(event.Message{Type: event.Heartbeat})
	h.publish("local", w)
	aggregator.awaitSeries(t, open, open+" 1")
}

func TestObjectsAreCountedWithinABoundTheLeastHealthyFirst(t *testing.T) {
	h, w := newHub(t), judgingNodes(time.Hour)
	w.snapshot(event.GroupKind{Group: "example.com", Kind: "Widget"})
	w.messages[len(w.messages)-1].State.Judged = true
	for i := range 50 {
		w.upsert(change(`{apiVersion: example.com/v1, kind: Widget, metadata: {name: a, namespace: n%d, uid: u%[1]d}, status: {conditions: [{type: Ready, status: "True"}]}}`, i))
	}
	h.publish("local", w)
	h.start(nil, "--max-object-series=2").awaitSeries(t, "statusfold_objects",
		`statusfold_objects{cluster="local",kind="Node",namespace="",state="degraded"} 1`,
		`statusfold_objects{cluster="local",kind="Widget",namespace="(other)",state="healthy"} 49`,
		`statusfold_objects{cluster="local",kind="Widget",namespace="n0",state="healthy"} 1`)
}
