// Package cli has statusfold's commands, one to a file.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/statusfold/statusfold/internal/platform/service"
	"github.com/statusfold/statusfold/internal/ui/render"
)

// Exit statuses other than 0.
const (
	ExitFinding = 1
	ExitError   = 2
)

// findingError is a command's answer that something is wrong, as opposed to a failure to answer.
type findingError struct{ error }

// finding returns an error that makes the command exit with status 1.
func finding(format string, args ...any) error { return findingError{fmt.Errorf(format, args...)} }

// Run runs one command line, and returns its exit status.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRoot()
	root.SetArgs(asPlugin(root, os.Args[0], append([]string{}, args...))) // cobra takes nil to mean the process's own
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if errors.As(err, &findingError{}) {
		fmt.Fprintln(stderr, render.Lines(err.Error()))
		return ExitFinding
	}
	fmt.Fprintln(stderr, "error:", render.Lines(err.Error()))
	return ExitError
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "statusfold",
		Short: "What is a Kubernetes object's status, what was it, and why?",
		Long: `statusfold computes the status of Kubernetes objects from a log of their changes.

Every flag is also an environment variable: --postgres-url is STATUSFOLD_POSTGRES_URL.
Exit status 1 is a finding, and 2 an error.`,
		Version:           service.Version(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return service.FlagsFromEnv(cmd.Flags()) },
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee '%s --help'", err, cmd.CommandPath())
	})
	root.AddCommand(
		newStatus(),
		newGet(),
		newHistory(),
		newWhy(),
		newChanges(),
		newImportAudit(),
		newIncidents(),
		newWait(),
		newAvailability(),
		newTransitions(),
		newDiff(),
		newUp(),
		newCompact(),
		newServe(),
		newPlan(),
		newVerify(),
		newRebuild(),
		newCheckpoint(),
		newForget(),
		newGrant(),
		newCompose(),
	)
	root.AddCommand(moduleCommands()...)
	return root
}

// outputFlag adds -o to a command.
func outputFlag(cmd *cobra.Command) *render.Format {
	format := render.FormatTable
	cmd.Flags().VarP(&format, "output", "o", "table, json, yaml or csv")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(render.Formats, cobra.ShellCompDirectiveNoFileComp)))
	return &format
}

// warn prints one line on stderr.
func warn(cmd *cobra.Command, text string) {
	stderr := cmd.ErrOrStderr()
	fmt.Fprintln(stderr, render.PainterFor(stderr).Paint(render.Yellow, "warning:"), render.Text(text))
}
