package fold

import (
	"encoding/json"

	"github.com/statusfold/statusfold/internal/event"
)

// Object is the latest event of an object that exists.
type Object struct {
	Seq int64
	event.Change
	// good is the version in force: the latest, unless that has an Error. It may be nil.
	good *version
}

// version is an object's JSON, decoded at most once for each input that reads it.
type version struct {
	seq    int64
	object json.RawMessage
	values []decoding
}

type decoding struct {
	source *Source
	value  any
	err    error
}

// decoded returns a nil value if there is no usable one. A nil source takes the JSON as it is.
func (v *version) decoded(source *Source) (any, error) {
	if v == nil {
		return nil, nil
	}
	if source == nil {
		return &v.object, nil
	}
	for _, d := range v.values {
		if d.source == source {
			return d.value, d.err
		}
	}
	value, err := source.decode(v.object)
	if err != nil {
		value = nil
	}
	v.values = append(v.values, decoding{source: source, value: value, err: err})
	return value, err
}
