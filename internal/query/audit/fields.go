package audit

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/statusfold/statusfold/internal/fold/target"
)

// FieldChange is one difference between two documents. From and To are decoded JSON, and nil where the field is absent.
type FieldChange struct {
	// Path is such as status.conditions[Ready].status. A list's item goes by what identifies it, if anything does.
	Path string `json:"path"`
	From any    `json:"from"`
	To   any    `json:"to"`
}

// identities are the fields that can tell a list's items apart, best first.
var identities = []string{"type", "clustername", "clusterName", "name", "order", "sourceCIDRs", "placementBinding", "host", "path", "key"}

// diffFields compares decoded JSON. It leaves out lastTransitionTime, and the order of items that have an identity.
func diffFields(path string, before, after any) []FieldChange {
	if reflect.DeepEqual(before, after) {
		return nil
	}
	beforeFields, wasObject := before.(map[string]any)
	afterFields, isObject := after.(map[string]any)
	beforeItems, wasList := before.([]any)
	afterItems, isList := after.([]any)
	switch {
	case (wasObject || before == nil) && (isObject || after == nil):
		// An object such as "healthCheck: {}" means something by being there.
		if len(beforeFields)+len(afterFields) > 0 {
			return diffObjects(path, beforeFields, afterFields)
		}
	case (wasList || before == nil) && (isList || after == nil):
		return diffLists(path, beforeItems, afterItems)
	}
	return []FieldChange{{Path: path, From: before, To: after}}
}

var plainField = regexp.MustCompile(`^[\w-]+$`)

func diffObjects(path string, before, after map[string]any) []FieldChange {
	var changes []FieldChange
	for _, field := range distinct(slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))) {
		below := path + "[" + field + "]"
		if plainField.MatchString(field) {
			below = strings.TrimPrefix(path+"."+field, ".")
		}
		if field != "lastTransitionTime" {
			changes = append(changes, diffFields(below, before[field], after[field])...)
		}
	}
	return changes
}

func diffLists(path string, before, after []any) []FieldChange {
	var changes []FieldChange
	for _, field := range identities {
		was, wasKeyed := byIdentity(before, field)
		is, isKeyed := byIdentity(after, field)
		if !wasKeyed || !isKeyed {
			continue
		}
		for _, id := range distinct(slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))) {
			changes = append(changes, diffItems(path+"["+id+"]", was[id], is[id])...)
		}
		return changes
	}
	if len(before) == len(after) {
		for i := range before {
			changes = append(changes, diffItems(path+"["+strconv.Itoa(i)+"]", before[i], after[i])...)
		}
		return changes
	}
	surplus := map[string]int{}
	for _, item := range before {
		surplus[compact(item)]++
	}
	var added []FieldChange
	for _, item := range after {
		if text := compact(item); surplus[text] > 0 {
			surplus[text]--
		} else {
			added = append(added, FieldChange{Path: path + "[]", To: item})
		}
	}
	for _, item := range before {
		if text := compact(item); surplus[text] > 0 {
			surplus[text]--
			changes = append(changes, FieldChange{Path: path + "[]", From: item})
		}
	}
	return append(changes, added...)
}

// diffItems takes an item that comes or goes as one change, unless it is a network, whose rules are the news.
func diffItems(path string, before, after any) []FieldChange {
	if before != nil && after != nil {
		return diffFields(path, before, after)
	}
	was, _ := before.(map[string]any)
	is, _ := after.(map[string]any)
	if rules := diffFields(path+".rules", was["rules"], is["rules"]); len(rules) > 0 {
		return rules
	}
	return []FieldChange{{Path: path, From: before, To: after}}
}

// byIdentity reports whether the field tells all of the items apart.
func byIdentity(items []any, field string) (map[string]any, bool) {
	keyed := make(map[string]any, len(items))
	for _, item := range target.Objects(items) {
		if value := item[field]; value != nil {
			keyed[strings.Trim(fmt.Sprint(value), "[]")] = item
		}
	}
	return keyed, len(keyed) == len(items)
}

func compact(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it was decoded from JSON
	return strings.TrimSuffix(text.String(), "\n")
}
