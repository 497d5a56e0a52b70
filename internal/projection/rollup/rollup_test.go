package rollup_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/fold/foldtest"
	"github.com/statusfold/statusfold/internal/projection/ingress"
	"github.com/statusfold/statusfold/internal/projection/rollup"
)

var (
	tenantKind = event.GroupKind{Group: "example.com", Kind: "Tenant"}
	recordKind = event.GroupKind{Group: "example.com", Kind: "Record"}
	acme       = tenantKind.Key("", "acme")
	served     = event.KindState{Status: event.Served, Version: "v1", Paths: []string{"apiVersion", "kind", "metadata", "spec", "status"}}
)

const (
	allReady = `size(records) > 0 && records.all(r, r.current() && r.condition("Ready") == "True")`
	ofAcme   = "labels: {tenant: acme}"
)

// rule is a StatusRollup's manifest. By default, dns gives each Tenant DNSReady, from the Records with its label.
type rule struct {
	name, parent, child, join              string
	conditionType, status, reason, message string
	day, generation                        int
}

func (r rule) String() string {
	kind := func(name string) string {
		if strings.Contains(name, ":") {
			return name
		}
		return "apiVersion: example.com/v1, kind: " + name
	}
	return fmt.Sprintf(`{apiVersion: statusfold.io/v1alpha1, kind: StatusRollup,
		metadata: {name: %s, generation: %d, creationTimestamp: "2026-01-0%dT00:00:00Z"},
		spec: {parent: {%s}, children: [{name: records, %s, join: {%s}}], conditions: [{type: %s, status: %q, reason: %q, message: %q}]}}`,
		cmp.Or(r.name, "dns"), r.generation+1, r.day+1, kind(cmp.Or(r.parent, "Tenant")), kind(cmp.Or(r.child, "Record")), cmp.Or(r.join, "label: tenant"),
		cmp.Or(r.conditionType, "DNSReady"), cmp.Or(r.status, allReady), r.reason, r.message)
}

// object takes "name" or "namespace/name".
func object(kind, name, metadata, rest string) string {
	namespace, base, namespaced := strings.Cut(name, "/")
	if !namespaced {
		namespace, base = "", name
	}
	return fmt.Sprintf("{apiVersion: example.com/v1, kind: %s, metadata: {name: %s, namespace: %q, uid: uid-%[2]s, generation: 2, %[4]s}, %s}", kind, base, namespace, metadata, rest)
}

func having(conditionType, status string) string {
	return fmt.Sprintf("status: {conditions: [{type: %s, status: %q}]}", conditionType, status)
}

func newLog(t foldtest.T, manifests ...string) *foldtest.Log {
	log := foldtest.New(t, rollup.New(ingress.New()))
	log.SetKindState(tenantKind, served)
	log.SetKindState(recordKind, served)
	log.Apply(manifests...)
	return log
}

// said returns an object's conditions, a line each.
func said(log *foldtest.Log, key fold.Key) string {
	if log.Output(fold.RoleStatus, key) == nil {
		return "nothing"
	}
	var lines []string
	for _, c := range log.Notes(fold.RoleStatus, key).Conditions {
		lines = append(lines, fmt.Sprintf("%s=%s %s: %s", c.Type, c.Status, c.Reason, c.Message))
	}
	return strings.Join(lines, "\n")
}

func expect(t *testing.T, log *foldtest.Log, key fold.Key, part string) {
	t.Helper()
	if got := said(log, key); !strings.Contains(got, part) {
		t.Errorf("%s says %q, want %q in it", key, got, part)
	}
}

func own(name string) fold.Key { return rollup.Kind.Key("", name) }

func TestExpressions(t *testing.T) {
	const failed = "Unknown EvaluationError: Rollup dns: spec.conditions[0]."
	for name, c := range map[string]struct {
		rule         rule
		record, want string
	}{
		"ready":                     {rule{}, having("Ready", "True"), "DNSReady=True RolledUp: "},
		"not ready":                 {rule{}, having("Ready", "False"), "=False"},
		"no status":                 {rule{message: `"<" + records[0].condition("Ready") + ">"`}, "", "=False RolledUp: <>"},
		"behind":                    {rule{}, "status: {observedGeneration: 1, conditions: [{type: Ready, status: 'True'}]}", "=False"},
		"caught up":                 {rule{}, "status: {observedGeneration: 2, conditions: [{type: Ready, status: 'True'}]}", "=True"},
		"behind, by a string":       {rule{}, "status: {observedGeneration: '1', conditions: [{type: Ready, status: 'True'}]}", "=False"},
		"a hash is no generation":   {rule{}, "status: {observedGeneration: 7bcdbf7bd9, conditions: [{type: Ready, status: 'True'}]}", "=True"},
		"behind on a condition":     {rule{}, "status: {observedGeneration: 2, conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}", "=False"},
		"Ready speaks for the rest": {rule{}, "status: {conditions: [{type: Ready, status: 'True', observedGeneration: 2}, {type: Released, observedGeneration: 1}]}", "=True"},
		"behind for one parent":     {rule{status: "records[0].current()"}, "status: {parents: [{conditions: [{type: Accepted, observedGeneration: 1}]}]}", "=False"},
		"nested, at its worst": {rule{message: `records[0].reason("Ready") + records[0].message("Ready")`},
			"status: {listeners: [{conditions: [{type: Ready, status: 'True'}]}, {conditions: [{type: Ready, status: 'False', reason: R, message: M}]}]}", "=False RolledUp: RM"},
		"a string":           {rule{status: `"Unknown"`, reason: `"Why"`, message: "parent.metadata.name"}, "", "=Unknown Why: acme"},
		"another string":     {rule{status: `"yes"`}, "", failed + `status: "yes" is not`},
		"a number":           {rule{status: "records[0].spec.size"}, "spec: {size: 1}", failed + "status: it gave a value of type int"},
		"a missing field":    {rule{message: "records[0].spec.host"}, "spec: {}", failed + "message: no such key: host"},
		"an optional field":  {rule{message: `records[0].?spec.?host.orValue("none")`}, "", ": none"},
		"not an object":      {rule{status: "records[0].spec.size.current()"}, "spec: {size: 1}", "current() needs an object"},
		"a bad reason":       {rule{reason: `"two words"`}, "", `Unknown InvalidReason: Rollup dns: spec.conditions[0].reason: "two words" is not`},
		"an empty reason":    {rule{reason: `""`}, "", "Unknown InvalidReason"},
		"a map's keys":       {rule{message: `records[0].spec.map(k, k).join("")`}, "spec: {h: 1, g: 1, f: 1, e: 1, d: 1, c: 1, b: 1, a: 1, j: 1, i: 1}", ": abcdefghij"},
		"a literal's keys":   {rule{message: `{10: 0, 9: 0, 3: 0, 7: 0, 1: 0}.map(k, string(k)).join(",")`}, "", ": 1,3,7,9,10"},
		"another's fields":   {rule{message: `string(has(records[0].status) && !has(records[0].status.a))`}, "status: {b: 1}", ": false"},
		"a loop over a list": {rule{message: `records[0].spec.hosts.map(h, h.name).join("")`}, "spec: {hosts: [{name: b}, {name: a}]}", ": ba"},
	} {
		t.Run(name, func(t *testing.T) {
			log := newLog(t, c.rule.String(), object("Tenant", "acme", "", ""), object("Record", "a/www", ofAcme, c.record))
			expect(t, log, acme, c.want)
			expect(t, log, own("dns"), "Ready=True Active")
			if body := log.Output(fold.RoleStatus, acme).Body; !strings.Contains(string(body), `"observedGeneration":2`) {
				t.Errorf("the condition lacks the parent's generation: %s", body)
			}
		})
	}
}

func TestJoins(t *testing.T) {
	owner := func(kind, uid string) string {
		return fmt.Sprintf("ownerReferences: [{apiVersion: example.com/v2, kind: %s, name: acme, uid: %q}]", kind, uid)
	}
	records := []string{
		object("Record", "a/z", "labels: {tenant: acme, tier: web}, "+owner("Tenant", "uid-acme"), ""),
		object("Record", "b/y1", "labels: {tenant: acme}, "+owner("Tenant", ""), ""),
		object("Record", "a/x", "labels: {tenant: other, tier: web}, "+owner("Tenant", "an-earlier-one"), ""),
		object("Record", "w", "labels: {example.com/tenant: acme}, "+owner("Other", "uid-acme"), ""),
	}
	const selected = "selectorPath: spec.selector"
	for _, c := range []struct{ join, namespace, selector, want string }{
		{"label: tenant", "", "", "[y1 z]"},
		{"label: tenant", "a", "", "[z]"},
		{"label: example.com/tenant", "", "", "[w]"},
		{"label: example.com/tenant", "a", "", "[]"},
		{"owner: true", "", "", "[y1 z]"},
		{"owner: true", "b", "", "[y1]"},
		{selected, "", "", "[]"},
		{selected, "", "{}", "[w x y1 z]"},
		{selected, "a", "{}", "[x z]"},
		{selected, "", "{tier: web, tenant: acme}", "[z]"},
		{selected, "", "{matchLabels: {tier: web}}", "[x z]"},
		{selected, "", "{matchExpressions: [{key: tier, operator: DoesNotExist}]}", "[w y1]"},
		{selected, "", "'tier=web,tenant!=acme'", "[x]"},
		{selected, "", "{matchLabels: {tier: web}, other: a}", "Unknown EvaluationError: Rollup dns: spec.selector is not a label selector"},
		{selected, "", "[a]", "spec.selector is not a label selector"},
	} {
		t.Run(c.join+" "+c.namespace+" "+c.selector, func(t *testing.T) {
			log := newLog(t, records...)
			log.Apply(rule{join: c.join, message: `"[" + records.map(r, r.metadata.name).join(" ") + "]"`}.String(),
				object("Tenant", c.namespace+"/acme", "", "spec: {selector: "+c.selector+"}"))
			expect(t, log, tenantKind.Key(c.namespace, "acme"), c.want)
		})
	}
}

// nested is depth loops over a list, each inside the last.
func nested(list string, depth int) string {
	return strings.Repeat(list+".all(i, ", depth) + "true" + strings.Repeat(")", depth)
}

func TestABrokenRollupSaysWhyAndDelaysNothing(t *testing.T) {
	const secret = "apiVersion: v1, kind: Secret"
	for want, broken := range map[string]rule{
		"CompileError: spec.conditions[0].status:2:3: undeclared reference to 'recrods'": {status: "true &&\n  recrods == []"},
		"CompileError: spec.conditions[0].status:1:6: Syntax error":                      {status: "true &"},
		"CompileError: spec.conditions[0].reason:1:1: it gives int":                      {reason: "1"},
		"undeclared reference to 'now'":                                                  {status: "now > 1"},
		"this uses a whole object":                                                       {status: "parent.all(k, true)"},
		"CostLimitExceeded: spec.conditions[0].status:1:1: even on":                      {status: nested("[0,1,2,3,4,5,6,7,8,9]", 7)},
		"KindRefused: spec.parent: Secrets":                                              {parent: secret},
		"KindRefused: spec.children[0]: Secrets":                                         {child: secret},
		"KindRefused: spec.children[0]: a StatusRollup":                                  {child: "apiVersion: statusfold.io/v1alpha1, kind: StatusRollup"},
		"Invalid: spec.parent.apiVersion":                                                {parent: "apiVersion: example.com, kind: Tenant"},
		"Invalid: spec.children[0]: Tenant is named in two versions":                     {child: "apiVersion: example.com/v2, kind: Tenant"},
		"Invalid: spec.children[0].join must have exactly one":                           {join: "label: a, owner: true"},
		"Invalid: spec.children[0].join.selectorPath":                                    {join: "selectorPath: 'spec..a'"},
		"Invalid: spec.conditions[0].type":                                               {conditionType: "Two Words"},
	} {
		t.Run(want, func(t *testing.T) {
			log := newLog(t, broken.String(), rule{name: "good", day: 1, status: "true"}.String(), object("Tenant", "acme", "", ""))
			expect(t, log, own("dns"), "Ready=False")
			expect(t, log, own("dns"), want)
			expect(t, log, acme, "DNSReady=True")
			if needs := wants(t, broken); needs != nil {
				t.Errorf("it wants %v", needs)
			}
		})
	}
}

func TestTheCostLimitShowsOnTheParentAndTheRollup(t *testing.T) {
	items := "spec: {items: [" + strings.Repeat("1,", 20) + "]}"
	log := newLog(t, rule{status: nested("parent.spec.items", 5)}.String(), object("Tenant", "acme", "", items), object("Tenant", "small", "", "spec: {items: [1]}"))
	expect(t, log, acme, "Unknown CostLimitExceeded")
	expect(t, log, tenantKind.Key("", "small"), "=True")
	expect(t, log, own("dns"), "Ready=False CostLimitExceeded: On Tenant acme")
	log.Delete(acme)
	expect(t, log, own("dns"), "Ready=True")
}

func TestDoublingStopsAtTheCostLimit(t *testing.T) {
	for _, double := range []string{"a + a", "[a, a]", "{a: a}"} {
		status := "[parent.spec.seed]" + strings.Repeat(".map(a, "+double+")", 40) + ".all(a, a == a)"
		for _, seed := range []string{"x", "[x]"} {
			log := newLog(t, rule{status: status}.String(), object("Tenant", "acme", "", "spec: {seed: "+seed+"}"))
			if got := said(log, own("dns")) + said(log, acme); !strings.Contains(got, "CostLimitExceeded") && !strings.Contains(got, "EvaluationError") {
				t.Errorf("%s on %s: %s", double, seed, got)
			}
		}
	}
}

func TestAWatcherOfAnEarlierReleaseDoesNotStallARollup(t *testing.T) {
	log := newLog(t, rule{}.String(), object("Tenant", "acme", "", ""), object("Record", "www", ofAcme, having("Ready", "True")))
	log.SetKindState(recordKind, event.KindState{Status: event.Served, Version: "v1",
		Paths: []string{"apiVersion", "kind", "metadata", "status.conditions.status", "status.conditions.type", "status.observedGeneration"}})
	log.Apply(object("Record", "www", ofAcme, having("Ready", "False")))
	expect(t, log, acme, "DNSReady=False")
}

func TestOrdinaryExpressionsAreNotRefusedForTheirCost(t *testing.T) {
	for _, text := range []string{
		`s.split(",").join("-")`, `s.replace("a", s)`, `s.substring(1)`, `s.trim().lowerAscii().upperAscii().reverse()`, `s.charAt(0)`,
		`string(s.indexOf(s) + s.lastIndexOf(s))`, `strings.quote(s)`, `"%s".format([s])`, `string(bytes(s))`, `string(s.matches(s))`,
		`string(size(records))`, `string(dyn(s))`, `string(s.split(",").exists(p, p in s.split(";")))`, `optional.of(s).orValue("")`,
		`records.map(r, r.condition("Ready") + string(r.spec.n)).filter(c, c.contains(s)).join(", ")`,
	} {
		message := fmt.Sprintf(`records.map(r, r.spec.s).map(s, (%s) + (%[1]s)).filter(m, m.contains(m) && m.matches("a+")).join(",")`, text)
		if got := said(newLog(t, rule{message: message}.String()), own("dns")); !strings.Contains(got, "Active") {
			t.Errorf("%s: %s", text, got)
		}
	}
}

func TestTheOlderRollupHasAType(t *testing.T) {
	log := newLog(t, object("Tenant", "acme", "", ""), rule{name: "a-young", day: 1, status: "false"}.String(),
		rule{name: "old", status: "true"}.String(), rule{name: "other", conditionType: "Other", status: "true"}.String())
	if got, want := said(log, acme), "DNSReady=True RolledUp: \nOther=True RolledUp: "; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	expect(t, log, own("a-young"), "False Conflict: DNSReady on Tenant.example.com belongs to the older rollup old")
	log.Delete(own("old"))
	expect(t, log, acme, "DNSReady=False")
	expect(t, log, own("a-young"), "Ready=True")
	log.Delete(own("a-young"))
	log.Delete(own("other"))
	expect(t, log, acme, "nothing")

	log.Apply(rule{parent: "apiVersion: statusfold.io/v1alpha1, kind: IngressSet", conditionType: "Ready"}.String())
	expect(t, log, own("dns"), "belongs to the ingress projection")
}

func TestARollupCannotSeeItsOwnWrites(t *testing.T) {
	for _, status := range []string{
		`records.all(r, r.condition("DNSReady") != "True")`,
		`parent.condition("DNSReady") == ""`,
		`!has(parent.status)`,
		`!records.exists(r, r.?status.?conditions.orValue([]).exists(c, c.status == "True"))`,
	} {
		log := newLog(t, rule{child: "Tenant", status: status}.String(), object("Tenant", "acme", ofAcme, ""))
		expect(t, log, acme, "DNSReady=True")
		if changes := log.Apply(object("Tenant", "acme", ofAcme, having("DNSReady", "True"))); len(changes.Outputs) > 0 {
			t.Errorf("%s: our own write changed the verdict to %s", status, said(log, acme))
		}
	}
}

func TestTheYoungestRollupOfACycleGivesWay(t *testing.T) {
	reads := func(conditionType string) string { return `parent.condition("` + conditionType + `") != "True"` }
	first := rule{name: "first", conditionType: "A", status: reads("B")}.String()
	second := rule{name: "second", day: 1, conditionType: "B", status: `records.all(r, r.condition("C") == "")`}.String()
	third := rule{name: "third", day: 2, parent: "Record", child: "Tenant", conditionType: "C"}
	for status, want := range map[string]string{
		`records.all(t, t.condition("A") == "")`:                    "False Cycle: C is not written, because it might never settle: it reads A of rollup first, which reads B of rollup second, which reads C of rollup third",
		`records.all(t, t.status.conditions.all(c, c.type != "A"))`: "False Cycle",
		`records.all(t, t.condition(parent.spec.type) == "")`:       "False Cycle",
		`records.all(t, t.condition("Other") == "")`:                "True Active",
		`records.all(t, has(t.status) && t.status.phase == "Up")`:   "True Active",
	} {
		third.status = status
		log := newLog(t, third.String(), second, first, object("Tenant", "acme", "", ""), object("Record", "www", "", ""))
		expect(t, log, own("third"), want)
		expect(t, log, own("first"), "True Active")
		expect(t, log, own("second"), "True Active")
		if written := said(log, recordKind.Key("", "www")) != "nothing"; written != (want == "True Active") {
			t.Errorf("%s: written is %v", status, written)
		}
	}
}

func TestARollupStandsStillWithoutItsKinds(t *testing.T) {
	other := rule{name: "other", child: "Tenant", conditionType: "Other", status: "has(parent.spec.up)"}.String()
	log := newLog(t, rule{}.String(), other, object("Tenant", "acme", "", "spec: {}"), object("Record", "www", ofAcme, having("Ready", "True")))
	if changes := log.SetKind(recordKind, event.Unknown); len(changes.Outputs) > 0 {
		t.Errorf("a restart of the watcher changed %v", changes.Outputs)
	}
	log.Delete(recordKind.Key("", "www"))
	log.Apply(object("Tenant", "acme", "", "spec: {up: 1}"))
	expect(t, log, acme, "DNSReady=True RolledUp: \nOther=True")

	log.SetKindState(recordKind, event.KindState{Status: event.Unknown, Denied: true, Reason: "records is forbidden"})
	log.SetKindState(recordKind, event.KindState{Status: event.Unknown})
	expect(t, log, own("dns"), "False KindUnavailable: Record.example.com cannot be watched: records is forbidden")

	log.SetKindState(recordKind, event.KindState{Status: event.Served, Paths: []string{"metadata"}})
	log.Apply(rule{generation: 1}.String())
	expect(t, log, own("dns"), "Unknown Pending")
	expect(t, log, acme, "DNSReady=True")

	log.SetKindState(recordKind, served)
	expect(t, log, own("dns"), "True Active")
	expect(t, log, acme, "DNSReady=False")
}

func TestWhyBlamesTheChildAtFault(t *testing.T) {
	log := newLog(t, rule{}.String(), object("Record", "good", ofAcme, having("Ready", "True")),
		object("Record", "bad", ofAcme, having("Ready", "False")), object("Tenant", "acme", "", ""))
	got, _ := json.Marshal(log.Output(fold.RoleStatus, acme).Evidence.Findings)
	if want := `[{"group":"example.com","kind":"Record","name":"bad","problem":"Ready is False"}]`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnyLogFoldsTheSameWithRestartsAndFromScratch(t *testing.T) {
	foldtest.Check(t, foldtest.Property{
		Projections: []*fold.Projection{rollup.New()},
		Kinds:       map[event.GroupKind]event.KindState{tenantKind: served, recordKind: served},
		Manifests: rapid.Custom(func(t *rapid.T) string {
			pick := func(choices ...string) string { return foldtest.Pick(t, choices...) }
			if pick("object", "rollup", "object") == "object" {
				return object(pick("Tenant", "Record"), pick("acme", "a/acme", "a/www"),
					pick(ofAcme, "", "ownerReferences: [{apiVersion: example.com/v1, kind: Tenant, name: acme}]"),
					pick(having("A", "True"), having("B", "False"), "spec: {selector: {tenant: acme}}", "spec: {selector: {'a b': c, 'd e': f}}"))
			}
			return rule{name: pick("r1", "r2", "r3"), day: foldtest.Pick(t, 0, 1), generation: foldtest.Pick(t, 0, 1),
				parent: pick("Tenant", "Record"), child: pick("Record", "Tenant"), conditionType: pick("A", "B"),
				join:    pick("label: tenant", "owner: true", "selectorPath: spec.selector"),
				status:  pick(`records.all(r, r.condition("A") == "True")`, `parent.condition("B") == ""`, "size(records) > 0", "nonsense"),
				message: pick("", `parent.spec.selector.map(k, k).join(",")`)}.String()
		}),
	})
}

func BenchmarkOneChildChanges(b *testing.B) {
	for _, c := range []struct{ parents, children int }{{1000, 10}, {1, 2000}} {
		b.Run(fmt.Sprintf("%d parents of %d", c.parents, c.children), func(b *testing.B) {
			log := newLog(b)
			for p := range c.parents {
				log.Apply(object("Tenant", fmt.Sprint("t", p), "", ""))
				for r := range c.children {
					log.Apply(object("Record", fmt.Sprint("t", p, "/r", r), fmt.Sprintf("labels: {tenant: t%d}", p), having("Ready", "True")))
				}
			}
			log.Apply(rule{}.String())
			var versions []event.Change
			for _, status := range []string{"False", "True"} {
				versions = append(versions, log.Change(object("Record", "t0/z", "labels: {tenant: t0}", having("Ready", status))))
			}
			for i := 0; b.Loop(); i++ {
				if changes := log.Engine.Apply(&event.Record{Seq: int64(len(log.Records) + 1 + i), Op: event.OpUpsert, Change: versions[i%2]}); len(changes.Outputs) != 1 {
					b.Fatalf("%d outputs changed", len(changes.Outputs))
				}
			}
		})
	}
}
