package web_test

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/biglog"
)

var events = flag.Int("events", 1_000_000, "the size of the benchmark's log")

// BenchmarkPages times whole requests over HTTP, as the read-only role. It fails if a page's median is over 300 ms.
func BenchmarkPages(b *testing.B) {
	postgresURL := testenv.Postgres(b)
	log := biglog.Load(b, postgresURL, *events)
	s := serve(b, asReader(b, log.Store, postgresURL))
	object := func(key event.Key) string {
		return fmt.Sprintf("object?kind=%s&namespace=%s&name=%s", key.GroupKind, key.Namespace, key.Name)
	}
	midway := exact(log.Start.Add(log.End.Sub(log.Start) / 2))
	for _, page := range []struct{ name, path string }{
		{"overview", ""},
		{"overview-last-page", fmt.Sprintf("?show=all&page=%d", api[struct{ Pages int }](b, s, "overview?show=all").Pages)},
		{"overview-one-kind", "?kind=dnspolicy"},
		{"overview-quiet-kind", "?kind=ingressnodefirewall"},
		{"search", "?q=site-1"},
		{"transitions", "transitions"},
		{"transitions-quiet-kind", "transitions?kind=ingressnodefirewall"},
		{"transitions-past", "transitions?show=unhealthy&until=" + midway},
		{"object", object(biglog.UsualPolicy)},
		{"object-flapping-30d", object(biglog.FlappingPolicy) + "&since=30d"},
		{"object-flapping-past", object(biglog.FlappingPolicy) + "&at=" + midway},
		{"object-100-clusters-30d", object(biglog.RootPolicy) + "&since=30d"},
		{"event", fmt.Sprintf("event?seq=%d", *events/2)},
		{"nodes", "nodes"},
		{"node-30d", "node?since=30d&name=" + biglog.UsualNodeState.Name + "&at=" + midway},
	} {
		b.Run(page.name, func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				start := time.Now()
				s.get(b, page.path, http.StatusOK)
				times = append(times, time.Since(start))
			}
			slices.Sort(times)
			median := times[len(times)/2]
			b.ReportMetric(median.Seconds()*1000, "median-ms")
			b.ReportMetric(times[len(times)-1].Seconds()*1000, "worst-ms")
			if median > 300*time.Millisecond {
				b.Errorf("the median is %s", median)
			}
		})
	}
}
