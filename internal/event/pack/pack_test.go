package pack_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/statusfold/statusfold/internal/event/pack"
)

func TestEveryDocumentComesBackAndAlikeOnesShrink(t *testing.T) {
	var packer pack.Packer
	var documents [][]byte
	for i := range 300 {
		documents = append(documents, fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"web-%d","namespace":"shop"},"status":{"phase":"Running"}}`, i))
	}
	documents = append(documents, nil, []byte("{}"), []byte(`"`+strings.Repeat("long ", 100_000)+`"`))
	texts := make([]pack.Text, len(documents))
	for i, document := range documents {
		texts[i] = packer.Pack(document, 5000)
	}
	for i, text := range texts {
		if got := text.Bytes(); !bytes.Equal(got, documents[i]) || (got == nil) != (documents[i] == nil) {
			t.Errorf("document %d came back as %.100q", i, got)
		}
	}
	if size := texts[299].Size(); size > len(documents[299])/3 {
		t.Errorf("%d bytes take %d", len(documents[299]), size)
	}
}
