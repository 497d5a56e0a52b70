package audit_test

import (
	"bytes"
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"

	"github.com/statusfold/statusfold/internal/projection/placement"
	"github.com/statusfold/statusfold/test/testenv/biglog"
	"github.com/statusfold/statusfold/test/testenv/repo"
)

// rows answers as psql would, with times cut to the month, day and hour.
func (d database) rows(t *testing.T, sql string) []string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), string(d)+separatorAfter(string(d))+"timezone=UTC&jit=off")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	var rows []string
	for _, row := range results[0].Rows {
		rows = append(rows, wholeHour.ReplaceAllString(string(bytes.Join(row, []byte("|"))), "$1"))
	}
	return rows
}

var wholeHour = regexp.MustCompile(`"?20\d\d-(\d\d-\d\d \d\d):00:00\+00"?`)

func (d database) expectRows(t *testing.T, sql string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, d.rows(t, sql)); diff != "" {
		t.Errorf("%s\n(-want +got)\n%s", sql, diff)
	}
}

func TestCookbook(t *testing.T) {
	answers := map[string][]string{
		"What was this status at 03:12?":                        {"False|01-05 03"},
		"Which nodes were ever unprotected?":                    {"local|build-1|12-31 02|", "local|worker-2|01-08 00|01-09 00"},
		"How long was each DNS policy not enforced last month?": {"shop|web|02:00:00"},
		"Which conditions flap?":                                {"ManagedResource|garden|coredns|ResourcesHealthy|5", "Policy|policies|etcd|Compliant|4"},
		"Which failures went away with no repair?":              {"etcd|osaka|01-13 00|unplaced"},
		"When were we blind?":                                   {"local|12-31 00|02:00:00|Node|the watcher started", "local|01-14 00|06:00:00|DNSRecord|forbidden"},
	}
	ofOutages := map[string][]string{
		"What was degraded at 03:12?":        {"Deployment|shop|cart|ImagePullBackOff", "Service|shop|cart|NoEndpoints"},
		"Whose edits came before incidents?": {"Deployment|web|{spec.template.spec.containers[main].image}|helm"},
	}
	maps.Copy(answers, ofOutages)
	db, _ := story(t)
	observed, _, _ := outages(t)
	page, err := os.ReadFile(repo.Root(t, "docs", "audit.md"))
	if err != nil {
		t.Fatal(err)
	}
	recipes := regexp.MustCompile("(?s)### (.*?)\n.*?```sql\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	if len(recipes) != len(answers) || strings.Count(string(page), "```sql") != len(answers) {
		t.Errorf("the page has %d recipes, and the test %d answers", len(recipes), len(answers))
	}
	for _, recipe := range recipes {
		if answers[recipe[1]] == nil {
			t.Errorf("no answer for %q", recipe[1])
		}
		if ofOutages[recipe[1]] != nil {
			observed.expectRows(t, recipe[2], answers[recipe[1]]...)
		} else {
			db.expectRows(t, recipe[2], answers[recipe[1]]...)
		}
	}
	db.expectRows(t, `SELECT relname FROM pg_class WHERE relnamespace = 'audit'::regnamespace AND obj_description(oid, 'pg_class') IS NULL`)
	db.expectRows(t, `SELECT has_schema_privilege('statusfold', 'USAGE')`, "f")
}

func TestFirewallRulesFollowTheDaemon(t *testing.T) {
	db, log := story(t)
	log.Put("", biglog.Node("edge-1", "edge"))
	log.Put("", biglog.Firewall("a", "edge", "0.0.0.0/0", biglog.Rule(1, "Deny", "22")))
	log.Put("", biglog.Firewall("b", "edge", "::/0", `{"order":2,"action":"Allow"}`))
	log.Put("", biglog.Firewall("c", "edge", "::ffff:10.1.2.3/120", `{"order":3,"action":"Deny","protocolConfig":{"protocol":"ICMPv6","icmpv6":{"icmpType":128}}}`))
	log.Put("", biglog.Firewall("d", "edge", "10.0.0.0/8", `{"order":4,"protocolConfig":{"protocol":"TCP","tcp":{"ports":"x","portſ":22}}}`))
	log.Put("", biglog.Firewall("e", "edge", "10.1.0.0/16", biglog.Rule(5, "Allow", "0000000000000000000080")))
	log.Commit()
	db.expectRows(t, `SELECT node, cidr, rule_order, protocol, ports, icmp_type, icmp_code, action, firewall FROM audit.firewall_rules
		WHERE node <> 'worker-2' AND valid_to IS NULL AND firewall <> 'd' ORDER BY node, cidr`,
		"edge-1|0.0.0.0/0|2|||||Allow|b", "edge-1|10.1.0.0/16|5|TCP|[80,81)|||Allow|e", "edge-1|::/0|2|||||Allow|b",
		"edge-1|::ffff:10.1.2.0/120|3|ICMPv6||128|0|Deny|c",
		"worker-1|0.0.0.0/0|10|TCP|[22,23)|||Deny|ssh", "worker-1|192.0.2.0/24|20|TCP|[8000,9000)|||Allow|web")
	db.expectRows(t, `SELECT count(r::text) > 0 FROM audit.firewall_rules r`, "t")

	// Behind another error's message, a rule can pass from one firewall to another with no change to the body.
	log.Now = on(21, 0)
	log.Apply("", `{apiVersion: ingressnodefirewall.openshift.io/v1alpha1, kind: IngressNodeFirewall, metadata: {name: no-interfaces}}`)
	log.Put("", biglog.Firewall("web", "worker", "0.0.0.0/0", biglog.Rule(10, "Deny", "22")))
	log.Now = on(23, 0)
	log.Put("", biglog.Firewall("ssh", "worker", "0.0.0.0/0"))
	log.Commit()
	db.expectRows(t, `SELECT max(valid_from) FROM audit.status_history WHERE name = 'worker-1'`, "01-21 00")
	db.expectRows(t, `SELECT firewall, valid_from, valid_to FROM audit.firewall_rules WHERE node = 'worker-1' AND rule_order = 10 ORDER BY 2`,
		"ssh|12-31 02|01-23 00", "web|01-23 00|")
}

func TestComplianceSaysHowItEnded(t *testing.T) {
	db, log := story(t)
	for day, disabled := range []bool{true, false} {
		log.Now = on(21+day, 0)
		log.Put("", biglog.Policy("etcd", disabled))
	}
	log.Now = on(23, 0)
	log.Delete(placement.PolicyKind.Key("policies", "etcd"))
	log.Commit()
	db.expectRows(t, `SELECT compliant, valid_to, end_reason FROM audit.policy_compliance WHERE managed_cluster = 'lima' ORDER BY valid_from`,
		"Compliant|01-10 00|changed", "NonCompliant|01-11 00|changed", "Compliant|01-21 00|disabled", "Compliant|01-23 00|deleted")
}
