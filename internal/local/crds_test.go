package local_test

import (
	"io/fs"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/test/testenv/ensure"
	"github.com/statusfold/statusfold/test/testenv/repo"
)

// crdOutline is what a client sees of a CRD, apart from its schema.
type crdOutline struct {
	Spec struct {
		Group, Scope string
		Names        struct {
			Kind, Plural           string
			ShortNames, Categories []string
		}
		Versions []struct {
			Name            string
			Served, Storage bool
			Subresources    struct{ Status *struct{} }
		}
	}
}

func outlines(t *testing.T, fsys fs.FS) map[string]crdOutline {
	files, err := fs.Glob(fsys, "*/*.yaml")
	ensure.OK(t, err)
	found := map[string]crdOutline{}
	for _, file := range files {
		text, err := fs.ReadFile(fsys, file)
		ensure.OK(t, err)
		var outline crdOutline
		ensure.OK(t, yaml.Unmarshal(text, &outline))
		found[file] = outline
	}
	return found
}

func TestStandInsMatchUpstreamCRDs(t *testing.T) {
	upstream := outlines(t, os.DirFS(repo.Shared(t, "crds")))
	if diff := cmp.Diff(upstream, outlines(t, local.CRDs())); diff != "" {
		t.Errorf("(-upstream +ours)\n%s", diff)
	}
}
