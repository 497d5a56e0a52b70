package store_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusfold/statusfold/internal/platform/bus"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/biglog"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

var events = flag.Int("events", 200_000, "size of BenchmarkSealing's log")

// BenchmarkSealing holds the time that seals take against that of folding and storing a backlog. Run it with -benchtime 1x.
func BenchmarkSealing(b *testing.B) {
	const limit = 5
	log := biglog.New(b, testenv.Postgres(b), cluster, start)
	var whole time.Duration
	for stored := 0; stored < *events; stored += bus.MaxBatch {
		var objects []*unstructured.Unstructured
		for i := stored; i < stored+bus.MaxBatch; i++ {
			objects = append(objects, biglog.ManagedResource("shoot", fmt.Sprint("resource-", i%1000), i/1000%2 == 0, "Deployment coredns"))
		}
		started := time.Now()
		for _, object := range objects {
			log.Now = log.Now.Add(time.Millisecond)
			log.Put("resource-manager", object)
		}
		log.Commit()
		whole += time.Since(started)
	}
	var rowsOfARecord int
	ensure.OK(b, log.Store.Pool.QueryRow(b.Context(), `SELECT (SELECT sum(length(leaves)) / 17 FROM statusfold.unlinked_seals) / seq FROM statusfold.clusters`).Scan(&rowsOfARecord))
	started := time.Now()
	ensure.Value(log.Store.Checkpoint(b.Context(), cluster))(b)
	linking := time.Since(started)
	sealing := linking + ensure.Value(log.Store.TimeSealing(b.Context(), cluster, rowsOfARecord*bus.MaxBatch))(b)

	share := 100 * sealing.Seconds() / (whole + linking).Seconds()
	b.ReportMetric(float64(*events)/whole.Seconds(), "events/s")
	b.ReportMetric(float64(sealing.Nanoseconds())/float64(*events), "sealing-ns/event")
	if b.ReportMetric(share, "%-sealing"); share >= limit {
		b.Errorf("sealing takes %.1f%% of the time, and may take under %d%%", share, limit)
	}
}
