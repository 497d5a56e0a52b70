package dnspolicy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/fold/foldtest"
	"github.com/statusfold/statusfold/internal/fold/target"
	"github.com/statusfold/statusfold/internal/projection/dnspolicy"
)

const (
	accepted  = "True Accepted DNSPolicy has been accepted"
	enforced  = "True Enforced DNSPolicy has been successfully enforced"
	issues    = "False Unknown DNSPolicy has encountered some issues: "
	noneReady = issues + "policy is not enforced on any DNSRecord: not a single DNSRecord is ready"
	noAddress = " : no valid status addresses to use on gateway"
	noRoutes  = " : no routes attached to any gateway listeners"
)

var (
	webKey  = dnspolicy.PolicyKind.Key("shop", "web")
	edgeKey = dnspolicy.GatewayKind.Key("shop", "edge")
)

func equal(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func folded(t *testing.T, web policy, others ...string) *foldtest.Log {
	t.Helper()
	log := foldtest.New(t, dnspolicy.New())
	log.Apply(web.String())
	log.Apply(others...)
	return log
}

func statusOf(log *foldtest.Log) map[string]any {
	return log.Object(fold.RoleStatus, webKey).Object["status"].(map[string]any)
}

// condition returns web's condition or verdict of that type, or "".
func condition(log *foldtest.Log, conditionType string) string {
	if c := fold.Find(log.Notes(fold.RoleStatus, webKey).Conditions, conditionType); c != nil {
		return c.Status + " " + c.Reason + " " + c.Message
	}
	return ""
}

type conditionCases map[string]struct {
	web    policy
	others []string
	want   string
}

func (cases conditionCases) run(t *testing.T, conditionType string) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { equal(t, c.want, condition(folded(t, c.web, c.others...), conditionType)) })
	}
}

func TestAccepted(t *testing.T) {
	const notFound = "False TargetNotFound DNSPolicy target edge was not found"
	conflicted := func(name string) string {
		return "False Conflicted DNSPolicy is conflicted by shop/" + name + ": conflicting policy"
	}
	older := policy{name: "old", day: 1}.String()
	conditionCases{
		"no Gateway, before a conflict":  {policy{day: 2}, []string{older}, notFound},
		"a Gateway in another namespace": {policy{}, []string{strings.Replace(edge, "shop", "other", 1)}, notFound},
		"no such listener":               {policy{section: "gone"}, []string{edge}, notFound},
		"a listener with no hostname":    {policy{section: "raw"}, []string{edge}, accepted},
		"a conflict, before a bad CIDR":  {policy{day: 2, spec: "excludeAddresses: [a/b]"}, []string{edge, older}, conflicted("old")},
		"the oldest is named": {policy{day: 3},
			[]string{edge, policy{name: "a", day: 2}.String(), policy{name: "c", day: 1}.String(), policy{name: "b", day: 1}.String()}, conflicted("b")},
		"a rival of the same age":    {policy{day: 1}, []string{edge, older}, accepted},
		"neither has an age":         {policy{}, []string{edge, policy{name: "a"}.String()}, accepted},
		"one with no age is newest":  {policy{}, []string{edge, older}, conflicted("old")},
		"a rival that is going":      {policy{day: 2}, []string{edge, policy{name: "old", day: 1, metadata: terminating}.String()}, accepted},
		"a rival on another section": {policy{day: 2, section: "api"}, []string{edge, older}, accepted},
		"a rival elsewhere":          {policy{day: 2}, []string{edge, strings.Replace(older, "shop", "other", 1)}, accepted},
		"the first bad CIDR": {policy{spec: "excludeAddresses: [lb.example.com, 10.0.0.0/8, 10.0.0.0/40, a/b]"}, []string{edge},
			issues + "could not parse the CIDR from the excludeAddresses field invalid CIDR address: 10.0.0.0/40"},
	}.run(t, dnspolicy.Accepted)
}

func TestMissingDependencies(t *testing.T) {
	for names, kinds := range map[string][]event.GroupKind{
		"Gateway API": {dnspolicy.GatewayKind}, "DNS Operator": {dnspolicy.RecordKind},
		"Gateway API, DNS Operator": {dnspolicy.RecordKind, dnspolicy.GatewayKind},
	} {
		log := folded(t, policy{})
		for _, kind := range kinds {
			log.SetKind(kind, event.NotServed)
		}
		equal(t, "False MissingDependency ["+names+"] is not installed, please restart Kuadrant Operator pod once dependency has been installed",
			condition(log, dnspolicy.Accepted))
	}
}

func TestEnforced(t *testing.T) {
	ready, failing, old := reporting("a", "Ready=True"), reporting("b", "Ready=False"), policy{version: "v1alpha1"}
	conditionCases{
		"no records":              {policy{}, []string{edge}, enforced + " : no DNSRecords created based on policy and gateway configuration"},
		"only False is not ready": {policy{}, []string{edge, reporting("a"), reporting("b", "Ready=Unknown"), reporting("c", "Accepted=False")}, enforced},
		"none ready":              {policy{}, []string{edge, failing}, noneReady},
		"some not ready": {policy{}, []string{edge, reporting("c", "Ready=False"), failing, ready},
			"True Enforced DNSPolicy has been partially enforced. Not ready DNSRecords are: b c "},

		"no addresses, before no routes": {policy{section: "www"}, []string{gateway(), failing}, noneReady + noAddress},
		"no hostname":                    {policy{section: "raw"}, []string{edge, ready}, enforced + noAddress},
		"no routes, before exclusion":    {policy{section: "www", spec: "excludeAddresses: [192.0.2.10]"}, []string{edge, ready}, enforced + noRoutes},
		"the routed listener is taken":   {policy{}, []string{edge, ready, policy{name: "x", section: "api"}.String()}, enforced + noRoutes},
		"every listener is taken": {policy{},
			[]string{edge, ready, policy{name: "x", section: "api"}.String(), policy{name: "z", section: "www"}.String()}, enforced + noAddress},
		"every address is excluded": {policy{spec: "excludeAddresses: [192.0.2.0/24, '2001:db8::/32', lb.example.com]"},
			[]string{gateway("192.0.2.10", "2001:db8::1", "lb.example.com"), ready}, enforced + noAddress},
		"one address is left": {policy{spec: "excludeAddresses: [0.0.0.0/0]"}, []string{gateway("192.0.2.10", "lb.example.com"), ready}, enforced},

		"v1alpha1, no records":  {old, []string{edge}, issues + "policy is not enforced on any dns record: no routes attached for listeners"},
		"v1alpha1, none ready":  {old, []string{edge, failing, reporting("c", "Ready=True", "Accepted=False")}, noneReady},
		"v1alpha1, some ready":  {old, []string{edge, failing, ready}, "True Enforced DNSPolicy has been partially enforced"},
		"v1alpha1 has no hints": {old, []string{gateway(), ready}, enforced},
	}.run(t, dnspolicy.Enforced)
}

func TestSubResourcesHealthy(t *testing.T) {
	checked, sick := policy{spec: "healthCheck: {}"}, reporting("b", "Healthy=False")
	conditionCases{
		"no health check": {policy{}, []string{edge, sick}, ""},
		"v1alpha1":        {policy{version: "v1alpha1", spec: checked.spec}, []string{edge, sick}, ""},
		"no records":      {checked, []string{edge}, "True SubResourcesHealthy No sub-resources present"},
		"none unhealthy":  {checked, []string{edge, reporting("a", "Healthy=Unknown")}, "True SubResourcesHealthy All sub-resources are healthy"},
		"some unhealthy": {checked, []string{edge, sick, reporting("a", "Healthy=False"), reporting("c")},
			issues + "not all sub-resources of policy are passing the policy defined health check. Not healthy DNSRecords are: a b "},
	}.run(t, dnspolicy.SubResourcesHealthy)
}

func TestWhichRecordsAreAPolicys(t *testing.T) {
	for name, c := range map[string]struct {
		uid    string
		record record
		want   any
	}{
		"the same UID":          {"u1", record{owner: ownedByWeb + ", uid: u1"}, int64(1)},
		"a namesake's":          {"u1", record{owner: ownedByWeb + ", uid: u0"}, nil},
		"no UID in the owner":   {"u1", record{}, int64(1)},
		"no UID on the policy":  {"", record{owner: ownedByWeb + ", uid: u1"}, int64(1)},
		"not its controller":    {"", record{owner: "kind: DNSPolicy, name: web"}, nil},
		"an owner of some kind": {"", record{owner: "kind: Gateway, name: web, controller: true"}, nil},
		"another namespace":     {"", record{namespace: "other"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			c.record.name = "a"
			equal(t, c.want, statusOf(folded(t, policy{metadata: "uid: '" + c.uid + "'"}, edge, c.record.String()))["totalRecords"])
		})
	}
}

func TestRecordConditions(t *testing.T) {
	const whole = "{type: A, status: Unknown, message: '', observedGeneration: 3, lastTransitionTime: '2026-01-05T03:12:00Z', extra: kept}"
	log := folded(t, policy{}, edge,
		record{name: "b", host: "h", status: conditions("D=False", "Degraded=TRUE")}.String(),
		record{name: "a", host: "h", status: "conditions: [" + whole + "], healthCheck: {probes: [{" + conditions("C=false") + "}], " + conditions("B=") + "}"}.String(),
		record{name: "fine", host: "quiet", status: conditions("Ready=true", "Degraded=fAlse")}.String(),
		reporting("hostless", "Ready=False"))
	log.SetSettings(event.Settings{Projections: []string{dnspolicy.Name}, NegativePolarity: []string{"Degraded"}})
	equal(t, foldtest.Parse(t, `
h: [`+whole+`, {type: B, status: ""}, {type: C, status: "false"}, {type: D, status: "False"}, {type: Degraded, status: "TRUE"}]
hostless: [{type: Ready, status: "False"}]`).Object, statusOf(log)["recordConditions"])
}

func TestARefusalLeavesOnlyAccepted(t *testing.T) {
	log := folded(t, policy{metadata: "generation: 4", spec: "healthCheck: {}"}, edge, reporting("a", "Ready=False"))
	log.Delete(edgeKey)
	status := statusOf(log)
	equal(t, []string{"Accepted"}, target.ConditionTypes(status))
	delete(status, "conditions")
	equal(t, map[string]any{"observedGeneration": int64(4)}, status)
}

func TestAFailingRecordIsBlamedAndPagesOnce(t *testing.T) {
	log := folded(t, policy{}, edge, reporting("a", "Ready=True"), reporting("b", "Ready=True"))
	changes := log.Apply(record{name: "b", status: "conditions: [{type: Ready, status: 'False', message: refused}]"}.String())
	if got := changes.Transitions; len(got) != 1 || got[0].Type != dnspolicy.RecordsReady || !got[0].NewlyUnhealthy {
		t.Errorf("transitions are %+v, want RecordsReady alone, newly unhealthy", got)
	}
	equal(t, []fold.Finding{{Key: dnspolicy.RecordKind.Key("shop", "b"), Problem: "Ready is False: refused"}}, changes.Outputs[0].Evidence.Findings)
	equal(t, []string{"Accepted", "Enforced"}, target.ConditionTypes(statusOf(log)))
}

func TestSomePoliciesAreLeftAsTheyAre(t *testing.T) {
	unreadGateway := folded(t, policy{})
	unreadGateway.Stub(edgeKey, "")
	for name, log := range map[string]*foldtest.Log{
		"being deleted":         folded(t, policy{metadata: terminating}, edge),
		"unread":                folded(t, policy{spec: "excludeAddresses: 5"}, edge),
		"its Gateway is unread": unreadGateway,
	} {
		if out := log.Output(fold.RoleStatus, webKey); out != nil {
			t.Errorf("%s: the policy has the output %s", name, out.Body)
		}
	}
}

func TestARefusedEditIsNotClaimedAsObserved(t *testing.T) {
	log := folded(t, policy{metadata: "generation: 1"}, edge, policy{metadata: "generation: 2", spec: "excludeAddresses: 5"}.String())
	equal(t, int64(1), statusOf(log)["observedGeneration"])
}

func TestUpstreamsOrderIsNoDifference(t *testing.T) {
	status := func(message, host string) map[string]any {
		return foldtest.Parse(t, fmt.Sprintf("{conditions: [{type: Enforced, message: 'Not ready DNSRecords are: %s'}], recordConditions: {h: [%s]}}", message, host)).Object
	}
	const host = "{type: A, lastTransitionTime: t1}, {type: B, lastTransitionTime: t2}"
	ours := dnspolicy.New().StatusOf(dnspolicy.PolicyKind)
	for _, c := range []struct {
		message, host string
		differs       bool
	}{
		{"b a " + noRoutes, host, false},
		{"a b " + noRoutes, "{type: B, lastTransitionTime: t0}, {type: A, lastTransitionTime: t3}", false},
		{"a b" + noRoutes, host, true},
		{"a  b " + noRoutes, host, true},
		{"a c " + noRoutes, host, true},
		{"a b " + noAddress, host, true},
		{"a b " + noRoutes, "{type: A}", true},
	} {
		if _, differs := ours.Merge(status(c.message, c.host), status("a b "+noRoutes, host)); differs != c.differs {
			t.Errorf("%q with [%s] differs: %t", c.message, c.host, differs)
		}
	}
}

func TestAnyLogFoldsTheSameWithRestartsAndFromScratch(t *testing.T) {
	foldtest.Check(t, foldtest.Property{
		Projections: []*fold.Projection{dnspolicy.New()},
		Manifests:   rapid.Custom(drawManifest),
		Settings: func(t *rapid.T, settings *event.Settings) {
			settings.NegativePolarity = foldtest.Pick(t, nil, []string{"Healthy"}, []string{"Enforced"})
		},
	})
}

func drawManifest(t *rapid.T) string {
	pick := func(choices ...string) string { return foldtest.Pick(t, choices...) }
	switch pick("record", "policy", "gateway", "record", "policy") {
	case "gateway":
		return pick(edge, gateway(), gateway("198.51.100.1"))
	case "policy":
		return policy{name: pick("web", "web", "api"), version: pick("v1", "v1", "v1alpha1"), section: pick("", "", "api", "gone"), day: foldtest.Pick(t, 1, 2, 0),
			metadata: pick("uid: a, generation: 1", "uid: a, generation: 2", "uid: b", "uid: a, "+terminating),
			spec:     pick("", "healthCheck: {}", "excludeAddresses: [192.0.2.0/24]", "excludeAddresses: [a/b]", "excludeAddresses: 5")}.String()
	}
	return record{name: pick("a", "b", "c"), host: pick("h", ""), owner: pick(ownedByWeb+", uid: a", ownedByWeb+", uid: b", "kind: DNSPolicy, name: api, controller: true"),
		status: pick(conditions("Ready=True"), conditions("Ready=False"), conditions("Healthy=False", "Accepted=False"), "conditions: wrong")}.String()
}

// BenchmarkRecordEvent has 1,000 policies of 10 records. Every event flips a record, and changes a status.
func BenchmarkRecordEvent(b *testing.B) {
	const policies, records = 1000, 10
	log := foldtest.New(b, dnspolicy.New())
	var flips [2][]event.Change
	for i := range policies {
		move := strings.NewReplacer("shop", fmt.Sprint("shop", i)).Replace
		log.Apply(move(edge), move(policy{}.String()))
		for j := range records {
			log.Apply(move(reporting(fmt.Sprint("r", j), "Ready=True")))
		}
		for j, status := range []string{fold.False, fold.True} {
			flips[j] = append(flips[j], log.Change(move(record{name: "r0", host: "api.example.com", status: "conditions: [{type: Ready, status: '" + status +
				"', reason: Reported, message: as the provider reported, lastTransitionTime: '2026-01-05T03:12:00Z'}]"}.String())))
		}
	}
	seq := int64(len(log.Records))
	for i := 0; b.Loop(); i++ {
		seq++
		if changes := log.Engine.Apply(&event.Record{Seq: seq, At: foldtest.Start, Op: event.OpUpsert, Change: flips[i/policies%2][i%policies]}); len(changes.Outputs) != 1 {
			b.Fatalf("an event changed %d outputs", len(changes.Outputs))
		}
	}
}
