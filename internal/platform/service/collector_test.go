package service

import "testing"

func TestTheHeapGrowsOnlyForABacklog(t *testing.T) {
	const mb = 1 << 20
	for name, c := range map[string]struct {
		live, perSecond, collectionTime, expected, peak float64
		want                                            int
	}{
		"before the first collection":    {0, 0, 0, 0, 0, 100},
		"small and idle":                 {8 * mb, mb, 0.01, 0, 900 * mb, 50},
		"small, in a backlog":            {16 * mb, 500 * mb, 0.04, 0, 20 * mb, 500},
		"cheap to collect, in a backlog": {16 * mb, 500 * mb, 0.0033, 0, 20 * mb, 50},
		"large, in a backlog":            {500 * mb, 500 * mb, 1, 0, 625 * mb, 25},
		"below its peak, in a backlog":   {300 * mb, 500 * mb, 1, 0, 450 * mb, 50},
		"half loaded":                    {250 * mb, 500 * mb, 1, 500 * mb, 500 * mb, 100},
		"larger than expected":           {600 * mb, 500 * mb, 1, 500 * mb, 750 * mb, 25},
	} {
		use := heapUse{live: c.live, allocatedPerSecond: c.perSecond, collectionTime: c.collectionTime, expected: c.expected, peak: c.peak}
		if got := use.gcPercent(); got != c.want {
			t.Errorf("%s: %d%%, want %d%%", name, got, c.want)
		}
	}
	if got := (heapUse{live: 32 * mb, hurried: true}).gcPercent(); got != 200 {
		t.Errorf("in a hurry: %d%%, want 200%%", got)
	}
}
