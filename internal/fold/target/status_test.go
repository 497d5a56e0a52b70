package target_test

import (
	"cmp"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/statusfold/statusfold/internal/fold/foldtest"
	"github.com/statusfold/statusfold/internal/fold/target"
)

var ours = target.Status{
	Fields:     []string{"count", "names"},
	Conditions: []string{"Ready"},
	Normalize:  func(status map[string]any) { target.SortList(status["names"]) },
}

func parse(t *testing.T, fields string) map[string]any {
	t.Helper()
	return foldtest.Parse(t, "{"+fields+"}").Object
}

func expect(t *testing.T, what, want string, got map[string]any) {
	t.Helper()
	if diff := gocmp.Diff(parse(t, want), got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestMerge(t *testing.T) {
	// merged is "" where there is no difference.
	for name, c := range map[string]struct{ live, want, merged string }{
		"equal":                   {"count: 1, theirs: 2", "count: 1", ""},
		"empty is absent":         {"names: []", "", ""},
		"zero is not":             {"theirs: 1", "count: 0", "theirs: 1, count: 0"},
		"our field goes":          {"count: 1, theirs: 2", "", "theirs: 2"},
		"the live spelling stays": {"count: 1, names: [b, a]", "count: 2, names: [a, b]", "count: 2, names: [b, a]"},
		"order and times": {"conditions: [{type: B, lastUpdateTime: t0}, {type: A, lastTransitionTime: t0}]",
			"conditions: [{type: A, lastTransitionTime: t1}, {type: B, message: ''}]", ""},
		"theirs stay, ours goes": {"conditions: [{type: Ready}, {type: Theirs}]", "conditions: [{type: New}]", "conditions: [{type: Theirs}, {type: New}]"},
		"the last one goes":      {"theirs: 1, conditions: [{type: Ready}]", "", "theirs: 1"},
		"a repeat of ours goes":  {"conditions: [{type: A}, {type: A, status: x}]", "conditions: [{type: A}]", "conditions: [{type: A}]"},
		"a wrong type":           {"conditions: 5", "conditions: [{type: A}]", "conditions: [{type: A}]"},
		"the same status keeps its time": {"conditions: [{type: A, status: x, message: old, lastTransitionTime: t0}]",
			"conditions: [{type: A, status: x, lastTransitionTime: t1}]", "conditions: [{type: A, status: x, lastTransitionTime: t0}]"},
		"another status does not": {"conditions: [{type: A, status: x, lastTransitionTime: t0}]",
			"conditions: [{type: A, status: z, lastTransitionTime: t1}]", "conditions: [{type: A, status: z, lastTransitionTime: t1}]"},
	} {
		t.Run(name, func(t *testing.T) {
			live, want := parse(t, c.live), parse(t, c.want)
			merged, differs := ours.Merge(live, want)
			if differs != (c.merged != "") {
				t.Errorf("differs is %t", differs)
			}
			expect(t, "merged", cmp.Or(c.merged, c.live), merged)
			expect(t, "live was changed", c.live, live)
			expect(t, "want was changed", c.want, want)
			if _, again := ours.Merge(merged, want); again {
				t.Error("the merged status still differs")
			}
		})
	}
}

func TestMergeIntoNoStatus(t *testing.T) {
	merged, differs := ours.Merge(nil, parse(t, "count: 1"))
	if expect(t, "merged", "count: 1", merged); !differs {
		t.Error("no difference was found")
	}
}

func TestOursLeavesOutWhatIsTheirs(t *testing.T) {
	live := parse(t, "count: 1, theirs: 2, conditions: [{type: Theirs}, {type: Ready}, {type: Wanted}]")
	expect(t, "ours", "count: 1, conditions: [{type: Ready}, {type: Wanted}]", ours.Ours(live, parse(t, "conditions: [{type: Wanted}]")))
}

func TestEquivalent(t *testing.T) {
	for pair, want := range map[string]bool{
		"a: null, b: ''": true, "a: {}, b: []": true, "a: {x: {z: ''}}": true, "a: [{x: 1, z: null}], b: [{x: 1}]": true,
		"a: 0": false, "a: false": false, "a: [null]": false, "a: 1, b: '1'": false, "a: {}, b: 1": false,
		"a: [1, 2], b: [2, 1]": false, "a: {x: 1}, b: [1]": false, "a: {x: 1}, b: {x: 1, z: 2}": false,
	} {
		values := parse(t, pair)
		if target.Equivalent(values["a"], values["b"]) != want || target.Equivalent(values["b"], values["a"]) != want {
			t.Errorf("{%s} are equivalent both ways: want %t", pair, want)
		}
	}
}
