package service

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// PaceCollector lets garbage grow to about a fixed size between collections, unless GOGC is set.
// Go's default, as much again as is live, wastes a small cluster's CPU and a large one's memory.
func PaceCollector(ctx context.Context) {
	const headroom, leastPercent, mostPercent = 48 << 20, 35, 400
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for percent := uint64(100); os.Getenv("GOGC") == "" && Sleep(ctx, 100*time.Millisecond, nil); {
		metrics.Read(live)
		if next := min(max(100*headroom/max(live[0].Value.Uint64(), 1), leastPercent), mostPercent); next != percent {
			percent = next
			debug.SetGCPercent(int(percent))
		}
	}
}
