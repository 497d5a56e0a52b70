package deploy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/platform/store"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
	"github.com/statusfold/statusfold/test/testenv/pipeline"
)

func TestTwoAggregatorsCountEachOutputOnce(t *testing.T) {
	t.Parallel()
	url, nats := testenv.Postgres(t), testenv.NATS(t)
	db := open(t, url)
	ensure.OK(t, db.Migrate(t.Context()))
	commitOutputs(t, db, "paris", "first", map[string]fold.Health{"web": fold.Bad, "a": fold.Bad, "b": fold.Bad, "c": fold.Uncertain, "healed": fold.Bad, "gone": fold.Bad})
	commitOutputs(t, db, "paris", "first", map[string]fold.Health{"healed": fold.Good, "gone": fold.Removed})
	commitOutputs(t, db, "osaka", "first", map[string]fold.Health{"web": fold.Good})
	ensure.OK(t, db.SaveReport(t.Context(), "paris", report(store.Drifted)))
	ensure.OK(t, db.CheckOut(t.Context(), "first"))
	// With no log to load, an aggregator takes the clusters and leaves their outputs alone.
	execute(t, url, `UPDATE statusfold.clusters SET seq = 0`)

	var aggregators []*pipeline.Process
	for range 2 {
		aggregator := pipeline.NewProcess(t, "aggregator", "--postgres-url", url, "--nats-url", nats, "--max-unhealthy-series=2")
		aggregator.Start()
		aggregators = append(aggregators, aggregator)
	}
	awaitRows(t, url, `SELECT count(DISTINCT lease_holder)::text FROM statusfold.clusters WHERE lease_until > now()`, "2")
	series := func(prefixes ...string) (lines []string) {
		for _, prefix := range prefixes {
			for _, aggregator := range aggregators {
				text, _ := aggregator.Get("/metrics") // the caller tries again
				for line := range strings.Lines(text) {
					if strings.HasPrefix(line, prefix) {
						lines = append(lines, strings.TrimSpace(line))
					}
				}
			}
		}
		return lines
	}
	testenv.EventuallyEqual(t, "the series of both", []string{
		`statusfold_outputs{cluster="osaka",kind="DNSPolicy",projection="dnspolicy",sync="pending"} 1`,
		`statusfold_outputs{cluster="paris",kind="DNSPolicy",projection="dnspolicy",sync="drifted"} 1`,
		`statusfold_outputs{cluster="paris",kind="DNSPolicy",projection="dnspolicy",sync="pending"} 4`,
		`statusfold_unhealthy{api_group="kuadrant.io",cluster="paris",health="bad",kind="DNSPolicy",name="a",namespace="shop"} 1`,
		`statusfold_unhealthy{api_group="kuadrant.io",cluster="paris",health="unknown",kind="DNSPolicy",name="c",namespace="shop"} 1`,
		`statusfold_unhealthy_objects{cluster="paris",health="bad",kind="DNSPolicy"} 3`,
		`statusfold_unhealthy_objects{cluster="paris",health="unknown",kind="DNSPolicy"} 1`,
	}, func() []string {
		return series(`statusfold_outputs{cluster="osaka"`, `statusfold_outputs{cluster="paris"`, "statusfold_unhealthy")
	})
	ensure.Same(t, "watermark ages, of each cluster from each aggregator", 4, len(series("statusfold_watermark_age_seconds")))

	execute(t, url, "ALTER TABLE statusfold.writers RENAME TO away")
	ensure.Same(t, "when the database cannot be read", []string{"statusfold_database_up 0", "statusfold_database_up 0"},
		series("statusfold_database", "statusfold_outputs"))
}

// BenchmarkCensus is the database's work for one scrape, with 15,000 outputs of 5 versions each, a tenth of them unhealthy.
func BenchmarkCensus(b *testing.B) {
	const outputs = 15_000
	db := ensure.Value(store.Open(testenv.Postgres(b)))(b)
	defer db.Close()
	ensure.OK(b, db.Migrate(b.Context()))
	health := map[string]fold.Health{}
	for i := range outputs {
		if health[fmt.Sprint(i)] = fold.Good; i%10 == 0 {
			health[fmt.Sprint(i)] = fold.Bad
		}
	}
	for range 5 {
		commitOutputs(b, db, "paris", "first", health)
	}
	ensure.Value(db.Pool.Exec(b.Context(), `
		INSERT INTO statusfold.sync SELECT id, cluster, projection, role, api_group, kind, namespace, name, 5, 'synced', '', '[]' FROM statusfold.outputs;
		UPDATE statusfold.clusters SET lease_until = 'infinity'; ANALYZE`))(b)
	for b.Loop() {
		if census := ensure.Value(db.TakeCensus(b.Context(), "first", 100))(b); census.Outputs[0].Count != outputs || len(census.Unhealthy) != 100 {
			b.Fatalf("counted %v, and named %d", census.Outputs, len(census.Unhealthy))
		}
	}
}
