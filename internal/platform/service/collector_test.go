package service

import "testing"

func TestTheHeapGrowsOnlyForABacklog(t *testing.T) {
	const mb = 1 << 20
	for name, c := range map[string]struct {
		live, perSecond float64
		want            int
	}{
		"before the first collection": {0, 0, 100},
		"small and idle":              {8 * mb, mb, 50},
		"small, in a backlog":         {16 * mb, 500 * mb, 500},
		"large, in a backlog":         {500 * mb, 500 * mb, 25},
	} {
		if got := gcPercent(c.live, c.perSecond); got != c.want {
			t.Errorf("%s: %d%%, want %d%%", name, got, c.want)
		}
	}
}
