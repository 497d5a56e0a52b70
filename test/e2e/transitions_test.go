package e2e

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/statusfold/statusfold/internal/platform/bus"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/pipeline"
)

func TestTransitions(t *testing.T) {
	t.Parallel()
	kube := sharedKube(t)
	namespace := kube.Namespace(t)
	health := func(status, updated string) string {
		return fmt.Sprintf(`status: {conditions: [{type: ResourcesHealthy, status: %q, reason: Checked, message: "it is %[1]s",
			lastTransitionTime: "2026-01-05T03:12:00Z", lastUpdateTime: "2026-01-05T%s:00Z"}]}`, status, updated)
	}
	set := func(t *testing.T, status, updated string) {
		kube.PatchStatus(t, "managedresource", namespace+"/dns", "{"+health(status, updated)+"}")
	}
	kube.Apply(t, "{apiVersion: resources.gardener.cloud/v1alpha1, kind: ManagedResource, metadata: {name: dns, namespace: "+namespace+
		"}, spec: {secretRefs: []}, "+health("True", "03:12")+"}")
	p := pipeline.Start(t, pipeline.Options{Kube: kube, Watcher: []string{"--projections=none"}})
	js := connect(t, p.NATSURL)
	subscription, err := js.Conn().SubscribeSync("statusfold.transitions.>")
	if err != nil {
		t.Fatal(err)
	}
	if err := js.Conn().Flush(); err != nil {
		t.Fatal(err)
	}
	expectNext := func(t *testing.T, want string) {
		t.Helper()
		message, err := subscription.NextMsg(time.Minute)
		if err != nil {
			t.Fatal(err)
		}
		var cloud bus.CloudEvent
		if err := json.Unmarshal(message.Data, &cloud); err != nil {
			t.Fatal(err)
		}
		d := cloud.Data
		got := fmt.Sprintln(message.Subject, cloud.SpecVersion, d.Name, d.Type, *d.FromStatus, *d.ToStatus, d.NewlyUnhealthy, d.CauseSeq != nil, cloud.ID != "")
		if want = "statusfold.transitions.local.managedresource." + want + "\n"; got != want {
			t.Errorf("got  %swant %s", got, want)
		}
	}
	s := steps{t}

	s.run("True to False reaches the bad subject", func(t *testing.T) {
		set(t, "True", "03:13")
		set(t, "False", "03:14")
		expectNext(t, "bad 1.0 dns ResourcesHealthy True False true true true")
		p.Expect(`SELECT count(*) FROM audit.events`, nil, "2") // an update time alone is none
		contains(t, statusfold(t, p, "get", "-A", "--unhealthy"), "dns", "ResourcesHealthy")
		contains(t, statusfold(t, p, "transitions", "-A", "--newly-unhealthy"), "dns", "it is False")
		metrics, err := p.Aggregator.Get("/metrics")
		if err != nil {
			t.Fatal(err)
		}
		contains(t, metrics, `statusfold_transitions_total{cluster="local",health="bad",kind="ManagedResource",type="ResourcesHealthy"} 1`)
	})

	s.run("a restart announces nothing but what changed meanwhile", func(t *testing.T) {
		for _, process := range p.Processes() {
			process.Stop()
		}
		p.StartAll()
		p.Settle()
		p.Watcher.Stop()
		set(t, "Unknown", "03:15")
		p.Watcher.Start()
		expectNext(t, "unknown 1.0 dns ResourcesHealthy False Unknown false true true")
	})

	s.run("an aggregator killed between commit and publish still publishes", func(t *testing.T) {
		p.WaitFor(`SELECT a.seq = max(t.seq) FROM statusfold.announcements a, audit.transitions t GROUP BY a.seq`, nil, "true")
		if err := subscription.Unsubscribe(); err != nil {
			t.Fatal(err)
		}
		// Until an aggregator starts and puts it right, the stream takes no transition.
		config := streamOf(t, js, bus.TransitionStream).Config
		config.Subjects = []string{"elsewhere"}
		if _, err := js.UpdateStream(t.Context(), config); err != nil {
			t.Fatal(err)
		}
		set(t, "True", "03:16")
		p.WaitFor(`SELECT health FROM audit.transitions ORDER BY seq`, nil, "bad", "unknown", "good")
		p.Aggregator.Kill()
		if stored := streamOf(t, js, bus.TransitionStream).State.Msgs; stored != 2 {
			t.Fatalf("the stream has %d transitions before the restart, want 2", stored)
		}
		p.Aggregator.Start()
		testenv.EventuallyEqual(t, "transitions in the stream", 3, func() uint64 { return streamOf(t, js, bus.TransitionStream).State.Msgs })
	})
}
