package health

import (
	"reflect"

	"k8s.io/utils/lru"

	"github.com/statusfold/statusfold/internal/event"
)

// recent has the parts of objects that were read lately. A workload's Pods have most of theirs in common.
var recent = lru.New(4096)

// largestShared keeps the cache to a few megabytes.
const largestShared = 2048

// decodeShared gives equal text one value, which must never be changed.
func decodeShared[T any](text []byte, into *T) error {
	if len(text) > largestShared {
		return event.Unmarshal(text, into)
	}
	type part struct {
		of   reflect.Type
		text string
	}
	key := part{reflect.TypeFor[T](), string(text)}
	if value, known := recent.Get(key); known {
		*into = value.(T)
		return nil
	}
	err := event.Unmarshal(text, into)
	if err == nil {
		recent.Add(key, *into)
	}
	return err
}

type labelSet map[string]string

func (s *labelSet) UnmarshalJSON(text []byte) error {
	return decodeShared(text, (*map[string]string)(s))
}

type sharedList[T any] []T

func (l *sharedList[T]) UnmarshalJSON(text []byte) error { return decodeShared(text, (*[]T)(l)) }
