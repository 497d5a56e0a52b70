package bench

import (
	"flag"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/platform/store"
	"github.com/statusfold/statusfold/internal/projection"
	"github.com/statusfold/statusfold/internal/ui/cli"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

var (
	gonePods   = flag.Int("gone", 1_000_000, "Pods that come and go in BenchmarkGone")
	steadyTime = flag.Duration("steady", 4*time.Minute, "length of BenchmarkRetention")
)

// usualPods is the size of the cluster in which Pods come and go.
const usualPods = 2000

func (j *judged) command(args ...string) {
	var stderr strings.Builder
	if status := cli.Run(j.b.Context(), append(args, "--postgres-url", j.PostgresURL), nil, io.Discard, &stderr); status != 0 {
		j.b.Fatalf("%s exited with %d: %s", args, status, stderr.String())
	}
}

func (j *judged) awaitDeletions(count int) {
	j.await(100*time.Millisecond, `SELECT count(*) >= $1 FROM statusfold.subjects s
		WHERE kind = 'Pod' AND NOT EXISTS (SELECT FROM statusfold.live_subjects WHERE id = s.id)`, count)
}

// BenchmarkPodLife stores Pods from their creation to their deletion, each in five versions.
func BenchmarkPodLife(b *testing.B) {
	j := onStandIn(b, testenv.Kube(b), scaled(usualPods))
	j.sync(j.count("Pod"))
	sizes := func() (bytes map[string]int64) {
		j.command("checkpoint")
		// What autovacuum frees for reuse is no cost of a Pod's, and only these tables have much of that.
		_, err := j.Store.Pool.Exec(b.Context(), `VACUUM FULL statusfold.unlinked_seals, statusfold.live_subjects, statusfold.live_outputs, statusfold.clusters`)
		ensure.OK(b, err)
		ensure.OK(b, j.Store.Pool.QueryRow(b.Context(), `
			SELECT json_object_agg(name, size) FROM (SELECT relname || suffix AS name, size FROM pg_class,
				LATERAL (VALUES ('', pg_table_size(oid)), (' indexes', pg_indexes_size(oid))) s (suffix, size)
				WHERE relnamespace = 'statusfold'::regnamespace AND relkind = 'r') sizes`).Scan(&bytes))
		return bytes
	}
	before, first, lives := sizes(), number(b, j.Pipeline, headSQL), scaled(10_000)
	for turn := range lives {
		if j.replacePod(turn); turn%len(j.apps) == len(j.apps)-1 {
			j.awaitDeletions(turn + 1)
		}
	}
	j.awaitDeletions(lives)
	j.caughtUp()
	const logged = `FROM audit.events WHERE seq > $1`
	if versions := number(b, j.Pipeline, `SELECT count(*) `+logged+` AND kind = 'Pod'`, first); versions < int64(lives)*5 {
		b.Fatalf("the log has only %d versions of %d Pods", versions, lives)
	}
	var total int64
	for name, size := range sizes() {
		each := (size - before[name]) / int64(lives)
		if total += each; each > 20 {
			b.Logf("%s: %d bytes", name, each)
		}
	}
	b.Log(j.Rows(`SELECT kind, count(*) / $2::float8, avg(length(object::text))::int `+logged+` GROUP BY 1`, first, lives))
	plain := number(b, j.Pipeline, `SELECT sum(length(object::text)) `+logged, first) / int64(lives)
	report(b, "Storage for a Pod's whole life, with what it changes in its workload and EndpointSlice, and indexes",
		fmt.Sprintf("%d bytes", total), fmt.Sprintf("%d bytes of events as JSON", plain), "at most 5 KB", total <= 5<<10)
}

// BenchmarkGone holds what the present costs against what it did before many Pods came and went.
func BenchmarkGone(b *testing.B) {
	j := onStandIn(b, testenv.Kube(b), scaled(usualPods))
	j.sync(j.count("Pod"))
	measures := []struct {
		name string
		run  func()
	}{
		{"Loading for a takeover", func() {
			ensure.OK(b, pgx.BeginTxFunc(b.Context(), j.Store.Pool, store.Snapshot, func(tx pgx.Tx) error {
				state, err := store.LoadState(b.Context(), tx, "local", number(b, j.Pipeline, headSQL))
				if err == nil {
					_, err = fold.Restore(projection.All(), state)
				}
				return err
			}))
		}},
		{"A scrape", func() { _, err := j.Aggregator.Get("/metrics"); ensure.OK(b, err) }},
		{"get -A", func() { j.command("get", "-A") }},
	}
	measure := func() (medians []time.Duration) {
		for _, m := range measures {
			runtime.GC() // the stand-in's heap grows to gigabytes, so each sample would otherwise fault in new pages
			samples := make([]time.Duration, 15)
			for i := range samples {
				started := time.Now()
				m.run()
				samples[i] = time.Since(started)
			}
			medians = append(medians, median(samples))
		}
		return medians
	}
	awaitPods := func() {
		j.await(50*time.Millisecond, `SELECT count(*) = $1 FROM statusfold.live_subjects WHERE kind = 'Pod' AND role = 'object'`, j.count("Pod"))
	}
	// Each step's Pods are all there at once.
	comeAndGo := func(step int) {
		var passing []typed
		for i := range step {
			// Small ones pass twice as fast, and what is left of a Pod does not depend on its size.
			pod := j.apps[i%len(j.apps)].newPod(metav1.Now())
			pod.ManagedFields, pod.Spec = nil, corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "registry.example/task:1"}}}
			passing = append(passing, started(pod, j.someNode(i), metav1.Now(), ""))
		}
		j.put(passing...)
		awaitPods()
		for _, pod := range passing {
			j.change(watch.Deleted, pod.DeepCopyObject().(typed))
		}
		awaitPods()
	}
	step, gone := scaled(usualPods), scaled(*gonePods)
	comeAndGo(step)
	j.caughtUp()
	before := measure()
	memory, eachBefore := j.peakMB()
	j.profileHeaps("before")
	for range gone / step {
		comeAndGo(step)
	}
	j.caughtUp()
	if deleted := number(b, j.Pipeline, `SELECT count(*) FROM statusfold.log WHERE op = 'delete'`); deleted < int64(gone) {
		b.Fatalf("the log has only %d deletions", deleted)
	}
	limit := 1.5
	if gone >= 1_000_000 {
		limit = 1.2
	}
	for i, took := range measure() {
		reportRatio(b, fmt.Sprintf("%s after %d Pods came and went, against before", measures[i].name, gone), took, before[i], limit)
	}
	after, eachAfter := j.peakMB()
	j.profileHeaps("after")
	report(b, "Peak memory of watcher and aggregator, likewise", eachAfter, eachBefore,
		fmt.Sprintf("at most %g×", limit), float64(after) <= limit*float64(memory))
}

// BenchmarkRetention replaces Pods at a steady pace, for twelve times the retention. Autovacuum's clock is sped up to match.
func BenchmarkRetention(b *testing.B) {
	const perSecond = 40
	j, length := onStandIn(b, testenv.Kube(b), scaled(usualPods)), *steadyTime
	j.Aggregator.Args = append(j.Aggregator.Args, "--retention="+(length/12).String())
	for _, sql := range []string{`ALTER SYSTEM SET autovacuum_naptime = '2s'`, `SELECT pg_reload_conf()`} {
		_, err := j.Store.Pool.Exec(b.Context(), sql)
		ensure.OK(b, err)
	}
	j.sync(j.count("Pod"))
	var sizes, ages []int64
	for turn, pace := 0, time.Tick(time.Second/perSecond); turn < perSecond*int(length.Seconds()); turn++ {
		<-pace
		if j.replacePod(turn); turn%perSecond == 0 {
			sizes = append(sizes, number(b, j.Pipeline, sizeSQL))
			ages = append(ages, number(b, j.Pipeline, `SELECT (extract(epoch FROM now() - watermark) * 1000)::bigint FROM audit.clusters`))
		}
	}
	j.command("verify")
	twoThirds, last := slices.Max(sizes[:len(sizes)*2/3]), slices.Max(sizes)
	report(b, fmt.Sprintf("The database after 12 retentions of %d Pods a second, against after 8", perSecond),
		fmt.Sprintf("%.1f MB", float64(last)/1e6), fmt.Sprintf("%.1f MB", float64(twoThirds)/1e6), "at most 1.1×", last <= twoThirds*11/10)
	worst := time.Duration(slices.Max(ages)) * time.Millisecond
	report(b, "The fold's longest lag meanwhile", brief(worst), brief(time.Duration(slices.Min(ages))*time.Millisecond), "under 1 s", worst < time.Second)
}
