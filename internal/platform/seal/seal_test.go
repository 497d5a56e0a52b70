package seal

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
	"golang.org/x/text/encoding/unicode"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func blockOf(size int) (b Block, leaves []Leaf) {
	for i := range size {
		var leaf Leaf
		binary.BigEndian.PutUint32(leaf[1:], uint32(i))
		leaves, b.Leaves = append(leaves, leaf), append(b.Leaves, leaf[:]...)
	}
	return b, leaves
}

func TestARootIsTheLibrarysAndSurvivesAnyPruning(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for size := 1; size <= 70; size++ {
		b, leaves := blockOf(size)
		var stored []tlog.Hash
		reader := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
			for _, index := range indexes {
				hashes = append(hashes, stored[index])
			}
			return hashes, nil
		})
		for i, leaf := range leaves {
			stored = append(stored, must(tlog.StoredHashes(int64(i), leaf[:], reader))...)
		}
		want := must(tlog.TreeHash(int64(size), reader))
		for len(leaves) > 0 {
			gone := map[Leaf]int{leaves[random.IntN(len(leaves))]: 1, leaves[random.IntN(len(leaves))]: 1}
			leaves = slices.DeleteFunc(leaves, func(leaf Leaf) bool { return gone[leaf] > 0 })
			if !b.Prune(gone) || b.root() != want || !slices.Equal(slices.Collect(b.All), leaves) || b.Len()+b.prunedRows() != size {
				t.Fatalf("a block of %d leaves changed when it was pruned to %d", size, len(leaves))
			}
		}
	}
}

func TestOneKeptRowPinsLittleOfAFullBlock(t *testing.T) {
	b, leaves := blockOf(MaxLeaves)
	gone := map[Leaf]int{}
	for _, leaf := range slices.Delete(leaves, 5000, 5001) {
		gone[leaf] = 1
	}
	if b.Prune(gone); len(b.Leaves)+len(b.Pruned) != leafSize+14*prunedSize {
		t.Errorf("%d leaves and %d bytes of subtrees remain", b.Len(), len(b.Pruned))
	}
}

func TestCheckpointsAsPeopleSaveThem(t *testing.T) {
	save := func(text []byte) string {
		path := filepath.Join(t.TempDir(), "file")
		must(0, os.WriteFile(path, text, 0o600))
		return path
	}
	public, private, _ := ed25519.GenerateKey(nil)
	notePrivate, notePublic, _ := note.GenerateKey(nil, "audit.example")
	keys := [][2]string{{save([]byte(notePrivate + "\n")), save([]byte(notePublic))}, {
		save(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))})),
		save(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(public))}))}}
	at := time.Date(2026, 1, 5, 3, 0, 0, 0, time.UTC)
	points := []Checkpoint{{"paris", 3, bytes.Repeat([]byte{1}, 32), 40, at}, {"osaka", 1, bytes.Repeat([]byte{2}, 32), 7, at}}

	for i, pair := range keys {
		signer, verifier := must(LoadSigner(pair[0])), must(LoadVerifier(pair[1]))
		text := string(must(points[0].Text(signer))) + string(must(points[1].Text(signer)))
		for name, saved := range map[string]string{
			"as printed": text, "no last newline": strings.TrimSpace(text), "CRLF and a BOM": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
			"UTF-16": must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)),
		} {
			got, signed, err := Parse(string(must(ReadFile(save([]byte(saved)), nil))), verifier)
			if diff := cmp.Diff(points, got); err != nil || !signed || diff != "" {
				t.Errorf("%s: signed %t, %v\n%s", name, signed, err, diff)
			}
		}
		for name, bad := range map[string]struct {
			text string
			key  note.Verifier
		}{
			"edited": {strings.Replace(text, "seq 7", "seq 8", 1), verifier}, "another key": {text, must(LoadVerifier(keys[1-i][1]))},
			"unsigned": {string(must(points[0].Text(nil))), verifier}, "cut off": {text[:30], nil}, "empty": {"", nil},
		} {
			if _, _, err := Parse(bad.text, bad.key); err == nil {
				t.Errorf("%s: accepted", name)
			}
		}
		if _, err := LoadSigner(pair[1]); err == nil || !strings.Contains(err.Error(), "private key") {
			t.Errorf("a public key as the signing key: %v", err)
		}
	}
}
