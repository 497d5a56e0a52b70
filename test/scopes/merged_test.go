package scopes

import (
	"testing"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/test/testenv/biglog"
)

func TestAReaderSeesTheIncidentThatItsOwnWasMergedInto(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	l := biglog.New(t, d.owner, "paris", time.Now().Add(-time.Hour))
	l.Observe()
	l.Put("kubelet", biglog.Node("node-a", "worker"))
	l.Put("kubelet", biglog.Node("node-b", "worker"))
	l.Deploy("spared", "web", "node-b")
	apps := []*biglog.App{l.Deploy("lab", "api", "node-a"), l.Deploy("partner", "api", "node-a")}
	routeTo(t, l, "partner", "api")
	l.Wait(15 * time.Minute)
	// Each has an incident of its own, until the Node is known to be dead.
	for _, app := range apps {
		app.Strand("node-a", true)
		l.Wait(time.Minute)
	}
	// The shop's only part in it ends before the merge.
	l.Delete(event.GroupKind{Group: "gateway.networking.k8s.io", Kind: "HTTPRoute"}.Key("shop", "pay"))
	l.Wait(time.Second)
	l.Put("kubelet", biglog.Silenced(biglog.Node("node-a", "worker")))
	l.Wait(10 * time.Minute)
	l.Close()

	expect(t, connect(t, d.owner), `SELECT count(merged_into)::text FROM audit.incidents`, "1")
	for namespace, want := range map[string][]string{"partner": {"node-a"}, "shop": {"node-a"}, "spared": nil} {
		reader := connect(t, d.grant(t, namespace, "--namespace "+namespace))
		expect(t, reader, `SELECT root_name FROM audit.incidents WHERE merged_into IS NULL`, want...)
	}
}
