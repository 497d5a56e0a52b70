package diff

import (
	"fmt"
	"slices"

	"github.com/statusfold/statusfold/internal/event/trim"
)

// withinFiles replaces the change of a ConfigMap's file with those of its keys, or else says how
// many of its lines changed.
func withinFiles(changes []Change, before, after map[string]any) []Change {
	for file, is := range after {
		at := slices.IndexFunc(changes, func(c Change) bool { return c.Path == join("data", file) })
		if at < 0 {
			continue
		}
		if keys := changedKeys(changes[at].Path, before[file], is); len(keys) > 0 {
			changes = slices.Replace(changes, at, at+1, keys...)
		} else if trim.IsHidden(changes[at].To) {
			changes[at].Note = changedLines(trim.LinesOf(before[file]), trim.LinesOf(is))
		}
	}
	return changes
}

func changedKeys(path string, before, after any) (changes []Change) {
	was, hadKeys := before.(map[string]any)
	is, hasKeys := after.(map[string]any)
	if !hadKeys || !hasKeys {
		return nil
	}
	for _, key := range unequalKeys(was, is) {
		changes = append(changes, Fields(path+"."+key, was[key], is[key])...)
	}
	return changes
}

func changedLines(before, after []string) string {
	if len(before) == 0 || len(after) == 0 {
		return ""
	}
	left := map[string]int{}
	for _, line := range before {
		left[line]++
	}
	added := 0
	for _, line := range after {
		if left[line] > 0 {
			left[line]--
		} else {
			added++
		}
	}
	changed := max(added, added+len(before)-len(after))
	if changed == 0 {
		return "lines were reordered"
	}
	return fmt.Sprintf("%d of %d lines changed", changed, max(len(before), len(after)))
}
