// Package deploy_test holds the chart, the compose files, the roles, the alerts and their docs against the real programs.
package deploy_test

import (
	"strings"
	"testing"

	"github.com/statusfold/statusfold/internal/ui/cli"
)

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
