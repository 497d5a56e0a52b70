package trim

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/event/address"
)

// Narrow empties, in a typed object, fields that [Trimmer.Change] would drop. Most of a workload's Pod
// is dropped, and making a map of all of it first is a third of a watcher's work. If it returns
// anything, that is the object trimmed. [Trimmer.Finish] must be given it.
func (t *Trimmer) Narrow(object any) []byte {
	pod, isPod := object.(*corev1.Pod)
	if !isPod || t.digester == nil || t.keep.has("spec") || t.keep.has("status") {
		return nil
	}
	// Another controller's Pod is searched for addresses, as it has no template that is.
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || !address.IsCopy("Pod", owner.APIVersion, owner.Kind) {
		return nil
	}
	ownedPod["spec"].narrow(reflect.ValueOf(&pod.Spec))
	ownedPod["status"].narrow(reflect.ValueOf(&pod.Status))
	trimmed := t.fromStencil(pod)
	if trimmed == nil {
		return nil
	}
	// The watcher still reads the containers' states, for their logs.
	pod.Spec, pod.Status = corev1.PodSpec{}, corev1.PodStatus{InitContainerStatuses: pod.Status.InitContainerStatuses,
		ContainerStatuses: pod.Status.ContainerStatuses}
	return trimmed
}

// Finish is [Trimmer.Change] for an object that [Trimmer.Narrow] has seen, and that has become a map since.
func (t *Trimmer) Finish(object *unstructured.Unstructured, trimmed []byte) event.Change {
	if trimmed == nil {
		return t.Change(object)
	}
	change := changeOf(object)
	change.Object = trimmed
	return change
}

func (t tree) narrow(value reflect.Value) {
	switch {
	case t == nil:
	case value.Kind() == reflect.Pointer && !value.IsNil():
		t.narrow(value.Elem())
	case value.Kind() == reflect.Slice:
		for i := range value.Len() {
			t.narrow(value.Index(i))
		}
	case value.Kind() == reflect.Struct:
		for i, field := range event.JSONFields(value.Type()) {
			if below, kept := t[field.Name]; field.Name == "" {
				t.narrow(value.Field(i))
			} else if kept {
				below.narrow(value.Field(i))
			} else {
				value.Field(i).SetZero()
			}
		}
	}
}
