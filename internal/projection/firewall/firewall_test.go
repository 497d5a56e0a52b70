package firewall_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/fold/foldtest"
	"github.com/statusfold/statusfold/internal/projection/firewall"
)

func equal(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestMerging(t *testing.T) {
	const net, noInterfaces = "10.0.0.0/8", "Invalid interface name - cannot provide an empty list"
	collision := func(order int, where string) string {
		return fmt.Sprintf(`Illegal ruleset merge operation, err: "duplicate order %d detected for rules in B": %s`, order, where)
	}
	for name, c := range map[string]struct {
		walls   []wall
		lines   []string
		message string
		inError []string
	}{
		"CIDRs sort as strings and rules by order": {
			walls: []wall{{name: "a", interfaces: "eth1, eth0", ingress: allow("9.0.0.0/8, "+net, 10, 9)}},
			lines: []string{"eth0 10.0.0.0/8 9:a 10:a", "eth0 9.0.0.0/8 9:a 10:a", "eth1 10.0.0.0/8 9:a 10:a", "eth1 9.0.0.0/8 9:a 10:a"}},
		"a repeat in one list counts once": {
			walls: []wall{{name: "a", interfaces: "eth0, eth0", ingress: allow("10.0.0.1/8, 10.0.0.0/8, 10.0.0.1/8", 1)}},
			lines: []string{"eth0 10.0.0.1/8 1:a"}},
		"the oldest spelling wins": {
			walls: []wall{{name: "a", day: 2, ingress: allow("'2001:db8::/32'", 1)}, {name: "b", day: 1, ingress: allow("'2001:DB8::1/32'", 2)}},
			lines: []string{"eth0 2001:DB8::1/32 1:a 2:b"}},
		"an entry with no rules stays, as it hides shorter prefixes": {
			walls: []wall{{name: "a", ingress: allow(net)}}, lines: []string{"eth0 10.0.0.0/8"}},
		"one order on other networks and interfaces is no collision": {
			walls: []wall{{name: "a", ingress: allow(net, 1)}, {name: "b", ingress: allow("10.0.0.0/9", 1)}, {name: "c", interfaces: "eth1", ingress: allow(net, 1)}},
			lines: []string{"eth0 10.0.0.0/8 1:a", "eth0 10.0.0.0/9 1:b", "eth1 10.0.0.0/8 1:c"}},
		"only the later rule is left out": {
			walls: []wall{{name: "a", day: 2, ingress: allow(net, 1, 2)}, {name: "b", day: 1, ingress: allow(net, 1)}, {name: "c", day: 3, ingress: allow(net, 3)}},
			lines: []string{"eth0 10.0.0.0/8 1:b 2:a 3:c"}, inError: []string{"a"},
			message: collision(1, "eth0 10.0.0.0/8 keeps the rule of b, not of a")},
		"the name breaks a tie": {
			walls: []wall{{name: "b", ingress: allow(net, 1)}, {name: "a", ingress: allow(net, 1)}},
			lines: []string{"eth0 10.0.0.0/8 1:a"}, inError: []string{"b"},
			message: collision(1, "eth0 10.0.0.0/8 keeps the rule of a, not of b")},
		"one with no creation time is the newest": {
			walls: []wall{{name: "a", ingress: allow(net, 1)}, {name: "b", day: 1, ingress: allow(net, 1)}},
			lines: []string{"eth0 10.0.0.0/8 1:b"}, inError: []string{"a"},
			message: collision(1, "eth0 10.0.0.0/8 keeps the rule of b, not of a")},
		"a firewall collides with itself": {
			walls: []wall{{name: "a", ingress: allow(net, 1) + "," + allow("10.1.0.0/8", 1, 2)}},
			lines: []string{"eth0 10.0.0.0/8 1:a 2:a"}, inError: []string{"a"},
			message: collision(1, "eth0 10.0.0.0/8 keeps the rule of a, not of a")},
		"the first of several collisions is reported": {
			walls: []wall{{name: "a", ingress: allow("9.0.0.0/8, "+net, 1, 9, 10)}, {name: "b", ingress: allow("9.0.0.0/8", 1)}, {name: "c", ingress: allow(net, 10, 9)}},
			lines: []string{"eth0 10.0.0.0/8 1:a 9:a 10:a", "eth0 9.0.0.0/8 1:a 9:a 10:a"}, inError: []string{"b", "c"},
			message: collision(9, "eth0 10.0.0.0/8 keeps the rule of a, not of c (first of 3 collisions)")},
		"no interfaces": {
			walls: []wall{{name: "a", interfaces: " ", ingress: allow(net, 1)}}, message: noInterfaces, inError: []string{"a"}},
		"no interfaces comes before a collision": {
			walls: []wall{{name: "a", ingress: allow(net, 1)}, {name: "b", ingress: allow(net, 1)}, {name: "c", interfaces: " "}},
			lines: []string{"eth0 10.0.0.0/8 1:a"}, message: noInterfaces, inError: []string{"b", "c"}},
		"no interfaces and no nodes": {
			walls: []wall{{name: "a", ingress: allow(net, 1)}, {name: "b", interfaces: " ", selector: "{matchLabels: {role: db}}"}},
			lines: []string{"eth0 10.0.0.0/8 1:a"}},
	} {
		t.Run(name, func(t *testing.T) {
			log := cluster(t, c.walls...)
			s := read(t, log, fold.RoleObject, stateKey("n1"))
			equal(t, c.lines, s.lines())
			equal(t, c.message, s.Status.SyncErrorMessage)
			if s.Spec.Interfaces == nil {
				t.Error("the CRD requires spec.interfaceIngressRules")
			}
			checkSync(t, log, fold.RoleObject, stateKey("n1"), c.message == "")
			for _, w := range c.walls {
				checkSync(t, log, fold.RoleStatus, wallKey(w.name), !slices.Contains(c.inError, w.name))
			}
		})
	}
}

func checkSync(t *testing.T, log *foldtest.Log, role fold.Role, key fold.Key, synchronized bool) {
	t.Helper()
	want := "Error False"
	if synchronized {
		want = "Synchronized True"
	}
	if got := read(t, log, role, key).Status.SyncStatus + " " + fold.Find(log.Notes(role, key).Conditions, "Synchronized").Status; got != want {
		t.Errorf("%s has syncStatus and verdict %q, want %q", key, got, want)
	}
}

func TestSelectors(t *testing.T) {
	for selector, selects := range map[string]bool{
		"null": true, "{}": true, "{matchLabels: {}}": true, "{matchLabels: {role: web}}": true,
		"{matchLabels: {role: db}}": false, "{matchLabels: {role: web, zone: ''}}": false,
		"{matchExpressions: [{key: role, operator: In, values: [db, web]}]}":            true,
		"{matchExpressions: [{key: zone, operator: NotIn, values: [east]}]}":            true,
		"{matchExpressions: [{key: role, operator: DoesNotExist}]}":                     false,
		"{matchLabels: {role: web}, matchExpressions: [{key: zone, operator: Exists}]}": false,
	} {
		log := cluster(t, wall{name: "a", selector: selector})
		if got := log.Output(fold.RoleObject, stateKey("n1")) != nil; got != selects {
			t.Errorf("%s selects the node: %t, want %t", selector, got, selects)
		}
		checkSync(t, log, fold.RoleStatus, wallKey("a"), true)
	}
}

func TestValidity(t *testing.T) {
	one := func(rule string) wall { return wall{ingress: entry("10.0.0.0/8", rule)} }
	type row struct {
		wall  wall
		cause string
	}
	cases := []row{
		{wall{selector: "{matchExpressions: [{key: a, operator: Near}]}"}, "spec.nodeSelector"},
		{wall{selector: "{matchExpressions: [{key: a, operator: In}]}"}, "spec.nodeSelector"},
		{wall{selector: "{matchLabels: {'a b': c}}"}, "spec.nodeSelector"},
		{wall{ingress: allow("10.0.0.1", 1)}, `"10.0.0.1" is not a CIDR`},
		{wall{ingress: allow("10.0.0.0/33", 1)}, "is not a CIDR"},
		{one("{order: first}"), "order must be a whole number"},
		{one(tcp(99, "Allow", "65535")), ""},
		{one(tcp(100, "Allow", "22")), "spec.ingress[0].rules[0]: order 100"},
		{one(tcp(0, "Allow", "22")), "order 0"},
		{one(tcp(1, "deny", "22")), "neither Allow nor Deny"},
		{one(tcp(1, "Allow", "'22'")), ""},
		{one(tcp(1, "Allow", "1-65535")), ""},
		{one(tcp(1, "Allow", "80-80")), "must start below its end"},
		{one(tcp(1, "Allow", "90-80")), "must start below its end"},
		{one(tcp(1, "Deny", "22")), ""},
		{one(tcp(1, "Deny", "68")), ""},
		{one(tcp(1, "Deny", "6444-10249")), ""},
		{one(tcp(1, "Deny", "6000-6443")), "TCP port 6443"},
		{one(tcp(1, "Deny", "6443-7000")), "TCP port 6443"},
		{one(rule(1, "Deny", "{protocol: UDP, udp: {ports: 60-70}}")), "UDP port 68"},
		{one(rule(1, "Deny", "{protocol: UDP, udp: {ports: 6443}}")), ""},
		{one(rule(1, "Deny", "{protocol: SCTP, sctp: {ports: 1-65535}}")), ""},
		{one("{order: 1, action: Deny}"), ""},
		{one(rule(1, "Deny", "{protocol: ''}")), ""},
		{one(rule(1, "Deny", "{protocol: ICMP, icmp: {}}")), ""},
		{one(rule(1, "Deny", "{protocol: ICMPv6, icmp: {}}")), "needs its icmpv6"},
		{one(rule(1, "Deny", "{protocol: UDP, tcp: {ports: 1}}")), "needs udp.ports"},
		{one(rule(1, "Deny", "{protocol: TCP, tcp: {}}")), "needs tcp.ports"},
		{one(rule(1, "Deny", "{protocol: GRE}")), `protocol "GRE"`},
	}
	for _, ports := range []string{"0", "65536", "-1", "0-10", "1-65536", "ssh", "1-2-3", "''"} {
		cases = append(cases, row{one(tcp(1, "Allow", ports)), "from 1 to 65535"})
	}
	for _, port := range []string{"2379", "2380", "6443", "10250", "10257", "10259"} {
		cases = append(cases, row{one(tcp(1, "Deny", port)), "cut the node off"})
	}
	for _, c := range cases {
		t.Run(c.wall.selector+c.wall.ingress, func(t *testing.T) {
			c.wall.name = "a"
			log, valid := cluster(t, c.wall), c.cause == ""
			checkSync(t, log, fold.RoleStatus, wallKey("a"), valid)
			equal(t, valid, log.Output(fold.RoleObject, stateKey("n1")) != nil)
			equal(t, valid, log.Output(fold.RoleHold, wallKey("a")) == nil)
			if message := log.Notes(fold.RoleStatus, wallKey("a")).Conditions[0].Message; !strings.Contains(message, c.cause) {
				t.Errorf("the cause is %q, want it to contain %q", message, c.cause)
			}
		})
	}
}

func TestANodeStateHasItsOwnersByNameAndWholeRules(t *testing.T) {
	log := cluster(t,
		wall{name: "b", uid: "2", day: 1, ingress: entry("10.0.0.0/8", "{order: 7, action: Deny, future: true}")},
		wall{name: "a", uid: "1", day: 2})
	equal(t, foldtest.Parse(t, `
apiVersion: `+apiVersion+`
kind: IngressNodeFirewallNodeState
metadata:
  name: n1
  namespace: ingress-node-firewall-system
  ownerReferences:
  - {apiVersion: `+apiVersion+`, kind: IngressNodeFirewall, name: a, uid: "1"}
  - {apiVersion: `+apiVersion+`, kind: IngressNodeFirewall, name: b, uid: "2"}
spec: {interfaceIngressRules: {eth0: [{sourceCIDRs: [10.0.0.0/8], rules: [{order: 7, action: Deny, future: true}]}]}}
status: {syncStatus: Synchronized}`), log.Object(fold.RoleObject, stateKey("n1")))
	equal(t, `{"origins":{"eth0":{"10.0.0.0/8":{"7":"b"}}}}`, string(log.Notes(fold.RoleObject, stateKey("n1")).Detail))

	log.Apply(node("n2", ""))
	first, second := log.Output(fold.RoleObject, stateKey("n1")), log.Output(fold.RoleObject, stateKey("n2"))
	equal(t, []fold.Hash{first.BodyHash, first.NotesHash}, []fold.Hash{second.BodyHash, second.NotesHash})
}

func changed(changes fold.Changes) []string {
	var names []string
	for _, out := range changes.Outputs {
		names = append(names, strings.TrimSpace(fmt.Sprint(out.Role, " ", out.Name, " ", out.Part)))
	}
	return names
}

func TestAnInvalidEditKeepsTheRules(t *testing.T) {
	log := cluster(t, wall{name: "a", ingress: allow("10.0.0.0/8", 1)})
	changes := log.Apply(wall{name: "a", ingress: allow("nowhere", 1)}.String())
	equal(t, []string{"status a"}, changed(changes))
	if len(changes.Transitions) != 1 || !changes.Transitions[0].NewlyUnhealthy {
		t.Errorf("transitions are %+v, want one that is newly unhealthy", changes.Transitions)
	}
	log.Restart()
	log.Apply(node("n2", ""))
	equal(t, []string{"eth0 10.0.0.0/8 1:a"}, read(t, log, fold.RoleObject, stateKey("n2")).lines())
}

func TestANodeCostsOnlyItsOwnOutputs(t *testing.T) {
	log := cluster(t, wall{name: "a", ingress: allow("10.0.0.0/8", 1, 2)},
		wall{name: "b", selector: "{matchLabels: {role: web}}", ingress: allow("10.0.0.0/8", 2, 1)})
	equal(t, []string{"part b n2", "object n2"}, changed(log.Apply(node("n2", "role: web"))))
	equal(t, []string(nil), changed(log.Apply(node("n2", "role: web, zone: east"))))

	parts := log.Parts(wallKey("b"))
	equal(t, []string{"n1", "n2"}, slices.Sorted(maps.Keys(parts)))
	var loss firewall.Loss
	if err := json.Unmarshal(parts["n2"], &loss); err != nil {
		t.Fatal(err)
	}
	equal(t, firewall.Loss{Collision: firewall.Collision{Interface: "eth0", CIDR: "10.0.0.0/8", Order: 1, Kept: "a", Lost: "b"}, Count: 2}, loss)
	equal(t, []fold.Finding{
		{Key: wallKey("a"), Problem: "it comes before b, and keeps order 1 on eth0 10.0.0.0/8"},
		{Key: wallKey("b"), Problem: "it loses order 1 on eth0 10.0.0.0/8 to a"},
	}, log.Output(fold.RoleObject, stateKey("n2")).Evidence.Findings)

	equal(t, []string{"part b n1", "object n1"}, changed(log.Delete(firewall.NodeKind.Key("", "n1"))))
	equal(t, []string{"status b", "part b n2", "object n2"}, changed(log.Apply(node("n2", "role: db"))))
	checkSync(t, log, fold.RoleStatus, wallKey("b"), true)
}

func TestAnUnreadNodeIsHeldUntilItIsRead(t *testing.T) {
	log := cluster(t, wall{name: "a"})
	equal(t, []string{"hold n2"}, changed(log.Stub(firewall.NodeKind.Key("", "n2"), "")))
	equal(t, []string{"hold n2", "object n2"}, changed(log.Apply(node("n2", ""))))
	equal(t, []string(nil), changed(log.Stub(firewall.NodeKind.Key("", "n2"), "")))
}

func TestAConfigElsewhereStopsAllWrites(t *testing.T) {
	log := cluster(t, wall{name: "a"})
	expect := func(advice string) {
		t.Helper()
		if advice == "" {
			equal(t, true, log.Output(fold.RoleHold, fold.Key{}) == nil)
		} else if hold := log.Notes(fold.RoleHold, fold.Key{}).Hold; !strings.HasSuffix(hold, advice) {
			t.Errorf("the hold is %q, want it to end in %q", hold, advice)
		}
	}
	expect("")
	log.Apply(config("b"), config("a"), config("c"))
	expect("--firewall-namespace=a")
	log.Delete(firewall.ConfigKind.Key("a", "config"))
	expect("--firewall-namespace=b")
	log.Stub(firewall.ConfigKind.Key(firewall.DefaultNamespace, "config"), "")
	expect("")
	log.SetSettings(event.Settings{Projections: []string{firewall.Name}, Own: map[string]string{"firewallNamespace": "c"}})
	expect("")
	equal(t, true, log.Output(fold.RoleObject, stateKey("n1")) == nil)
	equal(t, "c", log.Object(fold.RoleObject, firewall.NodeStateKind.Key("c", "n1")).GetNamespace())
}

func TestTheSharedSlotWarnsOnlyIfItsRulesDiffer(t *testing.T) {
	for ingress, warnings := range map[string]int{
		allow("0.0.0.0/0", 1):         0,
		allow("0.0.0.0/0, '::/0'", 1): 0,
		allow("0.0.0.0/0", 1) + "," + entry("'::/0'", tcp(1, "Allow", "'22'")): 0,
		allow("0.0.0.0/0", 1) + "," + entry("'::/0'", tcp(1, "Deny", "22")):    1,
		allow("1.2.3.4/0", 1) + "," + allow("'::/0'", 1, 2):                    1,
	} {
		if got := cluster(t, wall{name: "a", ingress: ingress}).Notes(fold.RoleObject, stateKey("n1")).Warnings; len(got) != warnings {
			t.Errorf("%s warns %q, want %d warnings", ingress, got, warnings)
		}
	}
}

// BenchmarkLargeCluster has 5,000 nodes, and 20 firewalls of 4 rules that each select them all.
func BenchmarkLargeCluster(b *testing.B) {
	log := foldtest.New(b, firewall.New())
	manifest := func(i, order int) string {
		return wall{name: fmt.Sprint("f", i), selector: "{matchLabels: {role: web}}", ingress: allow(fmt.Sprintf("10.%d.0.0/16", i), 1, 2, 3, order)}.String()
	}
	for i := range 20 {
		log.Apply(manifest(i, 4))
	}
	for i := range 5000 {
		log.Apply(node(fmt.Sprint("n", i), "role: web"))
	}
	for _, c := range []struct {
		name     string
		versions [2]string
	}{
		{"a node leaves or joins", [2]string{node("n0", "role: db"), node("n0", "role: web")}},
		{"a firewall changes on every node", [2]string{manifest(0, 5), manifest(0, 4)}},
	} {
		b.Run(c.name, func(b *testing.B) {
			changes := [2]event.Change{log.Change(c.versions[0]), log.Change(c.versions[1])}
			for i := 0; b.Loop(); i++ {
				log.Append(event.Record{Op: event.OpUpsert, Change: changes[i%2]})
			}
		})
	}
}
