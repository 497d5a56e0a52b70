package audit_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/biglog"
)

// With a limit and a scope, transitions are found output by output.
func TestALimitKeepsTheNewestTransitionsOfAScope(t *testing.T) {
	db := database(testenv.Postgres(t))
	biglog.Load(t, string(db), 2000)
	for _, scope := range []string{"dnspolicy", "dnspolicy --unhealthy", "dnspolicy/" + biglog.UsualPolicy.Name, "-n team-1", "policy"} {
		all := decoded[event.Transition](t, db, 0, "transitions "+scope)
		if len(all) < 2 {
			t.Fatalf("%s has %d transitions", scope, len(all))
		}
		for _, limit := range []int{1, 3, 50} {
			got := decoded[event.Transition](t, db, 0, fmt.Sprint("transitions --limit ", limit, " ", scope))
			if diff := cmp.Diff(all[max(len(all)-limit, 0):], got); diff != "" {
				t.Errorf("%s, limit %d: %s", scope, limit, diff)
			}
		}
	}
}
