// Package pack keeps objects' JSON in little memory.
package pack

import (
	"bytes"

	"github.com/klauspost/compress/s2"
)

// Text is a document, which may be compressed. The zero value has none.
type Text struct {
	body       []byte
	dictionary *s2.Dict
}

// Plain keeps a document as it is.
func Plain(document []byte) Text { return Text{body: document} }

// Bytes returns the document, which must not be changed.
func (t Text) Bytes() []byte {
	var buffer []byte
	return t.BytesIn(&buffer)
}

// BytesIn is Bytes, and may return a buffer that the next call with it overwrites.
func (t Text) BytesIn(buffer *[]byte) []byte {
	if t.dictionary == nil {
		return t.body
	}
	*buffer, _ = t.dictionary.Decode((*buffer)[:cap(*buffer)], t.body) // we encoded it
	return *buffer
}

// Len is the document's length.
func (t Text) Len() int {
	if t.dictionary == nil {
		return len(t.body)
	}
	length, _ := s2.DecodedLen(t.body) // we encoded it
	return length
}

// Equal reports whether the text is that document. Their lengths mostly tell.
func (t Text) Equal(document []byte) bool {
	return t.Len() == len(document) && bytes.Equal(t.Bytes(), document)
}

// Size is the memory that it takes.
func (t Text) Size() int { return len(t.body) }

// Packer compresses one kind's objects against a sample of them, as most of each is like the others.
type Packer struct {
	seen       int
	sample     []byte
	dictionary *s2.Dict
	scratch    []byte
}

// Pack keeps a plain copy while the kind's objects take less than compressing them would cost.
func (p *Packer) Pack(document []byte, objects int) Text {
	const dictionaryCost, sampleEvery, sampled, longestSample = 128 << 10, 8, 32, 4 << 10
	if p.dictionary == nil && objects*len(document) <= dictionaryCost {
		return Plain(bytes.Clone(document))
	}
	p.seen++
	switch {
	case p.dictionary != nil && len(document) > 0 && len(document) <= s2.MaxDictSrcOffset:
		p.scratch = p.dictionary.Encode(p.scratch[:cap(p.scratch)], document)
		return Text{body: bytes.Clone(p.scratch), dictionary: p.dictionary}
	case p.seen <= sampled && p.seen%sampleEvery == 0:
		p.sample = append(p.sample, document[:min(len(document), longestSample)]...)
		if p.seen == sampled {
			p.dictionary = s2.MakeDict(p.sample, nil)
		}
	}
	return Plain(bytes.Clone(document))
}
