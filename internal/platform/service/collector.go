package service

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// PaceCollector lets the heap grow to 96 MiB, or to a quarter more than is live, unless GOGC is set.
// Go's default, twice what is live, wastes a small cluster's CPU and a large one's memory.
func PaceCollector(ctx context.Context) {
	const smallHeap, leastPercent, mostPercent = 96 << 20, 25, 400
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for percent := 100; os.Getenv("GOGC") == "" && Sleep(ctx, 50*time.Millisecond, nil); {
		metrics.Read(live)
		if next := min(max(int(100*smallHeap/max(live[0].Value.Uint64(), 1))-100, leastPercent), mostPercent); next != percent {
			percent = next
			debug.SetGCPercent(percent)
		}
	}
}
