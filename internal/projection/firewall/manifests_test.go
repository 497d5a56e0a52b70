package firewall_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/fold/foldtest"
	"github.com/statusfold/statusfold/internal/projection/firewall"
)

const apiVersion = "ingressnodefirewall.openshift.io/v1alpha1"

// wall is a firewall's manifest. By default it is on eth0 of every node, and has no creation time.
type wall struct {
	name, uid                     string
	day                           int
	selector, interfaces, ingress string
}

func (w wall) String() string {
	created := "null"
	if w.day > 0 {
		created = fmt.Sprintf("'2026-01-%02dT00:00:00Z'", w.day)
	}
	return fmt.Sprintf("{apiVersion: %s, kind: IngressNodeFirewall, metadata: {name: %s, uid: %q, creationTimestamp: %s},"+
		" spec: {nodeSelector: %s, interfaces: [%s], ingress: [%s]}}",
		apiVersion, w.name, w.uid, created, cmp.Or(w.selector, "null"), cmp.Or(w.interfaces, "eth0"), w.ingress)
}

func entry(cidrs string, rules ...string) string {
	return fmt.Sprintf("{sourceCIDRs: [%s], rules: [%s]}", cidrs, strings.Join(rules, ", "))
}

func rule(order int, action, config string) string {
	return fmt.Sprintf("{order: %d, action: %s, protocolConfig: %s}", order, action, config)
}

func tcp(order int, action, ports string) string {
	return rule(order, action, "{protocol: TCP, tcp: {ports: "+ports+"}}")
}

// allow has a rule for each order.
func allow(cidrs string, orders ...int) string {
	var rules []string
	for _, order := range orders {
		rules = append(rules, tcp(order, "Allow", "22"))
	}
	return entry(cidrs, rules...)
}

func node(name, labels string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s}}}", name, labels)
}

func config(namespace string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: IngressNodeFirewallConfig, metadata: {name: config, namespace: %s}}", apiVersion, namespace)
}

func stateKey(node string) fold.Key {
	return firewall.NodeStateKind.Key(firewall.DefaultNamespace, node)
}

func wallKey(name string) fold.Key { return firewall.FirewallKind.Key("", name) }

// cluster has the node n1, and those firewalls.
func cluster(t *testing.T, walls ...wall) *foldtest.Log {
	t.Helper()
	log := foldtest.New(t, firewall.New())
	log.Apply(node("n1", "role: web"))
	for _, w := range walls {
		log.Apply(w.String())
	}
	return log
}

type state struct {
	Spec   firewall.Spec
	Status firewall.Status
	Detail firewall.Detail
}

func read(t *testing.T, log *foldtest.Log, role fold.Role, key fold.Key) state {
	t.Helper()
	var s state
	if detail := log.Notes(role, key).Detail; detail != nil {
		if err := json.Unmarshal(detail, &s.Detail); err != nil {
			t.Fatal(err)
		}
	}
	if err := json.Unmarshal(log.Output(role, key).Body, &s); err != nil {
		t.Fatal(err)
	}
	return s
}

// lines has "interface CIDR order:firewall…" for each entry, as the spec orders them.
func (s state) lines() []string {
	var lines []string
	for _, iface := range slices.Sorted(maps.Keys(s.Spec.Interfaces)) {
		for _, e := range s.Spec.Interfaces[iface] {
			line := iface + " " + strings.Join(e.SourceCIDRs, ",")
			for _, r := range e.Rules {
				line += fmt.Sprintf(" %d:%s", r.Order, s.Detail.Origins[iface][e.SourceCIDRs[0]][r.Order])
			}
			lines = append(lines, line)
		}
	}
	return lines
}
