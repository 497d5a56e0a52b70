package trim

import (
	"slices"

	"github.com/statusfold/statusfold/internal/event"
)

// cover is how a trim treats one field.
type cover struct {
	// named says that a path leads to the field, or through it.
	named bool
	// below is nil if the field is named and kept whole.
	below  tree
	judged bool
}

func coverOf(state event.KindState) cover {
	return cover{named: true, below: treeOf(slices.Concat(identity, state.Paths)...), judged: state.Judged}
}

func (c cover) whole() bool { return c.named && c.below == nil }

func (c cover) field(name string) cover {
	if !c.whole() {
		c.below, c.named = c.below[name]
	}
	return c
}

// Align returns a decoded object that was trimmed under one state of its kind, with the values
// of its later version wherever the two may differ only because the trim is another now.
func Align(before, after any, was, is event.KindState) any {
	return align(before, after, coverOf(was), coverOf(is))
}

func align(before, after any, was, is cover) any {
	switch {
	case was.whole() && is.whole(), was.judged && is.judged && !was.named && !is.named:
		return before
	case !was.named && (!was.judged || before == nil || IsHidden(before)), !is.named && (!is.judged || after == nil || IsHidden(after)):
		return after
	}
	oldItems, _ := before.([]any)
	if items, isList := after.([]any); isList && len(items) == len(oldItems) && before != nil {
		for i := range items {
			oldItems[i] = align(oldItems[i], items[i], was, is)
		}
		return oldItems
	}
	oldFields, wasObject := before.(map[string]any)
	fields, isObject := after.(map[string]any)
	if !wasObject && before != nil || !isObject && after != nil {
		return before
	}
	aligned := map[string]any{}
	for _, names := range []map[string]any{oldFields, fields} {
		for name := range names {
			if _, done := aligned[name]; done {
				continue
			}
			if value := align(oldFields[name], fields[name], was.field(name), is.field(name)); value != nil {
				aligned[name] = value
			}
		}
	}
	if len(aligned) == 0 && len(fields) == 0 {
		return after
	}
	return aligned
}
