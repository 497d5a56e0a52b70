// Package repo finds files for tests. It imports only the standard library, so
// that the tests of pure packages link quickly.
package repo

import (
	"os"
	"path/filepath"
	"testing"
)

// Root returns the repository's root, joined with elem.
func Root(tb testing.TB, elem ...string) string {
	tb.Helper()
	if root == "" {
		tb.Fatal("the test did not start inside the repository: no folder above it has a go.mod")
	}
	return filepath.Join(root, filepath.Join(elem...))
}

// Shared returns the folder ../shared, joined with elem. It skips the test where that folder is absent.
func Shared(tb testing.TB, elem ...string) string {
	tb.Helper()
	if !HasShared(tb) {
		tb.Skipf("this test reads %s, which is not part of the repository and is absent", Root(tb, "..", "shared"))
	}
	return Root(tb, "..", "shared", filepath.Join(elem...))
}

// HasShared reports whether the folder ../shared is there.
func HasShared(tb testing.TB) bool {
	tb.Helper()
	_, err := os.Stat(Root(tb, "..", "shared"))
	return err == nil
}

// root is found before any test can change the working directory.
var root = findRoot()

func findRoot() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return ""
}
