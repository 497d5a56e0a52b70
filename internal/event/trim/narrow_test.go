package trim_test

import (
	"fmt"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/randfill"

	"github.com/statusfold/statusfold/internal/event/trim"
)

func TestNarrowingChangesNothingThatIsKept(t *testing.T) {
	narrowed, shared := 0, 0
	for seed := range int64(240) {
		owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", Controller: new(seed%5 != 0)}
		template := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}}
		template.OwnerReferences = []metav1.OwnerReference{owner}
		filler := randfill.NewWithSeed(seed).NilChance(0.5).NumElements(1, 2).Funcs(func(*metav1.FieldsV1, randfill.Continue) {})
		filler.Fill(&template.Spec)
		filler.Fill(&template.Status)
		if seed%3 == 0 { // each Pod has its own digest of this
			template.Spec.Containers = []corev1.Container{{Image: "https://user:hunter2hunter2@registry.example/web"}}
		}
		if seed%7 == 0 {
			template.Spec.NodeSelector = map[string]string{"https://user:hunter2hunter2@pool.example": "a"}
		}
		trimmer := trim.New([][]string{nil, {"metadata.labels"}, {"spec.tolerations"}, {"status"}, {"metadata.annotations"}, {"metadata"}}[seed/2%6]).Judging([]byte("key"))
		kept := func(pod *corev1.Pod, trimmed []byte) string {
			fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(pod)
			if err != nil {
				t.Fatal(err)
			}
			if trimmed != nil {
				shared++
			}
			return string(trimmer.Finish(&unstructured.Unstructured{Object: fields}, trimmed).Object)
		}
		for i, node := range []string{"a", "b", "", "https://user:hunter2hunter2@node", "c", "a", "a", "blank-node"} {
			pod := template.DeepCopy()
			pod.Name, pod.Spec.NodeName = fmt.Sprint("web-", i), node
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: fmt.Sprint("kube-api-access-", i)})
			pod.UID, pod.Annotations = types.UID(fmt.Sprint("uid-", i)), map[string]string{"address": fmt.Sprint(i / 2)}
			pod.CreationTimestamp = metav1.Unix(int64(i), 0)
			for c := range pod.Status.Conditions {
				pod.Status.Conditions[c].LastTransitionTime = metav1.Unix(1e9+int64(i*c), 0)
			}
			if i >= 5 { // these look like the blanks of the others
				pod.Name, pod.Labels = []string{"blank-uid", "web-5", `a"b`}[i-5], map[string]string{"app": []string{"a", "blank-name", "a"}[i-5]}
			}
			if node == "c" {
				pod.Spec.ServiceAccountName += "-other"
			}
			narrow := pod.DeepCopy()
			trimmed := trimmer.Narrow(narrow)
			if !reflect.DeepEqual(narrow, pod) {
				narrowed++
			}
			if want, got := kept(pod, nil), kept(narrow, trimmed); got != want || want == "" {
				t.Fatalf("seed %d: narrowed, it gives\n%s\nand whole\n%s", seed, got, want)
			}
		}
	}
	if narrowed < 200 || shared < 200 {
		t.Errorf("only %d Pods were narrowed, and %d were filled in", narrowed, shared)
	}
}
