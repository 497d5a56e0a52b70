package watch

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/event/edit"
)

// manager is an entry of managedFields.
type manager struct {
	name, time string
	// subresource is "status" or "scale" if it wrote through one.
	subresource string
	applied     bool
	stamp       uint64
	// fields is a field set, or its JSON.
	fields any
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
		m := manager{name: text("manager"), time: text("time"), subresource: text("subresource")}
		m.stamp = maphash.Comparable(stampSeed, [...]string{m.name, m.time, text("operation"), m.subresource})
		m.fields, m.applied = entry["fieldsV1"], text("operation") == "Apply"
		managers[i] = m
	}
	return managers
}

func (m manager) fieldSet() map[string]any {
	fields, _ := m.fields.(map[string]any)
	if text, isText := m.fields.(string); isText {
		_ = event.Unmarshal([]byte(text), &fields) // one that cannot be read owns nothing
	}
	return fields
}

func stampsOf(managers []manager) stamps {
	all := make(stamps, len(managers))
	for i, m := range managers {
		all[i] = m.stamp
	}
	return all
}

// actorOf names the one manager that just wrote and owns a kept field that was added or changed.
// Nobody owns a removed field, so for that it may return "". before and after are trimmed, and whole is not.
func actorOf(managers []manager, known stamps, whole map[string]any, before, after []byte) string {
	if after == nil {
		return "" // a stub
	}
	if before == nil && len(managers) == 1 {
		return managers[0].name // whoever alone has touched a new object made it, whichever of its fields are kept
	}
	was, is := gjson.ParseBytes(before).Map(), gjson.ParseBytes(after).Map()
	change := sides{was: fieldsUnlike(was, is), is: fieldsUnlike(is, was), whole: whole}
	active := slices.DeleteFunc(slices.Clone(managers), func(m manager) bool { return slices.Contains(known, m.stamp) })
	certain := len(active) > 0
	if actor := change.scaler(managers); actor != "" && (actor != edit.Scale || !certain) {
		return actor
	}
	if !certain && len(managers) > 0 {
		// Times have whole seconds, so a second write within one leaves its entry as it was.
		newest := slices.MaxFunc(managers, func(a, b manager) int { return strings.Compare(a.time, b.time) })
		active = slices.DeleteFunc(slices.Clone(managers), func(m manager) bool { return m.time != newest.time })
	}
	actor := ""
	for _, m := range active {
		if fields := m.fieldSet(); len(fields) > 0 && change.ownedBy(fields, certain) {
			if actor != "" && actor != m.name {
				return ""
			}
			actor = m.name
		}
	}
	// An apply that only takes fields away still renews its entry.
	// A controller's entry may be renewed by its heartbeat.
	if actor == "" && certain && len(active) == 1 && isApplier(active[0]) {
		return active[0].name
	}
	return actor
}

func isApplier(m manager) bool {
	return m.subresource == "" && (strings.HasPrefix(m.name, "kubectl") || m.name == "helm" || m.applied)
}

// scaler names whoever changed spec.replicas through /scale, which leaves an entry with no time. It leaves
// none for zero, nor where nobody owned the field before.
func (s sides) scaler(managers []manager) string {
	replicas := s.member("f:spec").member("f:replicas")
	if replicas.was == nil || replicas.is == nil || event.Equal(replicas.was, replicas.is) {
		return ""
	}
	for _, m := range managers {
		switch _, owns, _ := unstructured.NestedFieldNoCopy(m.fieldSet(), "f:spec", "f:replicas"); {
		case !owns:
		case m.subresource != "scale":
			return ""
		case edit.IsControlPlane(m.name):
			return edit.HorizontalPodAutoscaler
		default:
			return m.name
		}
	}
	if len(managers) == 0 {
		return ""
	}
	return edit.Scale
}

// sides are one field before and after a change, trimmed, and after it in whole.
type sides struct{ was, is, whole any }

// fieldsUnlike decodes the top fields of an object that another lacks or has otherwise: mostly just its status.
func fieldsUnlike(object, other map[string]gjson.Result) map[string]any {
	fields := map[string]any{}
	for name, field := range object {
		var value any
		if field.Raw != other[name].Raw && event.Unmarshal([]byte(field.Raw), &value) == nil {
			fields[name] = value
		}
	}
	return fields
}

// ownedBy walks a manager's field set beside the values.
func (s sides) ownedBy(fields map[string]any, certain bool) bool {
	if s.is == nil || event.Equal(s.was, s.is) {
		return false
	}
	if _, isDigest := s.is.(string); len(fields) == 0 || isDigest {
		// A set that lost all its members looks like a value owned whole, so only a manager known to have
		// written answers for a shrinking.
		_, isList := s.is.([]any)
		return certain && isList || gained(s.was, s.is)
	}
	for step, below := range fields {
		if below, _ := below.(map[string]any); s.member(step).ownedBy(below, certain) {
			return true
		}
	}
	return false
}

// member follows one step of a field set: f:NAME into an object, k:KEYS or v:VALUE into a list.
func (s sides) member(step string) sides {
	form, text, _ := strings.Cut(step, ":")
	if form == "f" {
		field := func(object any) any { fields, _ := object.(map[string]any); return fields[text] }
		return sides{was: field(s.was), is: field(s.is), whole: field(s.whole)}
	}
	var keys any
	if form != "k" && form != "v" || event.Unmarshal([]byte(text), &keys) != nil {
		return sides{}
	}
	find := func(list any) (int, any) {
		items, _ := list.([]any)
		i := slices.IndexFunc(items, func(item any) bool { return !gained(item, keys) })
		return i, itemAt(list, i)
	}
	i, whole := find(s.whole)
	if _, is := find(s.is); is != nil {
		_, was := find(s.was)
		return sides{was: was, is: is, whole: whole}
	}
	// The trim has dropped the item's keys, but not its place.
	return sides{was: itemAt(s.was, i), is: itemAt(s.is, i), whole: whole}
}

func itemAt(list any, i int) any {
	if items, _ := list.([]any); 0 <= i && i < len(items) {
		return items[i]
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
			return !slices.ContainsFunc(old, func(other any) bool { return event.Equal(item, other) })
		})
	}
	if number, isWhole := was.(int64); isWhole {
		was = float64(number) // as encoding/json has it
	}
	return was != is
}

// ActorOf names the one manager of an object that owns a field in which two of its trimmed forms differ, or is "".
func ActorOf(object *unstructured.Unstructured, before, after []byte) string {
	return actorOf(managersOf(object), nil, object.Object, before, after)
}
