package fold

import (
	"slices"

	"github.com/statusfold/statusfold/internal/event"
)

// table is a tableDef's rows in one engine, and who has read them.
type table struct {
	def     *tableDef
	rows    map[ID]*row
	all     bucket
	byID    map[ID]*bucket
	indexes []map[string]*bucket
	// dirty are this table's cells that must run again.
	dirty []*cell
	// taken has a chosen input's kinds. changed tells it to look at its choices again.
	taken   map[event.GroupKind]bool
	changed bool
}

type row struct {
	id   ID
	data any
	// cause is the event behind the row's last change, or 0 for a control record.
	cause   int64
	buckets []*bucket
	// cells are the folds that this row drives.
	cells []*cell
	// An input row has its object, and any other the cell that made it.
	object *Object
	maker  *cell
}

// bucket is something that can be read: one ID, one index value, or a whole table.
type bucket struct {
	rows    map[*row]struct{}
	readers map[*read]struct{}
	forget  func()
}

// cell is one fold for one row of its driver.
type cell struct {
	table  *table
	driver *row
	reads  []*read
	made   []ID

	found  []*row
	absent []Key
	blamed []Finding

	dirty bool
	cause int64
}

type read struct {
	cell      *cell
	bucket    *bucket
	matches   func(data any) bool
	countOnly bool
}

func newTable(def *tableDef) *table {
	t := &table{def: def, rows: map[ID]*row{}, byID: map[ID]*bucket{}, taken: map[event.GroupKind]bool{}}
	for range def.indexes {
		t.indexes = append(t.indexes, map[string]*bucket{})
	}
	return t
}

func (t *table) bucketOf(id ID) *bucket { return bucketIn(t.byID, id) }

func (t *table) bucket(index int, value string) *bucket { return bucketIn(t.indexes[index], value) }

func bucketIn[K comparable](buckets map[K]*bucket, key K) *bucket {
	b := buckets[key]
	if b == nil {
		b = &bucket{forget: func() { delete(buckets, key) }}
		buckets[key] = b
	}
	return b
}

// release keeps memory flat as objects come and go.
func (b *bucket) release() {
	if len(b.rows) == 0 && len(b.readers) == 0 && b.forget != nil {
		b.forget()
	}
}

func (r *read) cancel() {
	if r.bucket != nil {
		delete(r.bucket.readers, r)
		r.bucket.release()
	}
}

// notify wakes the readers for whom a row's change matters. before or after is nil if it was, or is, not here.
func (b *bucket) notify(before, after any, cause int64) {
	if b == nil {
		return
	}
	for r := range b.readers {
		was := before != nil && (r.matches == nil || r.matches(before))
		is := after != nil && (r.matches == nil || r.matches(after))
		if was != is || was && !r.countOnly {
			r.cell.wake(cause)
		}
	}
}

func (c *cell) wake(cause int64) {
	c.cause = max(c.cause, cause)
	if !c.dirty {
		c.dirty = true
		c.table.dirty = append(c.table.dirty, c)
	}
}

// change gives a row new data, or removes it if data is nil, and wakes whoever depends on it.
func (t *table) change(r *row, data any, indexed bool, cause int64) {
	before, left := r.data, r.buckets
	r.data, r.cause, r.buckets, t.changed = data, cause, nil, true
	if data == nil {
		delete(t.rows, r.id)
	}
	if indexed {
		for index, values := range t.def.indexes {
			for _, value := range values(data) {
				if b := t.bucket(index, value); !slices.Contains(r.buckets, b) {
					r.buckets = append(r.buckets, b)
				}
			}
		}
	}
	for _, b := range r.buckets {
		if slices.Contains(left, b) {
			b.notify(before, data, cause)
			continue
		}
		if b.rows == nil {
			b.rows = map[*row]struct{}{}
		}
		b.rows[r] = struct{}{}
		b.notify(nil, data, cause)
	}
	for _, b := range left {
		if !slices.Contains(r.buckets, b) {
			delete(b.rows, r)
			b.notify(before, nil, cause)
			b.release()
		}
	}
	t.byID[r.id].notify(before, data, cause)
	t.all.notify(before, data, cause)
	for _, c := range r.cells {
		c.wake(cause)
	}
}
