package expr

import (
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func onObject(function string, object ref.Val, call func(map[string]any) ref.Val) ref.Val {
	if fields, isObject := object.Value().(map[string]any); isObject {
		return call(fields)
	}
	return types.NewErr("%s() needs an object, not a value of type %s", function, object.Type().TypeName())
}

func conditionsOf(object map[string]any) []any {
	status, _ := object["status"].(map[string]any)
	conditions, _ := status["conditions"].([]any)
	return conditions
}

func textOf(condition any, name string) string {
	fields, _ := condition.(map[string]any)
	text, _ := fields[name].(string)
	return text
}

func conditionOf(object map[string]any, conditionType string) string {
	for _, condition := range conditionsOf(object) {
		if textOf(condition, "type") == conditionType {
			return textOf(condition, "status")
		}
	}
	return ""
}

// isCurrent is true of a kind that reports no observedGeneration, as most built-in ones do not.
func isCurrent(object map[string]any) bool {
	observed, reported, _ := unstructured.NestedInt64(object, "status", "observedGeneration")
	generation, _, _ := unstructured.NestedInt64(object, "metadata", "generation")
	return !reported || observed >= generation
}
