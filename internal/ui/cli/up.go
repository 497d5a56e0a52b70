package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/statusfold/statusfold/internal/local/stack"
	"github.com/statusfold/statusfold/internal/pipeline/watch"
	"github.com/statusfold/statusfold/internal/platform/service"
	"github.com/statusfold/statusfold/internal/platform/store"
	"github.com/statusfold/statusfold/internal/projection"
	"github.com/statusfold/statusfold/internal/ui/web"
)

func newUp() *cobra.Command {
	var config stack.Config
	var pages *pageOptions
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run the whole stack in one process, on local servers",
		Long: `Runs watcher, aggregator and writer until Ctrl-C, with NATS, Postgres and a
Kubernetes API server on loopback. It applies the examples, and writes every projection.

With --kubeconfig it uses that cluster instead: it applies nothing, takes no
Lease, and writes only with --write.`,
		Example: "  statusfold up\n  statusfold up --kubeconfig ~/.kube/config\n  statusfold up --kubeconfig ~/.kube/config --write dnspolicy",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			switch writeGiven := cmd.Flags().Changed("write"); {
			case len(args) == 1 && writeGiven:
				config.Write = strings.Split(args[0], ",") // a flag whose value is optional does not take the next word
			case len(args) > 0:
				return fmt.Errorf("unexpected argument %q", args[0])
			case !writeGiven && config.Kubeconfig == "":
				config.Write = []string{"all"}
			}
			if config.Write, err = projection.ChooseWritten(config.Write); err != nil {
				return fmt.Errorf("--write: %w", err)
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			if err := up(ctx, cmd, config, pages); ctx.Err() == nil {
				return err
			}
			return nil
		},
	}
	pages = pageFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&config.Dir, "state-dir", stack.DefaultDir, "where to keep the servers' data, and resume from")
	flags.StringVar(&config.Kubeconfig, "kubeconfig", "", "use this cluster in place of a local one")
	flags.StringVar(&config.Cluster, "cluster", "local", "the cluster's name in the log")
	flags.StringSliceVar(&config.Write, "write", nil, "projections to write (default: all on the local cluster, none with --kubeconfig)")
	flags.Lookup("write").NoOptDefVal = "all"
	watch.AddSettingsFlags(flags, &config.Settings)
	return cmd
}

func up(ctx context.Context, cmd *cobra.Command, config stack.Config, pages *pageOptions) error {
	listener, err := pages.listenAnywhere(ctx)
	if err != nil {
		return err
	}
	defer listener.Close()
	stdout, stderr := cmd.OutOrStdout(), cmd.ErrOrStderr()
	config.Progress = stderr
	fmt.Fprintf(stderr, "Starting the servers, with their state in %s ...\n", config.Dir)
	running, err := stack.Start(ctx, config)
	if err != nil {
		return err
	}
	defer running.Close()

	db, err := store.Open(running.PostgresURL)
	if err != nil {
		return err
	}
	defer db.Close()
	site := &web.Site{DB: db, Modules: modulePages(), Log: running.Log.With("service", "web"), Hosts: pages.hosts, Probes: service.Endpoints(running.Metrics, running.Ready)}
	served := make(chan error, 1)
	go func() { served <- site.Serve(ctx, listener) }()

	const patience = 30 * time.Second
	settling, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := running.Settle(settling); ctx.Err() != nil || errors.Is(err, stack.ErrFailed) {
		return err
	} else if err != nil {
		warn(cmd, fmt.Sprintf("not settled after %s, and still trying: %v", patience, err))
	}
	fmt.Fprintln(stdout)
	Run(ctx, []string{"get", "--all-namespaces", "--postgres-url", running.PostgresURL, "--cluster", running.Cluster}, nil, stdout, stderr)
	fmt.Fprintln(stdout, "\nThe web pages are at", browseAt(listener))
	printNextSteps(stdout, running, config)

	select {
	case err := <-running.Failed():
		return err
	case err := <-served:
		return err
	case <-ctx.Done():
		fmt.Fprintln(stderr, "\nStopping ...")
		return nil
	}
}

func printNextSteps(w io.Writer, running *stack.Stack, config stack.Config) {
	self := stack.ShellWord(os.Args[0])
	fmt.Fprintf(w, "\nTry these in another terminal, in this folder:\n\n  . %s\n", stack.ShellWord(running.EnvFile))
	if config.Kubeconfig != "" {
		mode := "Nothing is written to the cluster (shadow mode)."
		if len(config.Write) > 0 {
			mode = "Writing " + strings.Join(config.Write, ", ") + " to the cluster."
		}
		fmt.Fprintf(w, "  %[1]s status\n  %[1]s get -A --unhealthy\n  %[1]s diff\n\n%s", self, mode)
	} else {
		fmt.Fprintf(w, `
  # Break a DNS record, and ask why its policy changed
  kubectl -n shop patch dnsrecord storefront-www --subresource status --type json \
    -p '[{"op": "replace", "path": "/status/conditions/0/status", "value": "False"}]'
  %[1]s why dnspolicy/web -n shop

  # Relabel a node, and see it get a firewall
  kubectl label node build-1 role=worker --overwrite
  %[1]s history ingressnodefirewallnodestate/build-1

  # Query the audit trail
  psql "$STATUSFOLD_POSTGRES_URL" -c 'SELECT h.valid_from, h.kind, h.name, e.kind AS cause, e.name, e.actor
    FROM audit.status_history h JOIN audit.events e ON (e.cluster, e.seq) = (h.cluster, h.cause_seq)
    ORDER BY h.seq DESC LIMIT 5'
`, self)
	}
	fmt.Fprintf(w, "\nThe services log to %s. Ctrl-C stops everything.\n", running.LogFile)
}
