package audit_test

import (
	"strings"
	"testing"
	"time"

	"github.com/statusfold/statusfold/internal/projection/dnspolicy"
	"github.com/statusfold/statusfold/internal/projection/firewall"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/biglog"
)

const hostile = "=cmd|' /C calc'!A0 \x1b[2J\x1b]0;owned\a \"quoted\", and\nFORGED a line"

func on(day, hour int) time.Time { return time.Date(2026, 1, day, hour, 0, 0, 0, time.UTC) }

// story logs a month with one incident of each sort.
func story(t *testing.T) (reader database, log *biglog.Log) {
	url := testenv.Postgres(t)
	log = biglog.New(t, url, "local", on(0, 0))
	log.Put("argocd", biglog.Firewall("ssh", "worker", "0.0.0.0/0", biglog.Rule(10, "Deny", "22")))
	log.Put("argocd", biglog.Firewall("web", "worker", "192.0.2.1/24", biglog.Rule(20, "Allow", "8000-9000")))
	log.Lose(firewall.NodeKind, "the watcher started")
	log.Now = on(0, 1)
	log.Put("kubelet", biglog.Node("worker-1", "worker"))
	log.Put("kubelet", biglog.Node("worker-2", "worker"))
	log.Put("kubelet", biglog.Node("build-1", "build"))
	log.Now = on(0, 2)
	log.Regain(firewall.NodeKind)
	log.Put("argocd", biglog.Gateway("shop", "web"))
	log.Put("argocd", biglog.DNSPolicy("shop", "web"))
	log.Put("dns-operator", biglog.DNSRecord("shop", "web", "www", true))
	log.Put("argocd", biglog.Policy("etcd", false))
	log.Put("argocd", biglog.Placement("etcd"))
	log.Put("argocd", biglog.Binding("etcd"))
	for _, cluster := range []string{"lima", "osaka", "oslo"} {
		log.Put("status-sync", biglog.Replica("etcd", cluster, "Compliant"))
	}
	log.Put("scheduler", biglog.Decision("etcd", "lima", "osaka", "oslo"))
	log.Put("gardener", biglog.ManagedResource("garden", "coredns", true, "fine"))

	log.Now = on(5, 3)
	log.Put("dns-operator", biglog.DNSRecord("shop", "web", "www", false))
	log.Now = on(5, 5)
	log.Put("dns-operator", biglog.DNSRecord("shop", "web", "www", true))
	log.Now = on(6, 0)
	log.Put("kubectl-create", biglog.Firewall("debug", "worker", "0.0.0.0/0", biglog.Rule(5, "Allow", "22")))
	log.Now = on(7, 0)
	log.Delete(firewall.FirewallKind.Key("", "debug"))
	log.Now = on(8, 0)
	log.Put("", biglog.Node("worker-2", ""))
	log.Now = on(9, 0)
	log.Put("kubectl-label", biglog.Node("worker-2", "worker"))
	log.Now = on(10, 0)
	log.Put("status-sync", biglog.Replica("etcd", "lima", "NonCompliant"))
	log.Now = on(11, 0)
	log.Put("status-sync", biglog.Replica("etcd", "lima", "Compliant"))
	log.Now = on(12, 0)
	log.Put("status-sync", biglog.Replica("etcd", "osaka", "NonCompliant"))
	log.Now = on(13, 0)
	log.Put("scheduler", biglog.Decision("etcd", "lima", "oslo"))
	log.Now = on(14, 0)
	log.Lose(dnspolicy.RecordKind, "forbidden")
	log.Now = on(14, 6)
	log.Regain(dnspolicy.RecordKind)
	for i := range 5 {
		log.Now = on(15, i)
		log.Put("gardener", biglog.ManagedResource("garden", "coredns", i%2 == 1, hostile))
	}
	log.Now = on(20, 0)
	log.Delete(dnspolicy.PolicyKind.Key("shop", "web"))
	log.Commit()
	return readerOf(t, url, log), log
}

// readerOf has only the read-only role's rights.
func readerOf(t *testing.T, url string, log *biglog.Log) database {
	role := "reader_" + log.Store.Pool.Config().ConnConfig.Database
	if _, err := log.Store.Pool.Exec(t.Context(), "CREATE ROLE "+role+"; SELECT statusfold.grant_reader('"+role+"')"); err != nil {
		t.Fatal(err)
	}
	return database(url + separatorAfter(url) + "role=" + role)
}

// heardNow commits, and has the cluster look as if its watcher will go on sending heartbeats.
func heardNow(log *biglog.Log) {
	scripted := log.Now
	log.Now = time.Now().Add(time.Hour)
	log.Commit()
	log.Now = scripted
}

func separatorAfter(url string) string {
	if strings.Contains(url, "?") {
		return "&"
	}
	return "?"
}
