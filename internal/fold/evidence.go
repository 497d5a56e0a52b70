package fold

import (
	"cmp"
	"slices"
	"strings"

	"github.com/statusfold/statusfold/internal/event"
)

// Evidence is cut to these sizes, so that a version's size does not grow with what its fold reads.
const (
	maxFindings     = 20
	maxReads        = 50
	maxProblemBytes = 512
)

// Evidence is what the folds behind a version read.
type Evidence struct {
	// Reads are the events that gave the objects read their state, blamed ones first.
	Reads []int64 `json:"-"`
	// Findings are the objects that the folds blamed.
	Findings []Finding `json:"findings,omitempty"`
	// Absent are the objects that they looked for in vain.
	Absent []Key `json:"absent,omitempty"`
	// More counts the objects read that are not listed.
	More int `json:"more,omitempty"`
}

// Finding blames an object.
type Finding struct {
	Key
	Problem string `json:"problem"`
}

// Opaque keeps what a table's fold read out of its readers' evidence. It is
// for a fold that reads much and makes many rows, each of which concerns little.
func (t Table[T]) Opaque() Table[T] {
	t.def.opaque = true
	return t
}

func (t *table) evidence(r *row) Evidence {
	if r.maker == nil || t.def.value != nil {
		return Evidence{}
	}
	return evidenceOf(r.maker)
}

// evidenceOf follows a cell's reads through derived rows down to the inputs.
func evidenceOf(start *cell) Evidence {
	var e Evidence
	objects := make([]*object, 0, len(start.found))
	for queue, seen := []*cell{start}, map[*cell]bool{start: true}; len(queue) > 0; queue = queue[1:] {
		c := queue[0]
		e.Findings, e.Absent = append(e.Findings, c.blamed...), append(e.Absent, c.absent...)
		for _, r := range c.found {
			switch {
			case r.object != nil:
				objects = append(objects, r.object)
			case r.maker != nil && !seen[r.maker] && !r.maker.table.def.opaque:
				seen[r.maker] = true
				queue = append(queue, r.maker)
			}
		}
	}
	slices.SortFunc(e.Findings, func(a, b Finding) int {
		return cmp.Or(a.Compare(b.Key), strings.Compare(a.Problem, b.Problem))
	})
	slices.SortFunc(e.Absent, Key.Compare)
	e.Findings, e.Absent = firstDistinct(e.Findings, maxFindings), firstDistinct(e.Absent, maxFindings)

	slices.SortFunc(objects, func(a, b *object) int { return cmp.Compare(b.seq, a.seq) })
	objects = slices.Compact(objects)
	e.Reads = slices.Grow(e.Reads, min(len(objects), maxReads))
	for i, finding := range e.Findings {
		e.Findings[i].Problem = event.Cut(event.CleanText(finding.Problem), maxProblemBytes)
		if at := slices.IndexFunc(objects, func(o *object) bool { return o.Key == finding.Key }); at >= 0 {
			e.Reads = append(e.Reads, objects[at].seq)
			objects = slices.Delete(objects, at, at+1)
		}
	}
	listed := min(len(objects), maxReads-len(e.Reads))
	for _, o := range objects[:listed] {
		e.Reads = append(e.Reads, o.seq)
	}
	e.More = len(objects) - listed
	return e
}

func firstDistinct[T comparable](sorted []T, limit int) []T {
	sorted = slices.Compact(sorted)
	return sorted[:min(len(sorted), limit)]
}
