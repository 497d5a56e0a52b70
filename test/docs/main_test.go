// Package docs_test holds the README and the docs against the product.
package docs_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/statusfold/statusfold/internal/pipeline/aggregate"
	"github.com/statusfold/statusfold/internal/pipeline/watch"
	"github.com/statusfold/statusfold/internal/pipeline/write"
	"github.com/statusfold/statusfold/internal/platform/service"
	"github.com/statusfold/statusfold/internal/ui/cli"
	"github.com/statusfold/statusfold/test/testenv/ensure"
	"github.com/statusfold/statusfold/test/testenv/repo"
)

// Under statusfold's name the test binary is statusfold, so there is nothing more to build.
func TestMain(m *testing.M) {
	if strings.HasSuffix(filepath.Base(os.Args[0]), "statusfold") {
		os.Exit(cli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	m.Run()
}

var serviceNames = []string{"watcher", "aggregator", "writer"}

func newService(name string) (*cobra.Command, service.Config) {
	config := map[string]service.Config{"watcher": &watch.Config{}, "aggregator": &aggregate.Config{}, "writer": &write.Config{}}[name]
	return service.Command(name, "", config), config
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(repo.Root(t, path))
	ensure.OK(t, err)
	return string(content)
}
