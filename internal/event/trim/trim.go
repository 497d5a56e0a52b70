// Package trim cuts an object down to the fields that folds read. The result
// decides whether a change is an event at all.
package trim

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/event/mask"
)

// identity is kept of every object.
var identity = []string{"apiVersion", "kind", "metadata.name", "metadata.namespace", "metadata.uid",
	"metadata.generation"}

// Scrub removes or replaces, in place, what must never be stored of a kind.
type Scrub func(object map[string]any)

// Trimmer keeps a set of dotted paths. A path passes through lists, and keeps all that is below its end.
type Trimmer struct {
	paths  []string
	keep   tree
	scrubs []Scrub
	// digester is set for a judged kind.
	digester *digester
	// keepValues are the namespaces of --keep-values.
	keepValues []string
	// stencils is set for a judged kind.
	stencils *stencils
}

// tree has a nil subtree where a path ends.
type tree map[string]tree

// New returns a Trimmer for the union of paths. The scrubs run first.
func New(paths []string, scrubs ...Scrub) *Trimmer {
	t := &Trimmer{keep: tree{}, scrubs: scrubs}
	// In sorted order a path comes before those below it.
	for _, path := range slices.Sorted(slices.Values(slices.Concat(identity, paths))) {
		if t.keep.add(strings.Split(path, ".")) {
			t.paths = append(t.paths, path)
		}
	}
	return t
}

func treeOf(paths ...string) tree {
	t := tree{}
	for _, path := range slices.Sorted(slices.Values(paths)) {
		t.add(strings.Split(path, "."))
	}
	return t
}

func (t tree) has(field string) bool {
	_, present := t[field]
	return present
}

func (t tree) add(fields []string) bool {
	below, present := t[fields[0]]
	switch {
	case present && below == nil:
		return false
	case len(fields) == 1:
		t[fields[0]] = nil
		return true
	case !present:
		below = tree{}
		t[fields[0]] = below
	}
	return below.add(fields[1:])
}

// Paths lists what is kept as it is, sorted, without those that another covers.
func (t *Trimmer) Paths() []string { return t.paths }

// Change returns the object as an upsert, or as a stub if it cannot be stored. It scrubs the object in place.
func (t *Trimmer) Change(object *unstructured.Unstructured) event.Change {
	return t.change(object, nil)
}

// change adds top fields that are trimmed already.
func (t *Trimmer) change(object *unstructured.Unstructured, trimmed map[string]any) event.Change {
	change := changeOf(object)
	if t.digester != nil && IsEvent(change.GroupKind) {
		return t.digester.warning(object.Object)
	}
	scrubNoise(object.Object)
	for _, scrub := range t.scrubs {
		scrub(object.Object)
	}
	kept := t.kept(change.Key, object.Object)
	maps.Copy(kept, trimmed)
	var err error
	if change.Object, err = event.Marshal(kept); err != nil {
		change.Error = err.Error()
	}
	change.Sanitize()
	return change
}

// changeOf returns all of a change but its body.
func changeOf(object *unstructured.Unstructured) event.Change {
	kind, version := event.KindOf(object.GetAPIVersion(), object.GetKind())
	return event.Change{
		Key:             kind.Key(object.GetNamespace(), object.GetName()),
		Version:         version,
		UID:             string(object.GetUID()),
		Generation:      object.GetGeneration(),
		ResourceVersion: object.GetResourceVersion(),
	}
}

func (t *Trimmer) kept(key event.Key, object map[string]any) map[string]any {
	paths := t.pathsFor(key.GroupKind)
	picked := paths.pick(object).(map[string]any)
	if t.digester == nil {
		maskPicked(key.GroupKind, object, picked, func(string) string { return mask.Hidden })
		return picked
	}
	d := t.digester.of(key, slices.Contains(t.keepValues, key.Namespace) && isSmall(objectAt(object, "data")))
	judged := d.judged(key, object) // first, as masking what was picked changes the object
	maskPicked(key.GroupKind, object, picked, d.hideText)
	return paths.overlay(judged, picked).(map[string]any)
}

// isSmall is false of a ConfigMap whose values, with their outlines, might not fit in a message.
func isSmall(data map[string]any) bool {
	size := 0
	for _, value := range data {
		text, _ := value.(string)
		size += len(text)
	}
	return size <= event.MaxObjectBytes/8
}

// Pick returns the kept fields of an object, with no scrub. The result shares values with the object.
func (t *Trimmer) Pick(object map[string]any) map[string]any {
	return t.keep.pick(object).(map[string]any)
}

// pick leaves a value of an unexpected type as it is, for the fold's decoder to refuse.
func (t tree) pick(value any) any {
	if t == nil {
		return value
	}
	switch value := value.(type) {
	case map[string]any:
		kept := make(map[string]any, len(t))
		for field, below := range t {
			picked := below.pick(value[field])
			// A status that appears with nothing that we read is no change.
			fields, isMap := picked.(map[string]any)
			if picked == nil || field == "status" && isMap && len(fields) == 0 {
				continue
			}
			kept[field] = picked
		}
		return kept
	case []any:
		kept := make([]any, len(value))
		for i, item := range value {
			kept[i] = t.pick(item)
		}
		return kept
	}
	return value
}

// scrubNoise drops what changes with every write, and kubectl's copy of the
// whole object, which would bring back what a kind's scrub removes.
func scrubNoise(object map[string]any) {
	unstructured.RemoveNestedField(object, "metadata", "resourceVersion")
	unstructured.RemoveNestedField(object, "metadata", "managedFields")
	unstructured.RemoveNestedField(object, "metadata", "annotations",
		"kubectl.kubernetes.io/last-applied-configuration")
	if metadata, ok := object["metadata"].(map[string]any); ok {
		if annotations, ok := metadata["annotations"].(map[string]any); ok && len(annotations) == 0 {
			delete(metadata, "annotations")
		}
	}
	status, _ := object["status"].(map[string]any)
	conditions, _ := status["conditions"].([]any)
	for _, condition := range conditions {
		if condition, ok := condition.(map[string]any); ok {
			delete(condition, "lastHeartbeatTime")
			delete(condition, "lastUpdateTime")
			delete(condition, "lastProbeTime")
		}
	}
}
