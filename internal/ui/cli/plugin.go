package cli

import (
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

// asPlugin fits the command line to the name that the program was run by. kubectl runs
// "kubectl-statusfold" for "kubectl statusfold", and "kubectl_complete-statusfold" to complete it.
func asPlugin(root *cobra.Command, program string, args []string) []string {
	switch strings.TrimSuffix(filepath.Base(program), ".exe") {
	case "kubectl_complete-statusfold":
		return append([]string{cobra.ShellCompRequestCmd}, args...)
	case "kubectl-statusfold":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl statusfold"}
		for _, cmd := range root.Commands() {
			cmd.Example = strings.NewReplacer("  statusfold ", "  kubectl statusfold ", "| statusfold ", "| kubectl statusfold ").Replace(cmd.Example)
		}
	}
	return args
}
