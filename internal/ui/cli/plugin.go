package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/statusfold/statusfold/internal/platform/store"
	"github.com/statusfold/statusfold/internal/platform/tunnel"
)

const installedIn = "statusfold-namespace"

// asPlugin fits the command line to the name that the program was run by. kubectl runs
// "kubectl-statusfold" for "kubectl statusfold", and "kubectl_complete-statusfold" to complete it.
func asPlugin(root *cobra.Command, program string, args []string) []string {
	switch strings.TrimSuffix(filepath.Base(program), ".exe") {
	case "kubectl_complete-statusfold":
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	case "kubectl-statusfold":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl statusfold"}
		for _, cmd := range root.Commands() {
			cmd.Example = strings.NewReplacer("  statusfold ", "  kubectl statusfold ", "| statusfold ", "| kubectl statusfold ").Replace(cmd.Example)
		}
	default:
		return args
	}
	addPluginFlags(root)
	return args
}

func addPluginFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.String("kubeconfig", "", "the kubeconfig of the cluster where statusfold is installed")
	flags.String("context", "", "the kubeconfig's context to use")
	flags.String(installedIn, "", "where statusfold is installed (default: statusfold, or wherever it is found)")
}

// Commands returns every command, for the docs.
func Commands() *cobra.Command {
	root := newRoot()
	addPluginFlags(root)
	return root
}

// throughKubernetes reports whether a command with no --postgres-url should ask an installed statusfold.
// A stack in this folder comes first, unless a flag points elsewhere.
func throughKubernetes(cmd *cobra.Command, stackFound bool) bool {
	flags := cmd.Flags()
	return flags.Lookup(installedIn) != nil && (!stackFound || flags.Changed("kubeconfig") || flags.Changed("context") || flags.Changed(installedIn))
}

// openTunnel is open, for the statusfold that is installed in the kubeconfig's cluster.
func (c *connection) openTunnel(ctx context.Context) (*store.Store, error) {
	flag := func(name string) string { return c.cmd.Flags().Lookup(name).Value.String() }
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = flag("kubeconfig")
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: flag("context")}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no kubeconfig was found: set KUBECONFIG or --kubeconfig, or else --postgres-url")
	} else if err != nil {
		return nil, fmt.Errorf("loading the kubeconfig: %w", err)
	}
	client, err := tunnel.Find(ctx, config, flag(installedIn))
	if err != nil {
		return nil, err
	}
	if !c.cmd.Flags().Changed("cluster") {
		c.cluster = client.Cluster
	}
	db, err := store.Open(tunnel.PostgresURL, func(pool *pgxpool.Config) {
		// The Pod has chosen the server already.
		pool.ConnConfig.DialFunc, pool.ConnConfig.ValidateConnect = client.Dial, nil
	})
	if err != nil {
		return nil, err
	}
	if err := db.Pool.Ping(ctx); err != nil {
		db.Close()
		if cause, explained := errors.AsType[tunnel.Error](err); explained {
			return nil, cause
		}
		return nil, err
	}
	return db, nil
}

// kubectlOptions is the flags of the other end: the port that "kubectl statusfold" reaches.
type kubectlOptions struct{ address, tokenFile string }

func kubectlFlags(cmd *cobra.Command) *kubectlOptions {
	k := &kubectlOptions{}
	cmd.Flags().StringVar(&k.address, "kubectl-listen", "", "address for 'kubectl statusfold'; whoever has its token reads everything")
	cmd.Flags().StringVar(&k.tokenFile, "kubectl-token-file", "", "file of the token that 'kubectl statusfold' must show")
	return k
}

// start serves sessions until ctx ends, if the flags ask for that.
func (k *kubectlOptions) start(ctx context.Context, log *slog.Logger, connect func(context.Context) (*pgconn.PgConn, error)) error {
	if k.address == "" {
		return nil
	}
	handler, err := tunnel.Server{TokenFile: k.tokenFile, Connect: connect, Log: log}.Handler()
	if err != nil {
		return fmt.Errorf("--kubectl-token-file: %w", err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", k.address)
	if err != nil {
		return fmt.Errorf("--kubectl-listen: %w", err)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }() // it ends only with Close
	return nil
}

// asItself connects as the pool's own role, which must not be one that can change the history.
func asItself(db *store.Store) func(context.Context) (*pgconn.PgConn, error) {
	return func(ctx context.Context) (*pgconn.PgConn, error) {
		var owns bool
		err := db.Pool.QueryRow(ctx, `SELECT pg_has_role(nspowner, 'MEMBER') FROM pg_namespace WHERE nspname = 'audit'`).Scan(&owns)
		if err != nil {
			return nil, err
		} else if owns {
			return nil, errors.New("serve's --postgres-url is the owner's: give it a reader's, from 'statusfold grant reader'")
		}
		return pgconn.ConnectConfig(ctx, &db.Pool.Config().ConnConfig.Config)
	}
}
