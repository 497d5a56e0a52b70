package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/platform/service"
	"github.com/statusfold/statusfold/internal/platform/store"
	"github.com/statusfold/statusfold/internal/ui/render"
)

func newGrant() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "grant",
		Short: "Make the Postgres role of a cluster's writer, or of a reader",
		Long: `Gives a Postgres role its rights, and creates it first if there is none.
Run it with the aggregator's --postgres-url, or a superuser's. It may be repeated.

A new role's password is printed, unless STATUSFOLD_ROLE_PASSWORD gives one.`,
		Example: `  statusfold grant writer statusfold_paris --cluster paris
  statusfold grant reader statusfold_reader`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("say which: grant writer ROLE, or grant reader ROLE")
		},
	}
	cmd.AddCommand(
		newGrantOf("writer ROLE --cluster NAME", "Let a role read one cluster's outputs, and record what its writer did", true),
		newGrantOf("reader ROLE", "Let a role read schema audit, and nothing else", false))
	return cmd
}

func newGrantOf(use, summary string, forCluster bool) *cobra.Command {
	var role store.Role
	var migrate bool
	cmd := &cobra.Command{Use: use, Short: summary, Args: cobra.ExactArgs(1)}
	database := databaseFlag(cmd)
	cmd.Flags().StringVar(&role.Password, "role-password", "", "the password to set; prefer STATUSFOLD_ROLE_PASSWORD")
	cmd.Flags().BoolVar(&migrate, "migrate", false, "wait for Postgres and create the schema first; only as the aggregator's role")
	if forCluster {
		cmd.Flags().StringVar(&role.Cluster, "cluster", "", "the cluster's name in the log")
		cobra.CheckErr(cmd.MarkFlagRequired("cluster"))
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		role.Name = args[0]
		if err := event.CheckClusterName(role.Cluster); forCluster && err != nil {
			return err
		}
		if migrate {
			if err := migrateWhenUp(cmd, database.url); err != nil {
				return err
			}
		}
		db, err := database.open(cmd.Context())
		if err != nil {
			return err
		}
		defer db.Close()
		password, err := db.Grant(cmd.Context(), role)
		if err != nil {
			return err
		}
		rights := "reads schema audit"
		if forCluster {
			rights = "is the writer of cluster " + role.Cluster
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Role %s %s.\n", render.Text(role.Name), rights)
		if password != "" {
			fmt.Fprintln(cmd.ErrOrStderr(), "It is new. Its password is shown only now:")
			fmt.Fprintln(cmd.OutOrStdout(), password)
		}
		return nil
	}
	return cmd
}

func migrateWhenUp(cmd *cobra.Command, url string) error {
	db, err := store.Open(url)
	if err != nil {
		return err
	}
	defer db.Close()
	waiting, cancel := context.WithTimeout(cmd.Context(), 5*time.Minute)
	defer cancel()
	health := service.NewHealth(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
	if health.Await(waiting, "Postgres", db.Pool.Ping) != nil {
		return health.Ready()
	}
	return db.Migrate(cmd.Context())
}
