package plan_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusfold/statusfold/internal/fold/target"
	"github.com/statusfold/statusfold/internal/query/manifest"
	"github.com/statusfold/statusfold/internal/query/plan"
	"github.com/statusfold/statusfold/test/testenv/repo"
)

func TestCases(t *testing.T) {
	root := repo.Shared(t, "cases")
	folders, err := os.ReadDir(root)
	if err != nil {
		t.Fatal(err)
	}
	for _, folder := range folders {
		if !folder.IsDir() {
			continue
		}
		t.Run(folder.Name(), func(t *testing.T) {
			wants, _ := filepath.Glob(filepath.Join(root, folder.Name(), "*.want.yaml"))
			if len(wants) == 0 {
				t.Fatal("the folder has no cases")
			}
			for _, want := range wants {
				stem := strings.TrimSuffix(want, ".want.yaml")
				t.Run(filepath.Base(stem), func(t *testing.T) { runCase(t, stem+".yaml", want) })
			}
		})
	}
}

func runCase(t *testing.T, input, wanted string) {
	read := func(path string) []manifest.Object {
		objects, err := manifest.Read(nil, path)
		if err != nil {
			t.Fatal(err)
		}
		return objects
	}
	result, err := plan.Fold(read(input), plan.Options{})
	if err != nil {
		t.Fatal(err)
	}
	got, want := map[string]any{}, map[string]any{}
	for _, item := range result.Items {
		addEssence(t, got, item.Object)
	}
	for _, object := range read(wanted) {
		addEssence(t, want, object.Unstructured)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("outputs (-want +got):\n%s", diff)
	}
}

var afterCollision = regexp.MustCompile(`(?s)^(Illegal ruleset merge operation, err: "[^"]*").*`)

// addEssence adds an output, less the differences that the cases allow.
func addEssence(t *testing.T, outputs map[string]any, object *unstructured.Unstructured) {
	name := object.GetKind() + " " + object.GetNamespace() + "/" + object.GetName()
	if outputs[name] != nil {
		t.Errorf("%s has two outputs", name)
	}
	metadata := only(object.Object["metadata"], "labels", "annotations", "ownerReferences")
	object.Object["metadata"] = metadata
	owners, _ := metadata["ownerReferences"].([]any)
	for _, owner := range owners {
		delete(owner.(map[string]any), "blockOwnerDeletion")
	}

	status, _ := object.Object["status"].(map[string]any)
	conditions, _ := status["conditions"].([]any)
	for i, condition := range conditions {
		delete(condition.(map[string]any), "lastTransitionTime")
		if object.GetKind() == "IngressSet" {
			conditions[i] = only(condition, "type", "status", "reason")
		}
		conditions[i] = withoutEmpty(conditions[i])
	}
	target.SortList(conditions)
	if message, ok := status["syncErrorMessage"].(string); ok {
		status["syncErrorMessage"] = afterCollision.ReplaceAllString(message, "$1")
	}
	if object.GetKind() == "IngressSet" {
		object.Object["status"] = only(status, "conditions")
	}
	outputs[name] = withoutEmpty(object.Object)
}

func only(object any, fields ...string) map[string]any {
	all, _ := object.(map[string]any)
	kept := map[string]any{}
	for _, field := range fields {
		kept[field] = all[field]
	}
	return kept
}

func withoutEmpty(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for field := range value {
			if value[field] = withoutEmpty(value[field]); value[field] == nil {
				delete(value, field)
			}
		}
	case []any:
		for i := range value {
			value[i] = withoutEmpty(value[i])
		}
	}
	if target.Equivalent(value, nil) {
		return nil
	}
	return value
}
