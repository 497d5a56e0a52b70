package watch

import (
	"encoding/json"
	"hash/maphash"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// manager is an entry of managedFields.
type manager struct {
	name, time string
	stamp      uint64
	fields     map[string]any
}

// stamps remember which entries an object had, and their times, in little space.
type stamps []uint64

var stampSeed = maphash.MakeSeed()

func managersOf(object *unstructured.Unstructured) []manager {
	list, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", "managedFields")
	entries, _ := list.([]any)
	managers := make([]manager, len(entries))
	for i, entry := range entries {
		entry, _ := entry.(map[string]any)
		text := func(field string) string { value, _ := entry[field].(string); return value }
		m := manager{name: text("manager"), time: text("time")}
		m.stamp = maphash.Comparable(stampSeed, [...]string{m.name, m.time, text("operation"), text("subresource")})
		m.fields, _ = entry["fieldsV1"].(map[string]any)
		managers[i] = m
	}
	return managers
}

func stampsOf(managers []manager) stamps {
	all := make(stamps, len(managers))
	for i, m := range managers {
		all[i] = m.stamp
	}
	return all
}

// actorOf names the one manager that just wrote and owns a kept field that was
// added or changed. Nobody owns a removed field, so for that it returns "".
func actorOf(managers []manager, before, after *cached) string {
	var was, is any
	var known stamps
	if before != nil && before.change.UID == after.change.UID {
		known = before.stamps
		if json.Unmarshal(before.change.Object, &was) != nil {
			return "" // a stub
		}
	}
	if json.Unmarshal(after.change.Object, &is) != nil {
		return ""
	}
	active := slices.DeleteFunc(slices.Clone(managers), func(m manager) bool { return slices.Contains(known, m.stamp) })
	certain := len(active) > 0
	if !certain && len(managers) > 0 {
		// Times have whole seconds, so a second write within one leaves its entry as it was.
		newest := slices.MaxFunc(managers, func(a, b manager) int { return strings.Compare(a.time, b.time) })
		active = slices.DeleteFunc(slices.Clone(managers), func(m manager) bool { return m.time != newest.time })
	}
	actor := ""
	for _, m := range active {
		// Whoever alone has touched a new object made it, whichever of its fields are kept.
		if was == nil && len(managers) == 1 || len(m.fields) > 0 && ownsChange(m.fields, was, is, certain) {
			if actor != "" && actor != m.name {
				return ""
			}
			actor = m.name
		}
	}
	return actor
}

// ownsChange walks a manager's field set beside the old and new value.
func ownsChange(fields map[string]any, was, is any, certain bool) bool {
	if is == nil || reflect.DeepEqual(was, is) {
		return false
	}
	if len(fields) == 0 {
		// A set that lost all its members looks like a value owned whole, so only a manager known to have written answers for a shrinking.
		_, isList := is.([]any)
		return certain && isList || gained(was, is)
	}
	for name, below := range fields {
		below, _ := below.(map[string]any)
		if ownsChange(below, member(was, name), member(is, name), certain) {
			return true
		}
	}
	return false
}

// member follows one step of a field set: f:NAME into an object, k:KEYS or v:VALUE into a list.
func member(value any, step string) any {
	form, text, _ := strings.Cut(step, ":")
	if object, ok := value.(map[string]any); ok && form == "f" {
		return object[text]
	}
	items, _ := value.([]any)
	var wanted any
	if len(items) == 0 || form != "k" && form != "v" || json.Unmarshal([]byte(text), &wanted) != nil {
		return nil
	}
	for _, item := range items {
		if !gained(item, wanted) {
			return item
		}
	}
	return nil
}

// gained reports whether is has anything that was lacks.
func gained(was, is any) bool {
	switch is := is.(type) {
	case map[string]any:
		old, isObject := was.(map[string]any)
		for field, value := range is {
			if gained(old[field], value) {
				return true
			}
		}
		return !isObject
	case []any:
		old, _ := was.([]any)
		return slices.ContainsFunc(is, func(item any) bool {
			return !slices.ContainsFunc(old, func(other any) bool { return reflect.DeepEqual(item, other) })
		})
	}
	return was != is
}
