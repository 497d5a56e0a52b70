package rollup_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/statusfold/statusfold/internal/event/trim"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/fold/reported"
	"github.com/statusfold/statusfold/internal/projection/rollup"
)

func wants(t *testing.T, r rule) []fold.Need {
	t.Helper()
	needs, err := rollup.New().Inputs[0].Wants(newLog(t).Change(r.String()).Object)
	if err != nil {
		t.Fatal(err)
	}
	return needs
}

func TestARollupWantsOnlyWhatItReaches(t *testing.T) {
	for _, c := range []struct{ status, join, parent, child string }{
		{status: allReady, child: "status.observedGeneration " + strings.Join(reported.Paths("type", "status", "observedGeneration"), " ")},
		{status: `parent.reason("A") == ""`, parent: strings.Join(reported.Paths("type", "status", "reason"), " ")},
		{status: "true", join: "label: example.com/tenant", child: "metadata.labels"},
		{status: "true", join: "selectorPath: .spec.selector", parent: "spec.selector", child: "metadata.labels"},
		{status: "records == [] || parent in records"},
		{status: "has(parent.spec) && has(parent.spec.a) && parent.spec.a.b", parent: "spec.a.b"},
		{status: `parent["spec"].?a[?"b"].orValue(true)`, parent: "spec.a.b"},
		{status: `parent.metadata.labels["a.b/c"] == parent.metadata.annotations.d`, parent: "metadata.annotations.d metadata.labels"},
		{status: `"a" in parent.spec.m`, parent: "spec.m.a"},
		{status: `parent.spec.key in parent.spec.m && parent.spec.m.a`, parent: "spec.key spec.m"},
		{status: "parent.spec.m[parent.spec.key].a", parent: "spec.key spec.m"},
		{status: "size(parent.spec.m) > parent.spec.m.a", parent: "spec.m"},
		{status: "size(parent.spec.m.map(k, 1)) > parent.spec.m.a", parent: "spec.m"},
		{status: "parent.spec.m == {} || parent.spec.m.a", parent: "spec.m"},
		{status: `{"k": parent.spec.m}.k.a`, parent: "spec.m"},
		{status: "records[size(records) - 1].spec.a", child: "spec.a"},
		{status: "records.all(r, r.spec.ports.exists(p, p.port == parent.spec.port))", parent: "spec.port", child: "spec.ports.port"},
		{status: "records.filter(r, r.spec.a).map(r, r.status).all(s, s.b)", child: "spec.a status.b"},
		{status: "(records + [parent]).all(o, o.spec.a)", parent: "spec.a", child: "spec.a"},
		{status: "(parent.spec.a ? parent : records[0]).spec.b", parent: "spec.a spec.b", child: "spec.b"},
		{status: "records.all(parent, parent.spec.a) && parent.spec.b", parent: "spec.b", child: "spec.a"},
		{status: "records.all(parent, .parent.spec.a)", parent: "spec.a"},
		{status: "parent.?spec.optMap(s, s.a).orValue(false)", parent: "spec.a"},
		{status: "parent.status.conditions.all(c, c.reason != '')", parent: "status.conditions.reason status.conditions.type"},
	} {
		t.Run(c.status, func(t *testing.T) {
			needs := wants(t, rule{status: c.status, join: c.join})
			if len(needs) != 2 {
				t.Fatalf("it wants %v, and says %s", needs, said(newLog(t, rule{status: c.status}.String()), own("dns")))
			}
			if c.join == "" {
				c.child += " metadata.labels.tenant"
			}
			for i, fields := range []string{c.child, c.parent} {
				if want := trim.New(strings.Fields(fields)).Paths(); !slices.Equal(needs[i].Paths, want) || !slices.Equal(needs[i].Versions, []string{"v1"}) {
					t.Errorf("got %+v, want %v", needs[i], want)
				}
			}
		})
	}
}
