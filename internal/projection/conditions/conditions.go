// Package conditions records the conditions of the kinds named in --conditions,
// so that they get history and transitions. Nothing is written back.
package conditions

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
)

// Name is the projection's name.
const Name = "conditions"

// Paths are the fields that the watcher must keep of an observed kind.
var Paths = []string{
	"status.conditions.lastTransitionTime",
	"status.conditions.message",
	"status.conditions.reason",
	"status.conditions.status",
	"status.conditions.type",
}

// New declares the projection.
func New() *fold.Projection {
	p := &fold.Projection{Name: Name, Version: 1, Runs: func(event.Settings) bool { return true }}
	p.ObservedPaths = Paths
	fold.Observe(fold.Chosen(p, func(v *fold.View, kind event.GroupKind) bool { return v.Kind(kind).Observed }), observe)
	return p
}

func observe(v *fold.View, object *fold.Row[json.RawMessage]) *fold.Result {
	if object.Unread {
		return nil
	}
	conditions := conditionsOf(object.Value)
	// A snapshot says only at its end that the kind is no longer observed. Until
	// then, conditions that are missing may have been trimmed rather than removed.
	if len(conditions) == 0 && !v.Kind(object.GroupKind).Known() {
		conditions = v.Previous()
	}
	return &fold.Result{Conditions: conditions}
}

// conditionsOf takes what it can: any CRD may be observed, whatever its schema.
func conditionsOf(document json.RawMessage) []fold.Condition {
	var object map[string]any
	if kjson.Unmarshal(document, &object) != nil {
		return nil
	}
	list, _, _ := unstructured.NestedFieldNoCopy(object, "status", "conditions")
	items, _ := list.([]any)
	var conditions []fold.Condition
	seen := map[string]bool{"": true}
	for _, item := range items {
		fields, _ := item.(map[string]any)
		c := fold.Condition{Type: text(fields["type"]), Status: cmp.Or(text(fields["status"]), fold.Unknown),
			Reason: text(fields["reason"]), Message: text(fields["message"])}
		if since := text(fields["lastTransitionTime"]); isTime(since) {
			c.LastTransitionTime = since
		}
		if !seen[c.Type] {
			seen[c.Type], conditions = true, append(conditions, c)
		}
	}
	return conditions
}

func isTime(value string) bool {
	_, err := time.Parse(time.RFC3339, value)
	return err == nil
}

// text spells a scalar. A boolean is what YAML makes of an unquoted True or False.
func text(value any) string {
	switch value := value.(type) {
	case bool:
		if value {
			return fold.True
		}
		return fold.False
	case string, int64, float64:
		return fmt.Sprint(value)
	}
	return ""
}
