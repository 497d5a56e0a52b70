package fold

import (
	"slices"

	"github.com/statusfold/statusfold/internal/event"
)

// table is a tableDef's rows in one engine, and who has read them.
type table struct {
	def     *tableDef
	runner  *runner
	rows    map[ID]*row
	all     bucket
	byID    map[ID]*bucket
	indexes []map[string]*bucket
	// dirty are this table's cells that must run again.
	dirty []*cell
	// taken has a chosen input's kinds. changed tells it to look at its choices again.
	taken   map[event.GroupKind]bool
	changed bool
	// previous has a [Stored] table's values as of the last settling, and revised its changes since.
	previous map[ID]any
	revised  []revision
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
	// rows are an index value's, in order.
	rows    []*row
	readers map[*read]struct{}
	forget  func()
	// group is this index value's row in the index's table of groups.
	group  *row
	groups *table
}

// cell is one fold for one row of its driver.
type cell struct {
	table  *table
	driver *row
	reads  []*read
	made   []*row

	// evidence is nil in a projection that stores none.
	*evidence
	timer *timer
	cause int64
	dirty bool
	// recalls says that its last run asked for a previous value.
	recalls bool
}

type evidence struct {
	found  []*row
	absent []Key
	blamed []Finding
}

type read struct {
	cell      *cell
	bucket    *bucket
	matches   func(data any) bool
	countOnly bool
}

func newTable(r *runner, def *tableDef) *table {
	t := &table{def: def, runner: r, previous: map[ID]any{}, rows: map[ID]*row{}, byID: map[ID]*bucket{}, taken: map[event.GroupKind]bool{}}
	for range def.indexes {
		t.indexes = append(t.indexes, map[string]*bucket{})
	}
	return t
}

// rowFor returns the row with that ID, adding an empty one if need be.
func (t *table) rowFor(id ID) *row {
	found := t.rows[id]
	if found == nil {
		found = &row{id: id}
		for _, def := range t.def.driven {
			found.cells = append(found.cells, &cell{table: t.runner.tables[def.position], driver: found})
		}
		t.rows[id] = found
	}
	return found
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

func (b *bucket) position(r *row) int {
	at, _ := slices.BinarySearchFunc(b.rows, r, compareRows)
	return at
}

func compareRows(a, b *row) int { return a.id.Compare(b.id) }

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
		was, is := r.concerns(before), r.concerns(after)
		if was != is || was && !r.countOnly {
			r.cell.wake(cause)
		}
	}
}

// concerns takes a predicate that panics for one that matches: the fold then runs, and meets the fault itself.
func (r *read) concerns(data any) bool {
	matches := data != nil
	if matches && r.matches != nil {
		_ = contain(func() { matches = r.matches(data) })
	}
	return matches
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
	var fault error
	if indexed && len(t.def.indexes) > 0 {
		fault = contain(func() { t.index(r, cause) })
	}
	t.runner.judge(r, t, r.id, fault)
	for _, b := range r.buckets {
		if slices.Contains(left, b) {
			b.notify(before, data, cause)
			continue
		}
		b.rows = slices.Insert(b.rows, b.position(r), r)
		b.notify(nil, data, cause)
	}
	for _, b := range left {
		if !slices.Contains(r.buckets, b) {
			at := b.position(r)
			b.rows = slices.Delete(b.rows, at, at+1)
			b.notify(before, nil, cause)
			if len(b.rows) == 0 && b.group != nil {
				b.groups.change(b.group, nil, false, cause)
				b.group = nil
			}
			b.release()
		}
	}
	t.byID[r.id].notify(before, data, cause)
	t.all.notify(before, data, cause)
	for _, c := range r.cells {
		c.wake(cause)
	}
}

// index finds a row's buckets.
func (t *table) index(r *row, cause int64) {
	for position, index := range t.def.indexes {
		for _, value := range index.values(r.data) {
			b := t.bucket(position, value)
			if !slices.Contains(r.buckets, b) {
				r.buckets = append(r.buckets, b)
			}
			if index.groups != nil && b.group == nil {
				b.groups = t.runner.tables[index.groups.position]
				b.group = b.groups.rowFor(ID{Part: value})
				b.groups.change(b.group, &Row[struct{}]{Header: Header{ID: b.group.id}}, false, cause)
			}
		}
	}
}
