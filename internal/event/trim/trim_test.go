package trim_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/event/trim"
	"github.com/statusfold/statusfold/internal/fold/foldtest"
)

func TestWhatIsKept(t *testing.T) {
	for name, c := range map[string]struct{ paths, object, want string }{
		"identity always":       {"", "{kind: K, metadata: {name: a, uid: u, generation: 2, labels: {a: b}}, spec: {a: 1}}", `{"kind":"K","metadata":{"generation":2,"name":"a","uid":"u"}}`},
		"all below a path":      {"spec.a spec.a.b", "{spec: {a: {b: 1, c: 2}, d: 3}}", `{"spec":{"a":{"b":1,"c":2}}}`},
		"through lists":         {"spec.a.b", "{spec: {a: [{b: 1, c: 2}, {c: 3}, null]}}", `{"spec":{"a":[{"b":1},{},null]}}`},
		"an empty object":       {"spec.a", "{spec: {a: {}}}", `{"spec":{"a":{}}}`},
		"a wrong type":          {"spec.a.b", "{spec: {a: 5}}", `{"spec":{"a":5}}`},
		"no null":               {"spec", "{spec: null}", `{}`},
		"no status that's bare": {"status.a", "{status: {b: 1}}", `{}`},
		"no heartbeat": {"status.conditions", "{status: {conditions: [{type: A, lastHeartbeatTime: t, lastUpdateTime: t, lastProbeTime: t, lastTransitionTime: t}]}}",
			`{"status":{"conditions":[{"lastTransitionTime":"t","type":"A"}]}}`},
		"no bookkeeping": {"metadata", "{metadata: {name: a, resourceVersion: '1', managedFields: [{}], annotations: {kubectl.kubernetes.io/last-applied-configuration: x}}}",
			`{"metadata":{"name":"a"}}`},
		"no NUL": {"spec", `{spec: "a\0"}`, `{"spec":"a�"}`},
	} {
		t.Run(name, func(t *testing.T) {
			if got := trim.New(strings.Fields(c.paths)).Change(foldtest.Parse(t, c.object)); string(got.Object) != c.want || got.Error != "" {
				t.Errorf("got %s (%s), want %s", got.Object, got.Error, c.want)
			}
		})
	}
}

func TestPathsLeaveOutWhatAnotherCovers(t *testing.T) {
	got := trim.New([]string{"spec.a.b", "metadata", "spec.a-b", "spec.a", "spec.a"}).Paths()
	if want := []string{"apiVersion", "kind", "metadata", "spec.a", "spec.a-b"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAScrubOverridesThePaths(t *testing.T) {
	scrub := func(object map[string]any) { unstructured.RemoveNestedField(object, "spec", "secret") }
	if got := trim.New([]string{"spec"}, scrub).Change(foldtest.Parse(t, "{spec: {secret: x, a: 1}}")); string(got.Object) != `{"spec":{"a":1}}` {
		t.Errorf("got %s", got.Object)
	}
}

func TestAnObjectThatCannotBeSentKeepsItsIdentity(t *testing.T) {
	for problem, spec := range map[string]any{"over the limit": strings.Repeat("x", event.MaxObjectBytes), "NaN": math.NaN()} {
		object := foldtest.Parse(t, "{apiVersion: g/v2, kind: K, metadata: {namespace: s, name: a, uid: u, generation: 3, resourceVersion: '7'}}")
		object.Object["spec"] = spec
		got := trim.New([]string{"spec"}).Change(object)
		if got.Object != nil || !strings.Contains(got.Error, problem) || got.Key != (event.GroupKind{Group: "g", Kind: "K"}).Key("s", "a") ||
			got.Version != "v2" || got.UID != "u" || got.Generation != 3 || got.ResourceVersion != "7" {
			t.Errorf("%s: got %+v", problem, got)
		}
	}
}
