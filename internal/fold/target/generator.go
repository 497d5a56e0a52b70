package target

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusfold/statusfold/internal/event"
)

// Generator tells the writer how to keep whole objects of one kind.
// Its functions are pure, and must not change their arguments.
type Generator struct {
	Resource event.Resource
	// Namespace confines the writer to one namespace. Nil means all of them.
	Namespace func(event.Settings) string
	// Status is written after the object itself. Leave it zero if the status is somebody else's.
	Status Status

	// Merge returns what to send so that live holds want, status aside, or nil
	// if it does already. live is nil if there is no such object. detail is the
	// output's. An error says that live is not ours to change.
	Merge func(live, want *unstructured.Unstructured, detail json.RawMessage) (*unstructured.Unstructured, error)
	// Owns reports whether a live object that no output wants is ours to delete.
	Owns func(live *unstructured.Unstructured) bool
	// Sources names the objects that a live one stems from. A hold on any of them keeps the writer off it.
	Sources func(live *unstructured.Unstructured) []event.Key

	// Set is nil if each object is written on its own.
	Set *Set
}

// Set makes the objects of one owner succeed or fail together. The writer
// dry-runs them all, undoes its creations if one is then refused, and records
// a Refusal in the owner's status.refused until a back-off ends.
type Set struct {
	// Owner names the owner of a wanted object, or of a live one that Owns accepts.
	Owner func(object *unstructured.Unstructured) event.Key
	// Hint returns text to append to a refusal, given the live objects that the set is about to drop. It may be nil.
	Hint func(refused *unstructured.Unstructured, dropped []*unstructured.Unstructured) string
}

// Refusal is the writer's word, in an owner's status.refused, that the API server refused one of its objects.
type Refusal struct {
	// Generation is the owner's.
	Generation int64  `json:"generation"`
	Name       string `json:"name"`
	Message    string `json:"message"`
}

// RefusedField is the field of an owner's status that holds a [Refusal].
const RefusedField = "refused"
