package bench

import (
	"flag"
	"fmt"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/statusfold/statusfold/internal/platform/bus"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

var released = flag.String("released", "", "a folder with the services of an earlier release, for BenchmarkCost to compare with")

// cost is what following one cluster takes, in measures that a busy machine hardly changes.
type cost struct {
	objects int
	// The peaks are in MB, at the end of the first sync.
	watcherPeak, aggregatorPeak int
	// These are CPU times. sync is that of both services and Postgres.
	sync, load time.Duration
	// These are the watcher's, the aggregator's and Postgres's, for each event of a backlog.
	watchEach, foldEach, storeEach time.Duration
	// rate is that backlog's events a second, by the clock.
	rate float64
}

// databaseCPU is the time of the sessions that began after a moment, and are still there.
func (j *judged) databaseCPU(since time.Time) (total time.Duration) {
	rows, _ := j.Store.Pool.Query(j.b.Context(), `SELECT pid FROM pg_stat_activity WHERE application_name <> 'bench' AND backend_start > $1`, since)
	for _, pid := range ensure.Value(pgx.CollectRows(rows, pgx.RowTo[int]))(j.b) {
		total += cpuTime(pid)
	}
	return total
}

// drainRate waits until a backlog is folded, and returns the events a second from its first commit to its last.
func (j *judged) drainRate(before int64) float64 {
	const caughtUp = `SELECT count(*) FROM statusfold.clusters WHERE watermark > $1`
	asked := time.Now()
	started := j.await(5*time.Millisecond, `SELECT (`+headSQL+`) > $1`, before)
	first := number(j.b, j.Pipeline, headSQL)
	last, ended := first, started
	for ticks, done := time.Tick(20*time.Millisecond), false; !done; <-ticks {
		done = number(j.b, j.Pipeline, caughtUp, asked) > 0
		if seq := number(j.b, j.Pipeline, headSQL); seq > last {
			last, ended = seq, time.Now()
		}
	}
	return float64(last-first) / ended.Sub(started).Seconds()
}

// measureCost runs the services in a folder, or this checkout's for "".
func measureCost(b *testing.B, kube *testenv.Cluster, folder string, pods int) cost {
	j := onStandIn(b, kube, pods)
	for _, process := range j.Processes() {
		if folder != "" {
			process.Program = filepath.Join(folder, process.Name)
		}
	}
	started := time.Now()
	j.sync(j.count("Pod"))
	c := cost{objects: j.count(), watcherPeak: peakMB(b, j.Watcher), aggregatorPeak: peakMB(b, j.Aggregator)}
	c.sync = cpuTime(j.Watcher.PID()) + cpuTime(j.Aggregator.PID()) + j.databaseCPU(started)
	j.profileHeaps("cost")

	j.Aggregator.Stop()
	started = time.Now()
	j.Aggregator.Start()
	j.caughtUp()
	loadFold, loadStore := cpuTime(j.Aggregator.PID()), j.databaseCPU(started)
	c.load = loadFold + loadStore

	conn := ensure.Value(bus.Config{URL: j.NATSURL}.Connect("bench", slog.Default()))(b)
	defer conn.Close()
	first := number(b, j.Pipeline, headSQL)
	watched := cpuTime(j.Watcher.PID())
	watcherProfiled := profile(b, j.Watcher, "profile?seconds=30", "churn")
	j.backlog(conn, min(4*pods, 100_000))
	watched = cpuTime(j.Watcher.PID()) - watched
	watcherProfiled()
	started = time.Now()
	j.Aggregator.Start()
	j.Aggregator.WaitReady()
	profiled := profile(b, j.Aggregator, "profile?seconds=10", "backlog")
	allocations := profile(b, j.Aggregator, "allocs?seconds=10", "backlog-allocs")
	c.rate = j.drainRate(first)
	events := time.Duration(number(b, j.Pipeline, headSQL) - first)
	c.watchEach = watched / events
	c.foldEach = (cpuTime(j.Aggregator.PID()) - loadFold) / events
	c.storeEach = (j.databaseCPU(started) - loadStore) / events
	profiled()
	allocations()
	j.stop()
	return c
}

// BenchmarkCost measures memory and CPU time on one cluster and, with -released, holds them against an earlier release's.
func BenchmarkCost(b *testing.B) {
	kube, pods := testenv.Kube(b), scaled(*syncPods)
	var old cost
	if *released != "" {
		old = measureCost(b, kube, *released, pods)
	}
	now := measureCost(b, kube, "", pods)
	compare := func(measure string, show func(cost) string) {
		floor := ""
		if *released != "" {
			floor = show(old) + " as released"
		}
		note(fmt.Sprintf("%s, with %d Pods", measure, pods), show(now), floor)
	}
	compare(fmt.Sprintf("Peak memory of watcher and aggregator through a first sync of %d objects", now.objects),
		func(c cost) string { return fmt.Sprintf("%d + %d MB", c.watcherPeak, c.aggregatorPeak) })
	compare("CPU time of that sync", func(c cost) string { return brief(c.sync) })
	compare("CPU time of loading for a takeover", func(c cost) string { return brief(c.load) })
	compare("CPU time of watcher, aggregator and Postgres for each event of a backlog",
		func(c cost) string {
			return fmt.Sprintf("%d + %d + %d µs", c.watchEach.Microseconds(), c.foldEach.Microseconds(), c.storeEach.Microseconds())
		})
	compare("The rate of that backlog", func(c cost) string { return fmt.Sprintf("%.0f events/s", c.rate) })
	if *released != "" {
		ratio := now.rate / old.rate
		report(b, "The same, against the release", fmt.Sprintf("%.2f×", ratio), "", "at least 3×", ratio >= 3)
	}
}
