package scopes

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/statusfold/statusfold/test/testenv/biglog"
)

var pods = flag.Int("pods", 3000, "Pods in the benchmark's cluster, which has ten events for each")

// BenchmarkALimitedReader fails where a reader of one namespace takes over twice as long as an unlimited one.
// Each figure is the best of several runs, and includes planning.
func BenchmarkALimitedReader(b *testing.B) {
	d := newDatabase(b)
	w := biglog.LoadPods(b, d.owner, *pods, 10**pods)
	readers := []string{d.grant(b, "unlimited", ""), d.grant(b, "limited", "--cluster "+biglog.Cluster+" --namespace "+w.Broken.Namespace)}
	conns := []*pgx.Conn{connect(b, readers[0]), connect(b, readers[1])}
	fill := strings.NewReplacer("NS", w.Broken.Namespace, "APP", w.Broken.Name, "CLUSTER", biglog.Cluster)
	for _, question := range []string{
		"get -n NS", "get -n NS --unhealthy", "get deployments -n NS --at 1d", "why service/APP -n NS", "history deployment/APP -n NS", "changes -n NS",
		"incidents -n NS", "availability -n NS", "transitions -n NS", "status",
		"SELECT count(*) FROM audit.events WHERE namespace = 'NS'",
		"SELECT * FROM audit.events WHERE namespace = 'NS' AND kind = 'Deployment' AND name = 'APP'",
		"SELECT * FROM audit.events WHERE cluster = 'CLUSTER' AND namespace = 'NS' ORDER BY seq DESC LIMIT 100",
		"SELECT * FROM audit.health WHERE namespace = 'NS' AND kind = 'Deployment'",
		"SELECT * FROM audit.health_at(now() - interval '1 day') WHERE namespace = 'NS'",
		"SELECT * FROM audit.changes WHERE namespace = 'NS'",
		"SELECT * FROM audit.incidents WHERE root_namespace = 'NS'",
		"SELECT * FROM audit.incident_objects WHERE namespace = 'NS'",
	} {
		b.Run(question[:min(len(question), 70)], func(b *testing.B) {
			line, best := fill.Replace(question), []time.Duration{time.Hour, time.Hour}
			for b.Loop() {
				for i := range 2 * 11 {
					began := time.Now()
					if strings.HasPrefix(line, "SELECT") {
						execute(b, conns[i%2], line)
					} else if out, exit := run(b, readers[i%2], fmt.Sprint(line, " --cluster ", biglog.Cluster)); exit == 2 {
						b.Fatal(out)
					}
					best[i%2] = min(best[i%2], time.Since(began))
				}
			}
			ratio := float64(best[1]) / float64(best[0])
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(best[0].Seconds()*1000, "ms-unlimited")
			b.ReportMetric(ratio, "times")
			if ratio > 2 {
				b.Errorf("a limited reader takes %s, and an unlimited one %s", best[1], best[0])
			}
		})
	}
}
