package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/fold/foldtest"
	"github.com/statusfold/statusfold/internal/projection"
	"github.com/statusfold/statusfold/internal/query/plan"
)

const old = "name: old, uid: u1, generation: 4, creationTimestamp: 2020-01-01T00:00:00Z"

func selecting(role, manifest string) string {
	return strings.Replace(manifest, "nodeSelector: {}", "nodeSelector: {matchLabels: {role: "+role+"}}", 1)
}

func nodeWithRole(name, role string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {role: %s}}}", name, role)
}

func preview(t *testing.T, log *foldtest.Log, documents ...string) *plan.Preview {
	t.Helper()
	state := fold.State{Seq: int64(len(log.Records)), Records: log.Records, Outputs: log.Outputs()}
	for _, rec := range log.Records {
		if rec.Control != nil {
			state.Frozen = rec.Control.Frozen
		}
	}
	p, err := plan.Live(state, decode(t, documents...), "")
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestLive(t *testing.T) {
	stored := selecting("db", firewall(old, "10.0.0.0/8", "Allow"))
	const collision = ": on n1, order 1 of eth0 10.0.0.0/8 keeps the rule of old, not of new"
	for name, c := range map[string]struct {
		prepare   func(*foldtest.Log)
		documents []string
		want      []string
	}{
		"what is stored changes nothing": {documents: []string{selecting("db", firewall("name: old", "10.0.0.0/8", "Allow")), nodeWithRole("n1", "db")},
			want: []string{"firewall old reaches 1 node and collides on 0"}},
		"a new firewall loses, however old its manifest says it is": {
			documents: []string{firewall("name: new, creationTimestamp: 2001-01-01T00:00:00Z", "10.0.0.0/8", "Deny")},
			want: []string{"firewall new reaches 2 nodes (now 0) and collides on 1 (now 0)" + collision,
				"firewall old reaches 1 node and collides on 1 (now 0)" + collision,
				"create new [] newly in error", "change n1 [metadata.ownerReferences status.syncErrorMessage status.syncStatus] newly in error", "create n2 []"}},
		"a stored firewall keeps its age, and so displaces a later one": {
			prepare: func(l *foldtest.Log) {
				l.Apply(selecting("db", firewall("name: new, creationTimestamp: 2021-01-01T00:00:00Z", "11.0.0.0/8", "Deny")))
			},
			documents: []string{selecting("db", firewall("name: old", "11.0.0.0/8", "Allow"))},
			want: []string{"firewall new reaches 1 node and collides on 1 (now 0)" + strings.Replace(collision, "10.", "11.", 1),
				"firewall old reaches 1 node and collides on 1 (now 0)" + strings.Replace(collision, "10.", "11.", 1),
				"change new [status.syncStatus] newly in error", "change n1 [spec.interfaceIngressRules status.syncErrorMessage status.syncStatus] newly in error"}},
		"an old error is not new": {
			prepare:   func(l *foldtest.Log) { l.Apply(selecting("db", firewall("name: new", "10.0.0.0/8", "Deny"))) },
			documents: []string{firewall("name: other", "12.0.0.0/8", "Deny")},
			want: []string{"firewall other reaches 2 nodes (now 0) and collides on 0",
				"create other []", "change n1 [metadata.ownerReferences spec.interfaceIngressRules]", "create n2 []"}},
		"a node loses its rules": {documents: []string{nodeWithRole("n1", "web")},
			want: []string{"firewall old reaches 0 nodes (now 1) and collides on 0", "remove n1 []"}},
		"stalled": {prepare: func(l *foldtest.Log) { l.SetKind(event.GroupKind{Kind: "Node"}, event.Unknown) },
			documents: []string{nodeWithRole("n1", "web")},
			want:      []string{"stalled: firewall", "projection firewall is stalled until its kinds are known, so its changes are not shown", "Node is unknown: "}},
		"stalled by a watcher that keeps too little": {
			prepare: func(l *foldtest.Log) {
				l.SetKindState(event.GroupKind{Kind: "Node"}, event.KindState{Status: event.Served})
			},
			documents: []string{nodeWithRole("n1", "web")},
			want: []string{"stalled: firewall", "projection firewall is stalled until its kinds are known, so its changes are not shown",
				"Node is unknown: the watcher does not keep metadata.labels: upgrade it"}},
		"off": {prepare: func(l *foldtest.Log) { l.SetSettings(event.Settings{Projections: []string{"firewall"}}) },
			documents: []string{policy("name: a")},
			want:      []string{"projection placement is off on this cluster, so it says nothing of these manifests"}},
	} {
		t.Run(name, func(t *testing.T) {
			log := foldtest.New(t, projection.All()...)
			log.Apply(nodeWithRole("n1", "db"), nodeWithRole("n2", "web"), stored)
			if c.prepare != nil {
				c.prepare(log)
			}
			p := preview(t, log, c.documents...)
			var got []string
			for _, reach := range p.Impacts["firewalls"] {
				got = append(got, reach.String())
			}
			for _, change := range p.Changes {
				line := fmt.Sprint(change.Action(), " ", change.Item().Key.Name, " ", change.Fields())
				if change.NewlyInError() {
					line += " newly in error"
				}
				got = append(got, line)
			}
			for _, name := range p.Stalled {
				got = append(got, "stalled: "+name)
			}
			if diff := cmp.Diff(c.want, slices.Concat(got, p.Notices)); diff != "" {
				t.Errorf("(-want +got)\n%s", diff)
			}
		})
	}
}
