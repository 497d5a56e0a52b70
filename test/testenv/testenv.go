// Package testenv gives tests real servers: Postgres, NATS and kube-apiserver.
// Postgres and NATS are containers where a Docker engine answers, and local
// processes otherwise. A server that cannot start fails the test.
//
// No TestMain is needed: shared servers end, and their folders go, with the
// test binary. Tests that kill or restore a server use package local, with Options.
package testenv

import (
	"io"
	"os"
	"sync"
	"testing"

	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/test/testenv/ensure"
	"github.com/statusfold/statusfold/test/testenv/repo"
)

// Options describes a throwaway local server, on the tools that "make run" uses.
func Options(tb testing.TB) local.Options {
	tb.Helper()
	return local.Options{Tools: local.Tools{Dir: repo.Root(tb, ".statusfold", "tools"), Progress: os.Stderr}}
}

// perBinary holds a value that the first test to need it creates for all.
type perBinary[T any] struct {
	once  sync.Once
	value T
	err   error
}

func (p *perBinary[T]) get(tb testing.TB, create func() (T, error)) T {
	tb.Helper()
	p.once.Do(func() { p.value, p.err = create() })
	ensure.OK(tb, p.err)
	return p.value
}

func closeAfter(tb testing.TB, server io.Closer) {
	tb.Cleanup(func() {
		if err := server.Close(); err != nil {
			tb.Error(err)
		}
	})
}
