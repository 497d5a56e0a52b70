package bench

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/test/testenv/pipeline"
)

// BenchmarkPlacement has one policy on 2,000 clusters.
func BenchmarkPlacement(b *testing.B) {
	c, clusters := client{b, pipeline.FullKube(b)}, scaled(2000)
	hub := placed(clusters)
	for _, o := range hub {
		c.create(o)
	}
	inParallel(0, clusters, func(i int) {
		c.create(namespace(clusterName(i)))
		c.create(replica(i))
	})
	p := durable(b, c.kube)
	p.StartAll()
	settleLong(b, p)

	root := hub[1]
	took, floor := c.latency(p, root, func(turn int) {
		c.patch(replica(0), fmt.Sprintf(`{"status": {"compliant": %q}}`, []string{"NonCompliant", "Compliant"}[turn%2]), "status")
	}, "status")
	reportRatio(b, fmt.Sprintf("One replica of %d changing", clusters), took, floor, 1.5)

	f := takeOver(b, p)
	seq, size, started := number(b, p, headSQL), number(b, p, sizeSQL), time.Now()
	for _, change := range f.objects["Policy"] {
		if change.Namespace != rootSpace {
			change.Object = bytes.Replace(change.Object, []byte(`"Compliant"`), []byte(`"NonCompliant"`), 1)
			f.send(event.Message{Type: event.Upsert, Change: change})
		}
	}
	f.flush()
	all := awaitSeq(b, p, seq+int64(clusters)).Sub(started)
	report(b, fmt.Sprintf("All %d replicas changing at once, until folded", clusters), brief(all), "", "under 2 s", all < 2*time.Second)
	each := (number(b, p, sizeSQL) - size) / int64(clusters)
	report(b, "Storage for one replica's change", fmt.Sprintf("%d bytes", each), "", "under 8 KB", each < 8000)
}
