// Package deploy_test holds the chart, the compose files, the roles, the alerts and their docs against the real programs.
package deploy_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/statusfold/statusfold/internal/ui/cli"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must takes the test last, as Go lets no other argument stand beside a call with two results.
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func expectEqual[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func statusfold(t *testing.T, args ...string) (stdout, stderr string, status int) {
	var out, errOut strings.Builder
	status = cli.Run(t.Context(), args, strings.NewReader(""), &out, &errOut)
	return out.String(), errOut.String(), status
}

func expectError(t *testing.T, want string, args ...string) {
	t.Helper()
	if _, stderr, status := statusfold(t, args...); status != cli.ExitError || !strings.Contains(stderr, want) {
		t.Errorf("%q exited with %d and %q, want an error with %q", args, status, stderr, want)
	}
}
