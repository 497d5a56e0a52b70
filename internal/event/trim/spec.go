package trim

import (
	"encoding/json"
	"hash/maphash"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusfold/statusfold/internal/event"
)

// Most changes leave an object's spec alone, and masking a Pod template takes most of the time of a workload's trim.

// SpecHash stands for all that an object's trimmed spec, and what is [Derived] from it, are made from.
// It is 0 for an object that must be trimmed whole each time.
type SpecHash uint64

// SpecHash must see the object before it is trimmed, as trimming changes it.
func (t *Trimmer) SpecHash(object map[string]any) SpecHash {
	if object["spec"] == nil || len(t.scrubs) > 0 {
		return 0
	}
	metadata := objectAt(object, "metadata")
	return SpecHash(hashOf([]any{object["spec"], object[Derived], metadata["ownerReferences"], metadata["annotations"]}))
}

// WithSpecOf is [Trimmer.Change] for an object that was trimmed before, and then had the same [SpecHash].
func (t *Trimmer) WithSpecOf(object *unstructured.Unstructured, before []byte) event.Change {
	rest := maps.Clone(object.Object)
	delete(rest, "spec")
	trimmed := map[string]any{}
	for _, field := range []string{"spec", Derived} {
		if text := event.Field(before, field); text != nil {
			trimmed[field] = json.RawMessage(text)
		}
	}
	return t.change(&unstructured.Unstructured{Object: rest}, trimmed)
}

var hashSeed = maphash.MakeSeed()

// hashOf takes decoded JSON.
func hashOf(value any) uint64 {
	switch value := value.(type) {
	case map[string]any:
		sum := uint64(1)
		for name, field := range value {
			sum += maphash.Comparable(hashSeed, [...]uint64{maphash.String(hashSeed, name), hashOf(field)})
		}
		return sum
	case []any:
		hash := uint64(2)
		for _, item := range value {
			hash = maphash.Comparable(hashSeed, [...]uint64{hash, hashOf(item)})
		}
		return hash
	}
	return maphash.Comparable(hashSeed, value)
}
