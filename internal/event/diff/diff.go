// Package diff names the fields in which two JSON documents differ.
package diff

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/event/trim"
)

// Change is one difference between two documents. From and To are decoded JSON, and nil where the field is absent.
type Change struct {
	// Path is such as status.conditions[Ready].status. A list's item goes by what identifies it, if anything does.
	Path string `json:"path"`
	From any    `json:"from"`
	To   any    `json:"to"`
	// Note says what is known of a change between hidden values, such as "2 of 40 lines changed".
	Note string `json:"note,omitempty"`
}

// identities are the fields that can tell a list's items apart, best first.
var identities = []string{"type", "clustername", "clusterName", "name", "order", "sourceCIDRs", "placementBinding",
	"host", "path", "key"}

// Fields compares decoded JSON. It leaves out lastTransitionTime, the order
// of items that have an identity, and digests that were made with different keys.
func Fields(path string, before, after any) []Change {
	if event.Equal(before, after) {
		return nil
	}
	if was, isText := before.(string); isText {
		if is, _ := after.(string); trim.Rekeyed(was, is) {
			return nil
		}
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
	return []Change{{Path: path, From: before, To: after}}
}

var plainField = regexp.MustCompile(`^[\w-]+$`)

func join(path, field string) string {
	if plainField.MatchString(field) {
		return strings.TrimPrefix(path+"."+field, ".")
	}
	return path + "[" + field + "]"
}

func diffObjects(path string, before, after map[string]any) []Change {
	var changes []Change
	for _, field := range unequalKeys(before, after) {
		below := join(path, field)
		if field != "lastTransitionTime" && below != trim.Derived {
			changes = append(changes, Fields(below, before[field], after[field])...)
		}
	}
	if path == "" {
		return withinFiles(changes, trim.OutlinesOf(before), trim.OutlinesOf(after))
	}
	return changes
}

func diffLists(path string, before, after []any) []Change {
	var changes []Change
	for _, field := range identities {
		was, wasKeyed := byIdentity(before, field)
		is, isKeyed := byIdentity(after, field)
		if !wasKeyed || !isKeyed {
			continue
		}
		for _, id := range unequalKeys(was, is) {
			changes = append(changes, Items(path+"["+id+"]", was[id], is[id])...)
		}
		return changes
	}
	if len(before) == len(after) {
		for i := range before {
			changes = append(changes, Items(path+"["+strconv.Itoa(i)+"]", before[i], after[i])...)
		}
		return changes
	}
	surplus := map[string]int{}
	for _, item := range before {
		surplus[Compact(item)]++
	}
	var added []Change
	for _, item := range after {
		if text := Compact(item); surplus[text] > 0 {
			surplus[text]--
		} else {
			added = append(added, Change{Path: path + "[]", To: item})
		}
	}
	for _, item := range before {
		if text := Compact(item); surplus[text] > 0 {
			surplus[text]--
			changes = append(changes, Change{Path: path + "[]", From: item})
		}
	}
	return append(changes, added...)
}

// Items takes an item that comes or goes as one change, unless it is a network, whose rules are the news.
func Items(path string, before, after any) []Change {
	if before != nil && after != nil {
		return Fields(path, before, after)
	}
	was, _ := before.(map[string]any)
	is, _ := after.(map[string]any)
	if rules := Fields(path+".rules", was["rules"], is["rules"]); len(rules) > 0 {
		return rules
	}
	return []Change{{Path: path, From: before, To: after}}
}

// byIdentity reports whether the field tells all of the items apart.
func byIdentity(items []any, field string) (map[string]any, bool) {
	keyed := make(map[string]any, len(items))
	for _, item := range items {
		if fields, _ := item.(map[string]any); fields[field] != nil && !trim.IsHidden(fields[field]) {
			keyed[strings.Trim(fmt.Sprint(fields[field]), "[]")] = item
		}
	}
	return keyed, len(keyed) == len(items)
}

// unequalKeys lists, in order, the keys whose values differ. An absent one is null.
func unequalKeys(before, after map[string]any) []string {
	var keys []string
	for key, was := range before {
		if !event.Equal(was, after[key]) {
			keys = append(keys, key)
		}
	}
	for key, is := range after {
		if _, compared := before[key]; !compared && is != nil {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// Keys lists, in order, the keys that either map has.
func Keys[V any](before, after map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Compact spells decoded JSON on one line.
func Compact(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it was decoded from JSON
	return strings.TrimSuffix(text.String(), "\n")
}
