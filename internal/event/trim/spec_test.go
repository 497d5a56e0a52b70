package trim_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/randfill"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/event/address"
	"github.com/statusfold/statusfold/internal/event/trim"
	"github.com/statusfold/statusfold/internal/fold/foldtest"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

func TestAKnownSpecChangesNothingThatIsKept(t *testing.T) {
	kinds := []struct {
		apiVersion, kind, owner string
		empty                   func() any
	}{
		{"apps/v1", "Deployment", "Operator", func() any { return &appsv1.Deployment{} }},
		{"apps/v1", "ReplicaSet", "Deployment", func() any { return &appsv1.ReplicaSet{} }},
		{"batch/v1", "Job", "CronJob", func() any { return &batchv1.Job{} }},
		{"v1", "Pod", "ReplicaSet", func() any { return &corev1.Pod{} }},
		{"v1", "Node", "Operator", func() any { return &corev1.Node{} }},
	}
	for seed := range int64(200) {
		kind := kinds[seed%5]
		filler := randfill.NewWithSeed(seed).NilChance(0.4).NumElements(1, 2).Funcs(func(*metav1.FieldsV1, randfill.Continue) {})
		random := func() *unstructured.Unstructured {
			typed := kind.empty()
			filler.Fill(typed)
			object := &unstructured.Unstructured{Object: ensure.Value(event.ToMap(typed))(t)}
			object.SetAPIVersion(kind.apiVersion)
			object.SetKind(kind.kind)
			object.SetNamespace("shop")
			object.SetName("web")
			object.SetAnnotations(map[string]string{address.Annotation: []string{"db", ""}[seed%2]})
			object.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind.owner, Name: "owner", Controller: new(true)}}[:seed%3%2])
			return object
		}
		before, after := random(), random()
		before.Object["spec"].(map[string]any)["url"] = "https://user:hunter2hunter2@db.example"
		after.Object["spec"] = before.DeepCopy().Object["spec"]
		if seed%7 == 0 {
			delete(after.Object, "status")
		}
		trimmer := trim.New([][]string{nil, {"spec.url", "status.conditions"}, {"spec", "metadata"}}[seed/5%3])
		if seed%11 != 0 {
			trimmer = trimmer.Judging([]byte("key"))
		}
		if hash := trimmer.SpecHash(before.Object); hash == 0 || hash != trimmer.SpecHash(after.Object) {
			t.Fatalf("seed %d: the same spec has another hash, or none", seed)
		}
		want := trimmer.Change(after.DeepCopy()).Object
		if got := trimmer.WithSpecOf(after, trimmer.Change(before).Object).Object; string(got) != string(want) || want == nil {
			t.Fatalf("seed %d: with a known spec, it gives\n%s\nand whole\n%s", seed, got, want)
		}
	}
}

func TestSpecHashesDifferWhereTheTrimMay(t *testing.T) {
	seen := map[trim.SpecHash]string{}
	for _, fields := range []string{
		`spec: {}`, `spec: []`, `spec: ""`, `spec: {a: null}`, `spec: {a: 0}`, `spec: {a: false}`, `spec: {a: ""}`,
		`spec: {a: 1}`, `spec: {a: true}`, `spec: {a: "1"}`, `spec: {a: 1.5}`, `spec: {a: {}}`, `spec: {a: []}`,
		`spec: {a: 1, b: 2}`, `spec: {a: 2, b: 1}`, `spec: {a: b}`, `spec: {b: a}`, `spec: [a, b]`, `spec: [b, a]`,
		`spec: [[a], b]`, `spec: [[a, b]]`, `spec: {}, statusfold: a`,
		`spec: {}, metadata: {annotations: {a: b}}`, `spec: {}, metadata: {ownerReferences: [{name: a}]}`,
	} {
		hash := trim.New(nil).SpecHash(foldtest.Parse(t, "{apiVersion: v1, kind: Thing, "+fields+"}").Object)
		if other, taken := seen[hash]; taken {
			t.Errorf("%s has the hash of %s", fields, other)
		}
		seen[hash] = fields
	}
}
