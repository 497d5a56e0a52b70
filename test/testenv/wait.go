package testenv

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// patience is generous, since only a failing test uses it up.
const patience = time.Minute

// Eventually waits until condition returns nil. If it never does, the test
// fails with what was awaited and the last error.
func Eventually(tb testing.TB, what string, condition func() error) {
	tb.Helper()
	EventuallyWithin(tb, patience, what, condition)
}

// EventuallyWithin is Eventually with its own time limit.
func EventuallyWithin(tb testing.TB, limit time.Duration, what string, condition func() error) {
	tb.Helper()
	deadline := time.Now().Add(limit)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			tb.Fatalf("waited %s for %s: %v", limit, what, err)
		}
		time.Sleep(pause)
	}
}

// EventuallyEqual waits until get returns want, and fails with the last difference.
func EventuallyEqual[T any](tb testing.TB, what string, want T, get func() T, opts ...cmp.Option) {
	tb.Helper()
	Eventually(tb, what, func() error {
		if diff := cmp.Diff(want, get(), opts...); diff != "" {
			return fmt.Errorf("(-want +got)\n%s", diff)
		}
		return nil
	})
}
