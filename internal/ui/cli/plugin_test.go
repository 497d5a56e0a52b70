package cli

import (
	"slices"
	"testing"
)

func TestKubectlPlugin(t *testing.T) {
	root := newRoot()
	asPlugin(root, "/usr/bin/kubectl-statusfold", nil)
	if why, _, err := root.Find([]string{"why"}); err != nil || why.CommandPath() != "kubectl statusfold why" {
		t.Errorf("got %q, %v", why.CommandPath(), err)
	}
	if args := asPlugin(newRoot(), "kubectl_complete-statusfold", []string{"wh"}); !slices.Equal(args, []string{"__complete", "wh"}) {
		t.Errorf("got %q", args)
	}
}
