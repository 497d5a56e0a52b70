package audit_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/statusfold/statusfold/internal/query/audit"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/biglog"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

var events = flag.Int("events", 1_000_000, "the size of the benchmarks' largest log")

// timeCommands fails if one that is named as quick is not.
func timeCommands(b *testing.B, db database, commands [][2]string, quick ...string) {
	for _, command := range commands {
		b.Run(command[0], func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				began := time.Now()
				if out, _ := db.run(b, 0, command[1]); out == "" {
					b.Fatal("no answer")
				}
				times = append(times, time.Since(began))
			}
			slices.Sort(times)
			median := times[len(times)/2]
			if b.ReportMetric(median.Seconds()*1000, "median-ms"); slices.Contains(quick, command[0]) && median > 100*time.Millisecond {
				b.Errorf("the median is %s, and the target 100 ms", median)
			}
		})
	}
}

// BenchmarkCauses times whole commands on an observed cluster, with a Pod for every 50 events. The floor only connects, and reads one row.
func BenchmarkCauses(b *testing.B) {
	db := database(testenv.Postgres(b))
	w := biglog.LoadPods(b, string(db), max(*events/50, 500), *events)
	b.Run("floor", func(b *testing.B) {
		for b.Loop() {
			conn := ensure.Value(pgx.Connect(b.Context(), string(db)))(b)
			ensure.Value(conn.Exec(b.Context(), `SELECT * FROM audit.clusters`))(b)
			ensure.OK(b, conn.Close(b.Context()))
		}
	})
	broken, large := " service/"+w.Broken.Name+" -n "+w.Broken.Namespace, " service/"+w.Large.Name+" -n "+w.Large.Namespace
	at := " --at " + w.Outage.Add(30*time.Minute).Format(time.RFC3339)
	timeCommands(b, db, [][2]string{
		{"why", "why" + broken},
		{"why-at-large", "why" + large + at},
		{"changes", "changes"},
		{"changes-namespace", "changes -n " + w.Usual.Namespace},
		{"changes-object", "changes deployment/" + w.Usual.Name},
		{"incidents", "incidents"},
		{"incidents-json", "incidents -o json"},
		{"incidents-open", "incidents --open"},
		{"incident", "incidents " + decoded[audit.Incident](b, db, 0, "incidents --open")[0].ID},
		{"incident-large", "incidents -o markdown " + decoded[audit.Diagnosis](b, db, 0, "why"+large+at)[0].Incident},
		{"get-unhealthy", "get --unhealthy"},
		{"get-namespace-at", "get -n " + w.Usual.Namespace + at},
		{"history", "history deployment/" + w.Usual.Name},
		{"availability", "availability" + broken},
		{"status", "status"},
	}, "why", "why-at-large", "changes", "changes-namespace", "changes-object", "incidents", "incidents-open")
}

// BenchmarkAnswers times whole commands, from connecting to printing, on logs of two sizes.
// The flapping policy's history is ten times as long in the larger; the other objects' is about the same.
func BenchmarkAnswers(b *testing.B) {
	for _, events := range []int{*events / 10, *events} {
		b.Run(fmt.Sprint(events, "-events"), func(b *testing.B) {
			db := database(testenv.Postgres(b))
			log := biglog.Load(b, string(db), events)
			at := " --at " + log.End.AddDate(0, 0, -10).Format(time.RFC3339)
			usual, flapping, root := " dnspolicy/"+biglog.UsualPolicy.Name, " dnspolicy/"+biglog.FlappingPolicy.Name, " policy/"+biglog.RootPolicy.Name
			timeCommands(b, db, [][2]string{
				{"get-at", "get -o json" + usual + at},
				{"why", "why" + usual + at},
				{"history", "history" + usual},
				{"flapping-get-at", "get -o json" + flapping + at},
				{"flapping-why", "why" + flapping + at},
				{"flapping-history-100", "history --limit 100" + flapping},
				{"flapping-history-all", "history" + flapping},
				{"root-get-at", "get -o json" + root + at},
				{"root-why", "why" + root + at},
				{"root-history-100", "history --limit 100" + root},
				{"root-history-all", "history" + root},
				{"reach", "reach --from 203.0.113.7 --port 22 " + biglog.UsualNodeState.Name + at},
			})
			for _, query := range [][2]string{
				{"firewall_rules", `SELECT * FROM audit.firewall_rules WHERE node = '` + biglog.UsualNodeState.Name + `'`},
				{"status_at", `SELECT * FROM audit.status_at(now() - interval '10 days') WHERE kind = 'DNSPolicy' AND name = '` + biglog.FlappingPolicy.Name + `'`},
			} {
				b.Run(query[0], func(b *testing.B) {
					for b.Loop() {
						tag, err := log.Store.Pool.Exec(b.Context(), query[1])
						if err != nil || tag.RowsAffected() == 0 {
							b.Fatalf("no answer: %v", err)
						}
						b.ReportMetric(float64(tag.RowsAffected()), "rows")
					}
				})
			}
		})
	}
}
