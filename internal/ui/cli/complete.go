package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/statusfold/statusfold/internal/query/audit"
	"github.com/statusfold/statusfold/internal/ui/render"
)

// maxCompleted bounds the targets that one press of Tab reads.
const maxCompleted = 20_000

// offer completes from a list in the database. With no answer, it offers nothing.
func (r *reading) offer(typed string, list func() ([]string, error)) ([]string, cobra.ShellCompDirective) {
	var words []string
	// Completion skips the hook that reads the environment.
	if r.cmd.Root().PersistentPreRunE(r.cmd, nil) == nil {
		_ = r.connected(func() (err error) {
			words, err = list()
			return err
		})
	}
	words = slices.DeleteFunc(words, func(word string) bool {
		return word == "" || word != render.Text(word) || !strings.HasPrefix(word, typed)
	})
	slices.Sort(words)
	return slices.Compact(words), cobra.ShellCompDirectiveNoFileComp
}

// complete offers a word for each target that the arguments select.
func (r *reading) complete(args []string, typed string, word func(audit.Target) string) ([]string, cobra.ShellCompDirective) {
	return r.offer(typed, func() ([]string, error) {
		scopes, err := r.scopes(args)
		if err != nil {
			return nil, err
		}
		targets, err := r.AllTargets(r.cmd.Context(), scopes[0], maxCompleted)
		var words []string
		for _, target := range targets {
			words = append(words, word(target))
		}
		return words, err
	})
}

func (r *reading) completeObjects(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if kind, _, named := strings.Cut(typed, "/"); named {
		return r.complete([]string{kind}, typed, func(t audit.Target) string { return kind + "/" + t.Name })
	}
	if len(args) > 0 && !strings.Contains(args[0], "/") {
		return r.complete(args[:1], typed, func(t audit.Target) string { return t.Name })
	}
	return r.complete(nil, typed, func(t audit.Target) string { return strings.ToLower(t.Kind) })
}

func (r *reading) completeNamespaces(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	r.allNamespaces = true
	return r.complete(args, typed, func(t audit.Target) string { return t.Namespace })
}
