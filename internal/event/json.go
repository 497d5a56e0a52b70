package event

import (
	"maps"
	"reflect"
	"slices"
	"unsafe"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/tidwall/gjson"
)

var (
	asEncodingJSON  = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))
	withUniqueNames = jsonv2.JoinOptions(asEncodingJSON, jsontext.AllowDuplicateNames(false))
)

// Unmarshal takes what encoding/json takes, in one pass and a third of the time. It stops at the first error.
// Into an any or a map of them it refuses a repeated name, as allowing that would double the time.
func Unmarshal(document []byte, into any) error {
	switch into.(type) {
	case *any, *map[string]any:
		return jsonv2.Unmarshal(document, into, withUniqueNames)
	}
	return jsonv2.Unmarshal(document, into, asEncodingJSON)
}

// Equal is reflect.DeepEqual, and far quicker on decoded JSON.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case nil, string, bool, float64, int64:
		return a == b
	case map[string]any:
		b, isObject := b.(map[string]any)
		return isObject && (a == nil) == (b == nil) && maps.EqualFunc(a, b, Equal)
	case []any:
		b, isList := b.([]any)
		return isList && (a == nil) == (b == nil) && slices.EqualFunc(a, b, Equal)
	}
	return reflect.DeepEqual(a, b)
}

// Marshal gives what encoding/json gives, and is quicker where a value holds JSON already.
func Marshal(value any) ([]byte, error) {
	document, err := jsonv2.Marshal(value, asEncodingJSON)
	if err != nil {
		return nil, err
	}
	return document, nil
}

// FieldAt returns where the value at a dotted path lies in an object that is known to be valid JSON.
// An absent one is empty, at the end.
func FieldAt(object []byte, path string) (start, end int) {
	found := gjson.Get(unsafe.String(unsafe.SliceData(object), len(object)), path) //nolint:gosec // nothing of it is kept
	if !found.Exists() {
		return len(object), len(object)
	}
	return found.Index, found.Index + len(found.Raw)
}

// Field returns the JSON at a dotted path of such an object, or nil. It is a part of the object.
func Field(object []byte, path string) []byte {
	start, end := FieldAt(object, path)
	if start == end {
		return nil
	}
	return object[start:end:end]
}
