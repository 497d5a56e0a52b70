package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/statusfold/statusfold/internal/platform/store"
	"github.com/statusfold/statusfold/internal/query/replay"
	"github.com/statusfold/statusfold/internal/ui/render"
)

// maxListed bounds the differences that are held for JSON, YAML and CSV. A table prints each as it is found.
const maxListed = 100_000

// replayCommand is verify or rebuild.
type replayCommand struct {
	connection  *connection
	format      *render.Format
	allClusters bool
	acceptLoss  bool
	replay      func(context.Context, *store.Store, replay.Options) (replay.Summary, error)
	// done and fault word a summary: "verified", "differences".
	done, fault string
}

// replayReport is what a replay of one cluster found.
type replayReport struct {
	replay.Summary
	Rows []replay.Difference `json:"rows"`
}

func (r *replayCommand) addFlags(cmd *cobra.Command) *cobra.Command {
	r.connection, r.format = connectFlags(cmd), outputFlag(cmd)
	cmd.Flags().BoolVar(&r.allClusters, "all-clusters", false, "every cluster in the database, one after another")
	return cmd
}

func newVerify() *cobra.Command {
	r := &replayCommand{replay: replay.Verify, done: "verified", fault: "differences"}
	return r.addFlags(&cobra.Command{
		Use:   "verify",
		Short: "Replay the log, and compare the result with the stored rows",
		Long: `verify folds the log again, from the last upgrade or the retention cut-off, and names each stored row
that is wrong, missing or extra. It writes nothing, and may run beside the aggregator. It exits 1 if a row differs.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			differences, err := r.run(cmd)
			if err == nil && differences > 0 {
				return finding("the stored rows differ from a replay of the log: see 'statusfold rebuild --help'")
			}
			return err
		},
	})
}

func newRebuild() *cobra.Command {
	r := &replayCommand{replay: replay.Rebuild, done: "rebuilt", fault: "repaired"}
	cmd := r.addFlags(&cobra.Command{
		Use:   "rebuild",
		Short: "Replay the log, and rewrite the stored rows that differ",
		Long: `rebuild repairs what verify finds, in one transaction: if it is interrupted, nothing has changed.
The cluster's events wait in NATS while it runs. It needs the aggregator's Postgres role.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := r.run(cmd)
			if errors.Is(err, replay.ErrHole) {
				return fmt.Errorf("%w\nRestore the database from a backup, or rewrite history without what is lost: --accept-loss", err)
			}
			return err
		},
	})
	cmd.Flags().BoolVar(&r.acceptLoss, "accept-loss", false, "go on past a hole in the log, drop what the lost records caused, and record a gap")
	return cmd
}

func (r *replayCommand) run(cmd *cobra.Command) (differences int64, err error) {
	db, err := r.connection.open(cmd.Context())
	if err != nil {
		return 0, err
	}
	defer db.Close()
	clusters := []string{r.connection.cluster}
	if r.allClusters {
		clusters, err = clusterNames(cmd.Context(), db)
	}
	if err == nil && (!r.allClusters || len(clusters) == 0) {
		err = r.connection.checkCluster(cmd.Context(), db)
	}
	if err != nil {
		return 0, err
	}
	reports := []replayReport{}
	for _, cluster := range clusters {
		report, err := r.runOne(cmd, db, cluster)
		if r.allClusters && errors.Is(err, store.ErrNoCluster) {
			continue
		} else if err != nil {
			return 0, fmt.Errorf("cluster %s is not %s: %w", cluster, r.done, err)
		}
		reports, differences = append(reports, report), differences+report.Differences
	}
	if *r.format == render.FormatTable {
		return differences, nil
	}
	table := render.NewTable("cluster", "problem", "row", "api_group", "kind", "namespace", "name", "part", "projection", "seq", "at", "detail")
	for _, report := range reports {
		for _, d := range report.Rows {
			table.Add(report.Cluster, string(d.Problem), d.Row, d.Group, d.Kind, d.Namespace, d.Name, d.Part, d.Projection,
				strconv.FormatInt(d.Seq, 10), d.At.Format(time.RFC3339Nano), d.Detail)
		}
	}
	return differences, render.Write(cmd.OutOrStdout(), *r.format, table, reports)
}

func (r *replayCommand) runOne(cmd *cobra.Command, db *store.Store, cluster string) (report replayReport, err error) {
	report.Rows = []replay.Difference{}
	out, forPeople := cmd.OutOrStdout(), *r.format == render.FormatTable
	bar := newProgressBar(cmd.ErrOrStderr(), cluster)
	report.Summary, err = r.replay(cmd.Context(), db, replay.Options{Cluster: cluster, AcceptLoss: r.acceptLoss,
		Progress: func(done, total int64) {
			if bar.GetMax64() != max(total, 1) {
				bar.ChangeMax64(max(total, 1))
			}
			_ = bar.Set64(done)
		},
		Found: func(d replay.Difference) {
			if forPeople {
				_ = bar.Clear()
				fmt.Fprintln(out, render.Text(d.String()))
			} else if len(report.Rows) < maxListed {
				report.Rows = append(report.Rows, d)
			}
		}})
	_ = bar.Clear()
	switch {
	case err != nil:
	case forPeople:
		_, err = fmt.Fprintf(out, "%s cluster %s since %s: records %d, versions %d, transitions %d, %s %d\n", r.done, cluster,
			report.Since.Local().Format(time.RFC3339), report.Records, report.Versions, report.Transitions, r.fault, report.Differences)
	case report.Differences > maxListed:
		warn(cmd, fmt.Sprintf("only the first %d of cluster %s's %d rows are listed: -o table lists all", maxListed, cluster, report.Differences))
	}
	return report, err
}

// newProgressBar returns a bar that shows only on a terminal.
func newProgressBar(w io.Writer, title string) *progressbar.ProgressBar {
	if file, ok := w.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		w = io.Discard
	}
	return progressbar.NewOptions64(1, progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(title),
		progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
}
