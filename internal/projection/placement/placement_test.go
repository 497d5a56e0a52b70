package placement_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/fold/foldtest"
	"github.com/statusfold/statusfold/internal/projection/placement"
)

// summary spells the root's output as "COMPLIANT | BINDING/PLACEMENT/RULE/SET... | CLUSTER=COMPLIANT...".
func summary(t *testing.T, log *foldtest.Log) string {
	t.Helper()
	var status struct {
		placement.Status
		Clusters []placement.Cluster `json:"status"`
	}
	document, _ := json.Marshal(log.Object(fold.RoleStatus, rootKey).Object["status"])
	if err := json.Unmarshal(document, &status); err != nil {
		t.Fatal(err)
	}
	words := []string{status.Compliant, "|"}
	for _, e := range status.Placement {
		words = append(words, strings.Join([]string{e.PlacementBinding, e.Placement, e.PlacementRule, e.PolicySet}, "/"))
	}
	words = append(words, "|")
	for _, cluster := range status.Clusters {
		words = append(words, cluster.ClusterName+"="+cluster.Compliant)
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

func TestBindings(t *testing.T) {
	for name, c := range map[string]struct {
		manifests []string
		want      string
	}{
		"several decisions":    {[]string{decision("d2", "prod", "c", "a", "")}, "| bind/prod// | a= b= c="},
		"a cluster moves":      {[]string{decision("d2", "prod", "b"), decision("d1", "prod", "a")}, "| bind/prod// | a= b="},
		"a decision's label":   {[]string{decision("d1", "other", "a", "b")}, "| bind/prod// |"},
		"a missing placement":  {[]string{binding("bind", strings.Replace(toPlacement, "prod", "gone", 1), ofPolicy), decision("d1", "gone", "a")}, "| bind/// |"},
		"a missing rule":       {[]string{binding("bind", toRule, ofPolicy)}, "| bind/// |"},
		"a rule":               {[]string{binding("also", toRule, ofPolicy), rule("c", "a")}, "| also//few/ bind/prod// | a= b= c="},
		"the other's group":    {[]string{binding("bind", strings.Replace(toPlacement, "cluster.", "apps.", 1), ofPolicy)}, "| |"},
		"a subject's group":    {[]string{binding("bind", toPlacement, "{kind: Policy, name: cis.v1}")}, "| |"},
		"another namespace":    {[]string{strings.Replace(binding("far", toPlacement, ofPolicy), "hub", "far", 1)}, "| bind/prod// | a= b="},
		"repeats count once":   {[]string{binding("bind", toPlacement, ofSet, ofPolicy, ofSet, ofPolicy), set("cis.v1, cis.v1")}, "| bind/prod// bind/prod//base | a= b="},
		"a set without it":     {[]string{binding("bind", toPlacement, ofSet), set("other")}, "| |"},
		"restricted, sharing":  {[]string{binding("also", toRule+restricted, ofPolicy), rule("a", "c")}, "| also//few/ bind/prod// | a= b="},
		"restricted, disjoint": {[]string{binding("also", toRule+restricted, ofPolicy), rule("c")}, "| bind/prod// | a= b="},
		"disabled":             {[]string{binding("also", toRule+restricted, ofPolicy), rule("a"), root("disabled: true")}, "| bind/prod// |"},
		"an unreadable edit":   {[]string{binding("bind", "placementRef: 1", ofPolicy)}, "| bind/prod// | a= b="},
		"a namesake with no label is no replica": {[]string{replica("a", "Compliant"),
			strings.Replace(replica("b", "Compliant"), "root-policy", "other", 1)}, "| bind/prod// | a=Compliant b="},
	} {
		t.Run(name, func(t *testing.T) {
			log := foldtest.New(t, placement.New())
			log.Apply(placedOn("b", "a"))
			log.Apply(c.manifests...)
			if got := summary(t, log); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestCompliance(t *testing.T) {
	for _, c := range []struct{ a, b, compliant, verdict string }{
		{"Compliant", "Compliant", "Compliant", "True Compliant: Compliant on 2 of 2 clusters"},
		{"Pending", "NonCompliant", "NonCompliant", "False NonCompliant: NonCompliant on 1 of 2 clusters: b"},
		{"Pending", "null", "Pending", "Unknown Pending: Pending on 1 of 2 clusters: a"},
		{"Compliant", "null", "", "Unknown NotReported: No report from 1 of 2 clusters: b"},
		{"Odd", "null", "", "Unknown NotReported: No report from 2 of 2 clusters: a, b"},
	} {
		t.Run(c.a+" and "+c.b, func(t *testing.T) {
			log := foldtest.New(t, placement.New())
			log.Apply(placedOn("a", "b"), replica("a", c.a), replica("b", c.b))
			compliant, _, _ := strings.Cut(summary(t, log), "|")
			v := fold.Find(log.Notes(fold.RoleStatus, rootKey).Conditions, "Compliant")
			if got := fmt.Sprintf("%s %s: %s", v.Status, v.Reason, v.Message); strings.TrimSpace(compliant) != c.compliant || got != c.verdict {
				t.Errorf("got %q and %q, want %q and %q", compliant, got, c.compliant, c.verdict)
			}
			if log.Output(fold.RoleStatus, placement.ReplicaOf(rootKey, "a")) != nil {
				t.Error("a replica has an output")
			}
		})
	}
}

func TestAHubWithoutPlacementRules(t *testing.T) {
	log := foldtest.New(t, placement.New())
	log.SetKind(placement.RuleKind, event.NotServed)
	log.Apply(placedOn("a"), replica("a", "Compliant"))
	if got := summary(t, log); got != "Compliant | bind/prod// | a=Compliant" {
		t.Errorf("got %q", got)
	}
	log.Delete(placement.BindingKind.Key("hub", "bind"))
	if got := summary(t, log); got != "| |" {
		t.Errorf("with no binding, got %q", got)
	}
}

func TestOnlyARootsHashOfTemplatesIsStored(t *testing.T) {
	log := foldtest.New(t, placement.New())
	detail := func(spec string) (d placement.Detail) {
		log.Apply(root(spec))
		if err := json.Unmarshal(log.Notes(fold.RoleStatus, rootKey).Detail, &d); err != nil {
			t.Fatal(err)
		}
		return d
	}
	first := detail("remediationAction: inform, " + templates)
	second := detail("disabled: true, " + strings.Replace(templates, "password", "token", 1))
	if len(first.TemplatesHash) != 64 || first.TemplatesHash == second.TemplatesHash || first.RemediationAction != "inform" || first.Disabled || !second.Disabled {
		t.Errorf("the details are %+v and %+v", first, second)
	}

	// A rollup can ask for any field.
	log.SetKindState(placement.PolicyKind, event.KindState{Status: event.Served, Paths: []string{"metadata", "spec", "status"}})
	applied := strings.Replace(root(templates), "uid: u1", "annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2}", 1)
	for _, manifest := range []string{applied, replica("a", "Compliant")} {
		if stored := string(log.Change(manifest).Object); strings.Contains(stored, "hunter2") {
			t.Errorf("a template is stored: %s", stored)
		}
	}
	scrubbed := log.Change(root(templates)).Object
	if again := log.Change(string(scrubbed)).Object; string(again) != string(scrubbed) {
		t.Errorf("a second scrub turns %s into %s", scrubbed, again)
	}
}

func TestWritingARootsStatusMakesNoEvent(t *testing.T) {
	log := foldtest.New(t, placement.New())
	log.Apply(root(templates))
	written := log.Change(strings.Replace(root(templates), "spec:", "status: {compliant: Compliant, status: [{clustername: a}]}, spec:", 1))
	if !log.Engine.Holds(&written) {
		t.Errorf("%s counts as a change", written.Object)
	}
}

// fleet returns a log with a root that is Compliant on that many clusters, at 100 to a decision.
func fleet(tb testing.TB, size int) (*foldtest.Log, []string) {
	log := foldtest.New(tb, placement.New())
	var clusters []string
	for i := range size {
		clusters = append(clusters, fmt.Sprint("c", i))
		log.Apply(replica(clusters[i], "Compliant"))
	}
	for some := range slices.Chunk(clusters, 100) {
		log.Apply(decision("from-"+some[0], "prod", some...))
	}
	log.Apply(placedOn())
	return log, clusters
}

func TestAReplicasChangeMakesOnePartAndTheVerdict(t *testing.T) {
	log, _ := fleet(t, 300)
	changes := log.Apply(replica("c7", "NonCompliant"))
	var got []string
	for _, out := range changes.Outputs {
		got = append(got, fmt.Sprintf("%s %q cause %d: %v", out.Role, out.Part, out.Seq-out.Cause, out.Evidence.Findings))
		if reads := len(out.Evidence.Reads) + out.Evidence.More; reads > 8 {
			t.Errorf("the %s read %d objects", out.Role, reads)
		}
	}
	blamed := fmt.Sprint([]fold.Finding{{Key: placement.ReplicaOf(rootKey, "c7"), Problem: "NonCompliant on cluster c7"}})
	if diff := cmp.Diff([]string{`status "" cause 0: ` + blamed, `part "c7" cause 0: ` + blamed}, got); diff != "" {
		t.Error(diff)
	}
	if len(changes.Transitions) != 1 || !changes.Transitions[0].NewlyUnhealthy || changes.Transitions[0].Type != "Compliant" {
		t.Errorf("the transitions are %+v", changes.Transitions)
	}
}

func BenchmarkEveryReplicaOf2000Changes(b *testing.B) {
	log, clusters := fleet(b, 2000)
	var rounds [2][]event.Change
	for _, cluster := range clusters {
		rounds[0] = append(rounds[0], log.Change(replica(cluster, "NonCompliant")))
		rounds[1] = append(rounds[1], log.Change(replica(cluster, "Compliant")))
	}
	for round := 0; b.Loop(); round++ {
		for _, change := range rounds[round%2] {
			if made := log.Append(event.Record{Op: event.OpUpsert, Change: change}).Outputs; len(made) != 2 {
				b.Fatalf("one change made %d outputs", len(made))
			}
		}
	}
}

func TestProperty(t *testing.T) {
	foldtest.Check(t, foldtest.Property{
		Projections: []*fold.Projection{placement.New()},
		Manifests: rapid.Custom(func(t *rapid.T) string {
			clusters := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 1, 3).Draw(t, "clusters")
			switch foldtest.Pick(t, "root", "binding", "rule", "replica", "decision", "placement", "set", "replica") {
			case "root":
				return strings.Replace(root(foldtest.Pick(t, templates, "", "disabled: true", "disabled: 1")), "u1", foldtest.Pick(t, "u1", "u2"), 1)
			case "binding":
				return binding(foldtest.Pick(t, "x", "y"), foldtest.Pick(t, toRule, toPlacement)+foldtest.Pick(t, "", "", restricted), foldtest.Pick(t, ofPolicy, ofSet))
			case "rule":
				return rule(clusters...)
			case "decision":
				return decision(foldtest.Pick(t, "d1", "d2"), foldtest.Pick(t, "prod", "other"), clusters...)
			case "placement":
				return prod
			case "set":
				return set(foldtest.Pick(t, "cis.v1", "other"))
			}
			return replica(clusters[0], foldtest.Pick(t, "Compliant", "NonCompliant", "Pending", "null", "7"))
		}),
	})
}

func TestAClusterOnItsWayBetweenDecisions(t *testing.T) {
	selecting := func(count int) string {
		return strings.TrimSuffix(prod, "}") + fmt.Sprintf(", status: {numberOfSelectedClusters: %d}}", count)
	}
	log := foldtest.New(t, placement.New())
	log.Apply(placedOn("a", "b"), selecting(2), replica("a", "Compliant"), replica("b", "NonCompliant"))
	for _, step := range [][2]string{
		{decision("d1", "prod", "a"), "| bind/prod// | a=Compliant"},
		{decision("d2", "prod", "a"), "| bind/prod// | a=Compliant"},
		{decision("d2", "prod", "b"), "NonCompliant | bind/prod// | a=Compliant b=NonCompliant"},
		{decision("d2", "prod"), "| bind/prod// | a=Compliant"},
		{selecting(1), "Compliant | bind/prod// | a=Compliant"},
	} {
		if log.Apply(step[0]); summary(t, log) != step[1] {
			t.Errorf("after %s: got %q, want %q", step[0], summary(t, log), step[1])
		}
	}
}

func TestAWatcherThatKeepsNoCountStallsNothing(t *testing.T) {
	log := foldtest.New(t, placement.New())
	log.SetKindState(placement.PlacementKind, event.KindState{Status: event.Served})
	log.Apply(placedOn("a"), replica("a", "Compliant"))
	if got, want := summary(t, log), "Compliant | bind/prod// | a=Compliant"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
