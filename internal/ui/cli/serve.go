package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"

	"github.com/statusfold/statusfold/internal/platform/service"
	"github.com/statusfold/statusfold/internal/platform/store"
	"github.com/statusfold/statusfold/internal/ui/web"
)

func newServe() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve status and history as read-only web pages, and as JSON",
		Long: `Serves an overview, each object's timeline and each node's firewall rules, for every
cluster in the database. The same data is JSON under /api/v1. It reads only schema audit.

There is no login: whoever reaches the address can read everything. Keep it on
loopback, or put an authenticating proxy in front.`,
		Example: "  statusfold serve\n  statusfold serve --listen 127.0.0.1:9000 --allow-host status.example.com",
		Args:    cobra.NoArgs,
	}
	database, pages, kubectl := databaseFlag(cmd), pageFlags(cmd), kubectlFlags(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		// Like the services, it may start before its database, and is unready until then.
		db, err := store.Open(database.url)
		if database.url == "" {
			db, err = database.open(ctx)
		}
		if err != nil {
			return err
		}
		defer db.Close()
		listener, err := pages.listen(ctx)
		if err != nil {
			return err
		}
		site := &web.Site{DB: db, Modules: modulePages(), Log: slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil)), Hosts: pages.hosts}
		if err := kubectl.start(ctx, site.Log, asItself(db)); err != nil {
			return err
		}
		site.Probes = service.Endpoints(prometheus.DefaultGatherer, site.Ready)
		fmt.Fprintln(cmd.OutOrStdout(), "The web pages are at", browseAt(listener))
		_ = site.Ready() // it logs the cause, so that a wrong URL shows at once
		return site.Serve(ctx, listener)
	}
	return cmd
}

// pageOptions is the flags that say where the web pages are served.
type pageOptions struct {
	address string
	hosts   []string
	cmd     *cobra.Command
}

func pageFlags(cmd *cobra.Command) *pageOptions {
	p := &pageOptions{cmd: cmd}
	cmd.Flags().StringVar(&p.address, "listen", "127.0.0.1:8088", "address of the web pages, /metrics, /healthz and /readyz")
	cmd.Flags().StringSliceVar(&p.hosts, "allow-host", nil, "host names to answer to besides localhost, such as a proxy's")
	return p
}

func (p *pageOptions) listen(ctx context.Context) (net.Listener, error) {
	// An empty address would listen on every interface.
	if _, _, err := net.SplitHostPort(p.address); err != nil {
		return nil, fmt.Errorf("--listen: write %q as HOST:PORT, as in 127.0.0.1:8088", p.address)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", p.address)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		warn(p.cmd, "the pages have no login, and "+p.address+" is not loopback: let only an authenticating proxy reach it")
	}
	return listener, nil
}

// listenAnywhere takes a free port if the default one is busy.
func (p *pageOptions) listenAnywhere(ctx context.Context) (net.Listener, error) {
	listener, err := p.listen(ctx)
	if errors.Is(err, syscall.EADDRINUSE) && !p.cmd.Flags().Changed("listen") {
		p.address = "127.0.0.1:0"
		return p.listen(ctx)
	}
	return listener, err
}

func browseAt(listener net.Listener) string {
	address := listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		return fmt.Sprintf("http://localhost:%d/", address.Port)
	}
	return "http://" + address.String() + "/"
}
