package fold

import (
	"encoding/json"
	"unique"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/event/pack"
)

// Object is the latest event of an object that exists, without its actor and resourceVersion.
type Object struct {
	Seq int64
	event.Change
}

// kindObjects are those of one kind.
type kindObjects struct {
	idMap[*object]
	packer pack.Packer
}

// object is an [Object] as the engine keeps it. Its rows share its header.
type object struct {
	*Header
	seq    int64
	latest version
	// good is the version in force: the latest, unless that has an Error. It may be nil.
	good *version
}

// newHeader shares what it can with the header before, which may be nil, and with other objects'.
func newHeader(change *event.Change, before *object) *Header {
	header := Header{ID: ID{Key: change.Key}, Version: change.Version, UID: change.UID, Generation: change.Generation, Error: change.Error}
	if before != nil && *before.Header == header {
		return before.Header
	}
	for _, text := range []*string{&header.Group, &header.Kind, &header.Namespace, &header.Version} {
		*text = unique.Make(*text).Value()
	}
	return new(header)
}

// version is an object's JSON, decoded at most once for each input that reads it.
type version struct {
	seq    int64
	object pack.Text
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
		return json.RawMessage(v.object.Bytes()), nil
	}
	for _, d := range v.values {
		if d.source == source {
			return d.value, d.err
		}
	}
	value, err := source.decode(v.object.Bytes())
	if err != nil {
		value = nil
	}
	v.values = append(v.values, decoding{source: source, value: value, err: err})
	return value, err
}
