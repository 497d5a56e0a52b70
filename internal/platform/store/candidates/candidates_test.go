package candidates

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/statusfold/statusfold/internal/fold"
)

func TestAnEditThatStartsNoPodIsNoGoodStart(t *testing.T) {
	healthOf := map[string]fold.Health{"Available": fold.Good, "Crash": fold.Bad}
	// Each history has its reasons newest first, and wants the places of those that are turns.
	for history, want := range map[string][]int64{
		"Crash Available Pending Available":                   {0, 3},
		"Crash Available Pending Available Pending Available": {0, 5},
		"Crash Available Progressing Pending Available":       {0, 1, 3, 4},
		"Crash Pending Available":                             {0, 1, 2},
		"Available Pending":                                   {0, 1},
	} {
		reasons := strings.Fields(history)
		var times []time.Time
		var healths []fold.Health
		for place, reason := range reasons {
			times = append(times, time.Unix(-int64(place), 0))
			healths = append(healths, healthOf[reason])
		}
		var got []int64
		for _, turn := range turnsOf(times, healths, reasons) {
			got = append(got, -turn.At.Unix())
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: the turns are %v, and should be %v", history, got, want)
		}
	}
}
