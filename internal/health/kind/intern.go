package kind

import (
	"runtime"
	"sync"
	"weak"

	"github.com/statusfold/statusfold/internal/event"
)

// Interner gives equal values one copy for as long as any object has one, however far apart they come.
// That costs about 150 bytes for each, so it is for large values. Its zero value is empty.
type Interner[T any] struct {
	mu     sync.Mutex
	byHash map[textHash]weak.Pointer[T]
}

// Decode is [DecodeShared] for a type that reads nothing of text[start:end], so that texts may differ there.
func (in *Interner[T]) Decode(text []byte, start, end int) (*T, error) {
	hash := hashAround(text, start, end)
	if known := in.get(hash); known != nil {
		return known, nil
	}
	var value *T
	err := event.Unmarshal(text, &value)
	if err == nil && value != nil {
		in.put(hash, value)
	}
	return value, err
}

func (in *Interner[T]) get(hash textHash) *T {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.byHash[hash].Value()
}

func (in *Interner[T]) put(hash textHash, value *T) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.byHash == nil {
		in.byHash = map[textHash]weak.Pointer[T]{}
	}
	in.byHash[hash] = weak.Make(value)
	runtime.AddCleanup(value, in.forget, hash)
}

// forget leaves an entry that an equal value has taken over.
func (in *Interner[T]) forget(hash textHash) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.byHash[hash].Value() == nil {
		delete(in.byHash, hash)
	}
}
