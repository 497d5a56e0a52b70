package kind

import (
	"bytes"
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/statusfold/statusfold/internal/event"
)

// recent has values that were made lately, so that equal ones can share their memory. A new value
// evicts the one in its slot, whose next equal is then not shared.
var recent [1 << 13]slot

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

type slot struct{ value atomic.Pointer[any] }

func slotOf[T comparable](likeness T) *slot {
	return &recent[maphash.Comparable(seeds[0], likeness)%uint64(len(recent))]
}

func (s *slot) get() any {
	if value := s.value.Load(); value != nil {
		return *value
	}
	return nil
}

func (s *slot) set(value any) { s.value.Store(&value) }

// decoded is a value, and the hash of what it was decoded from.
type decoded[T any] struct {
	hash  textHash
	value T
}

// DecodeShared decodes text, unless the same was decoded lately. The result must never be changed.
func DecodeShared[T any](text []byte, into *T) error {
	return decodeOnce(hashAround(text, 0, 0), text, into, func(*T) bool { return true })
}

// textHash is wide enough to stand for its text.
type textHash [2]uint64

// hashAround leaves out text[start:end].
func hashAround(text []byte, start, end int) (hash textHash) {
	for i, seed := range seeds {
		hash[i] = maphash.Comparable(seed,
			[2]uint64{maphash.Bytes(seed, text[:start]), maphash.Bytes(seed, text[end:])})
	}
	return hash
}

// DecodeUsual is DecodeShared for a value whose timestamps mostly do not matter, such as a healthy Pod's status.
// Where they do not, reduce must replace the value by one that has none, and return true.
// A text that differs only in its timestamps then gets that value, with no decoding.
func DecodeUsual[T any](text []byte, into *T, reduce func(*T) bool) error {
	const stampBytes = len(`"2006-01-02T15:04:05Z"`)
	var hash textHash
	for rest := text; len(rest) > 0; {
		piece, after, _ := bytes.Cut(rest, []byte(`Z"`))
		stamp := rest[max(len(rest)-len(after)-stampBytes, 0) : len(rest)-len(after)]
		isStamp := len(stamp) == stampBytes && new(time.Time).UnmarshalJSON(stamp) == nil
		if isStamp {
			piece = rest[:len(rest)-len(after)-stampBytes]
		}
		for i, seed := range seeds {
			hash[i] = maphash.Comparable(seed, hashedPiece{hash[i], maphash.Bytes(seed, piece), isStamp})
		}
		rest = after
	}
	return decodeOnce(hash, text, into, reduce)
}

type hashedPiece struct {
	before, own uint64
	endsInStamp bool
}

// decodeOnce remembers a value under its hash, if that is to be shared.
func decodeOnce[T any](hash textHash, text []byte, into *T, isShared func(*T) bool) error {
	slot := slotOf(hash)
	if known, _ := slot.get().(*decoded[T]); known != nil && known.hash == hash {
		*into = known.value
		return nil
	}
	fresh := &decoded[T]{hash: hash}
	if err := event.Unmarshal(text, &fresh.value); err != nil {
		return err
	}
	if isShared(&fresh.value) {
		slot.set(fresh)
	}
	*into = fresh.value
	return nil
}
