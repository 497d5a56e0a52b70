//go:build unix

package health_test

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/event/trim"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/fold/foldtest"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

// BenchmarkCalls has the fold alone: a cost that is linear is the same for each event at both sizes.
// Each app calls two others, a database that all share, and a Service that does not exist.
func BenchmarkCalls(b *testing.B) {
	for _, m := range []mesh{
		{apps: 5000, perNamespace: 5000},
		{apps: 1250, perNamespace: 1250, calls: true},
		{apps: 5000, perNamespace: 5000, calls: true},
		{apps: 5000, perNamespace: 50, calls: true},
	} {
		b.Run(fmt.Sprintf("%+v", m), m.measure)
	}
}

type mesh struct {
	apps, perNamespace int
	calls              bool
}

// changes puts an app's name, namespace and addresses in manifests, of which each has been trimmed once.
func (m mesh) changes(forms []event.Change, i int) []event.Change {
	name := func(i int) string { return fmt.Sprint("service-", min(i, m.apps-1)) }
	namespace := func(i int) string { return fmt.Sprint("team-", min(i, m.apps-1)/m.perNamespace) }
	host := func(i int) string { return name(i) + "." + namespace(i) + ".svc" }
	own := strings.NewReplacer("thisapp", name(i), "tracing", fmt.Sprint("tracing-", i),
		"left", host(2*i+1), "right", host(2*i+2), "database", host(m.apps))
	var changes []event.Change
	for _, change := range forms {
		change.Namespace, change.Name = namespace(i), own.Replace(change.Name)
		change.Object = []byte(own.Replace(string(change.Object)))
		changes = append(changes, change)
	}
	return changes
}

func (m mesh) addresses() string {
	if !m.calls {
		return ""
	}
	return "left:80,right:80,database:80,tracing:4317"
}

// meshLog folds a mesh's events.
type meshLog struct {
	mesh
	b      *testing.B
	engine *fold.Engine
	seq    int64
	now    time.Time
}

func newMeshLog(b *testing.B, m mesh) *meshLog {
	log := newWorld(b).log
	return &meshLog{mesh: m, b: b, engine: log.Engine, seq: int64(len(log.Records)), now: log.Now()}
}

// apply gives the manifests to every app, the database first, and reports the CPU time for each event.
func (m *meshLog) apply(unit string, manifests []string) (blamedCalls int) {
	m.now = m.now.Add(time.Hour)
	var forms []event.Change
	for _, manifest := range manifests {
		object := foldtest.Parse(m.b, strings.ReplaceAll(manifest, "NOW", m.now.Format(time.RFC3339)))
		forms = append(forms, trim.New(nil).Judging(nil).Change(object))
	}
	began := cpuTime(m.b)
	for i := m.apps - 1; i >= 0; i-- {
		for _, change := range m.changes(forms, i) {
			m.seq++
			record := &event.Record{Seq: m.seq, At: m.now, Op: event.OpUpsert, Change: change}
			for _, out := range m.engine.Apply(record).Outputs {
				if out.Role == fold.RoleCause && strings.Contains(string(out.Body), `"inferred":true`) {
					blamedCalls++
				}
			}
		}
	}
	m.b.ReportMetric(float64((cpuTime(m.b)-began).Microseconds())/float64(m.apps*len(forms)), unit)
	return blamedCalls
}

func (m mesh) measure(b *testing.B) {
	log := newMeshLog(b, m)
	empty, well := liveBytes(), serving("thisapp", m.addresses())
	log.apply("µs/created", well)
	b.ReportMetric((liveBytes()-empty)/float64(m.apps*len(well)), "B/object")
	blamedCalls := log.apply("µs/failed", failing("thisapp", m.addresses(), crashing))
	if m.calls && blamedCalls < m.apps-1 {
		b.Errorf("only %d causes follow a call", blamedCalls)
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	ensure.OK(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// A workload's new count must not send each of its failing Pods to look for its cause again.
func BenchmarkCountingFailingCallers(b *testing.B) {
	for _, pods := range []int{50, 500} {
		b.Run(fmt.Sprint(pods), func(b *testing.B) {
			log := foldtest.New(b, projection)
			w := &world{t: b, log: log}
			apply := func(manifests ...string) {
				for _, manifest := range manifests {
					manifest = strings.ReplaceAll(manifest, "NOW", log.Now().Format(time.RFC3339))
					change := trim.New(nil).Judging(nil).Change(foldtest.Parse(b, manifest))
					log.Append(event.Record{Op: event.OpUpsert, Change: change})
				}
			}
			for kind := range apiVersions {
				log.SetKindState(keyOf(kind).GroupKind, event.KindState{Status: event.Served, Judged: true})
			}
			log.SetSettings(event.Settings{Observe: []string{"all"}, Patience: patience})
			apply(all(serving("db", ""), serving("api", "db:80"), failing("db", "", unpullable))...)
			for i := range pods {
				apply(replica(fmt.Sprint("api-", i), crashing))
			}
			w.equal("Pod/api-0 > Service/db > Deployment/db > ReplicaSet/db > Pod/db-1", w.chain("Pod/api-0"))
			for i := 0; b.Loop(); i++ {
				apply(strings.ReplaceAll(calling("api", "db:80", 0)[1], "eplicas: 1", fmt.Sprint("eplicas: ", pods+i%2)))
			}
		})
	}
}
