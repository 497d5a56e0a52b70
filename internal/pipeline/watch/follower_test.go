package watch

import (
	"math"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/statusfold/statusfold/internal/event/address"
	"github.com/statusfold/statusfold/internal/platform/kube"
)

func TestAVersionIsKeptAlikeWhateverCameBefore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := newRig(t).follow("ReplicaSet", 0)
		container := map[string]any{"name": "web"}
		status := map[string]any{}
		object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "apps/v1", "kind": "ReplicaSet",
			"metadata": map[string]any{"name": "web", "namespace": "shop"}, "status": status,
			"spec": map[string]any{"template": map[string]any{"spec": map[string]any{"containers": []any{container}}}}}}
		oneOf := func(t *rapid.T, values ...string) string { return rapid.SampledFrom(values).Draw(t, "value") }
		var before *cached
		t.Repeat(map[string]func(*rapid.T){
			"status": func(t *rapid.T) { status["phase"] = oneOf(t, "a", "b") },
			"stub":   func(t *rapid.T) { status["ratio"] = rapid.SampledFrom([]float64{0, 1, math.NaN()}).Draw(t, "ratio") },
			"spec": func(t *rapid.T) {
				container["env"] = []any{map[string]any{"name": oneOf(t, "DB_HOST", "PASSWORD"), "value": oneOf(t, "db", "cache")}}
			},
			"annotation": func(t *rapid.T) { object.SetAnnotations(map[string]string{address.Annotation: oneOf(t, "db", "")}) },
			"owner": func(t *rapid.T) {
				object.Object["metadata"].(map[string]any)["ownerReferences"] = []any{map[string]any{"apiVersion": "apps/v1",
					"kind": oneOf(t, "Deployment", "Rollout"), "name": oneOf(t, "a", "b"), "controller": true}}
			},
			"uid": func(t *rapid.T) { object.SetUID(types.UID(oneOf(t, "a", "b"))) },
			"": func(t *rapid.T) {
				before, _ = f.compare(before, kube.Object{Unstructured: object.DeepCopy()})
				if got, want := before.body.Bytes(), f.trimmer.Change(object.DeepCopy()).Object; string(got) != string(want) {
					t.Fatalf("kept\n%s\nwant\n%s", got, want)
				}
			},
		})
	})
}
