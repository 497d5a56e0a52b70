package fold

import (
	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/event/pack"
)

// Decoded is an event's object as the projections read it. The zero value has nothing decoded yet.
type Decoded struct{ values []decoding }

// Decode does the part of a record's fold that needs no engine, so that another goroutine can do it ahead of [Engine.ApplyDecoded].
func Decode(projections []*Projection, rec *event.Record) Decoded {
	if rec.Op != event.OpUpsert || rec.Error != "" {
		return Decoded{}
	}
	v := version{object: pack.Plain(rec.Object)}
	for _, p := range projections {
		for _, source := range p.Inputs {
			if source.GroupKind == rec.GroupKind {
				_, _ = v.decoded(source) // kept in v, for the engine to judge
			}
		}
	}
	return Decoded{values: v.values}
}
