// Package ensure has the checks that every test makes.
package ensure

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

// T is a test, a benchmark or a run of a property.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// OK stops the test at an error.
func OK(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Value takes a call's results, and then the test to stop if that failed: Value(os.Open(name))(t).
func Value[V any](value V, err error) func(T) V {
	return func(t T) V {
		t.Helper()
		OK(t, err)
		return value
	}
}

// Equal stops the test at a difference.
func Equal[V any](t T, what string, want, got V, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, options...); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// Same fails the test at a difference, and lets it go on.
func Same[V any](tb testing.TB, what string, want, got V) {
	tb.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		tb.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
