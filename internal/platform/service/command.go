// Package service is the frame that the three services share: flags, logs, signals and the HTTP endpoints.
package service

import (
	"context"
	"fmt"
	"log/slog"
	"net/http/pprof"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
)

// Service is a watcher, an aggregator or a writer.
type Service interface {
	// Run waits for what it needs, and works until ctx ends. It returns an error only if waiting cannot help.
	Run(ctx context.Context) error
	// Ready says what the service is waiting for, or returns nil.
	Ready() error
}

// Config is a service's flags.
type Config interface {
	AddFlags(flags *pflag.FlagSet)
	Build(log *slog.Logger, metrics prometheus.Registerer) (Service, error)
}

// Command returns a service's command line.
func Command(name, summary string, config Config) *cobra.Command {
	var listen, level string
	var profiling bool
	cmd := &cobra.Command{
		Use:           name,
		Long:          summary + "\n\nEvery flag is also an environment variable: --log-level is STATUSFOLD_LOG_LEVEL.",
		Version:       Version(),
		Args:          cobra.NoArgs,
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := FlagsFromEnv(cmd.Flags()); err != nil {
				return err
			}
			var threshold slog.Level
			if err := threshold.UnmarshalText([]byte(level)); err != nil {
				return fmt.Errorf("--log-level: %w", err)
			}
			log := slog.New(slog.NewJSONHandler(os.Stderr,
				&slog.HandlerOptions{Level: threshold})).With("service", name)
			klog.SetSlogLogger(log)
			metrics := prometheus.NewRegistry()
			metrics.MustRegister(collectors.NewGoCollector(),
				collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
			s, err := config.Build(log, metrics)
			if err != nil {
				return err
			}
			log.Info("starting", "version", Version())
			group, ctx := errgroup.WithContext(cmd.Context())
			endpoints := Endpoints(metrics, s.Ready)
			if profiling {
				endpoints.HandleFunc("GET /debug/pprof/", pprof.Index)
				endpoints.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
			} else {
				runtime.MemProfileRate = 0 // nothing can read the samples
			}
			group.Go(func() error { return Serve(ctx, listen, endpoints, log) })
			group.Go(func() error { return s.Run(ctx) })
			go PaceCollector(ctx)
			return group.Wait()
		},
	}
	cmd.Flags().StringVar(&listen, "listen", ":8080", "address of /metrics, /healthz and /readyz")
	cmd.Flags().StringVar(&level, "log-level", "info", "debug, info, warn or error")
	cmd.Flags().BoolVar(&profiling, "profiling", false, "serve Go's profiles at /debug/pprof/ on --listen")
	config.AddFlags(cmd.Flags())
	return cmd
}

// Main runs a service's command until SIGTERM or SIGINT, and exits with 2 on an error.
func Main(cmd *cobra.Command) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	err := cmd.ExecuteContext(ctx)
	stop()
	if err != nil {
		slog.New(slog.NewJSONHandler(os.Stderr, nil)).Error("stopped", "service", cmd.Name(), "error", err)
		os.Exit(2)
	}
}

// EnvName returns the environment variable that stands for a flag.
func EnvName(flag string) string {
	return "STATUSFOLD_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// FlagsFromEnv gives each flag that the command line left out its environment variable's value.
func FlagsFromEnv(flags *pflag.FlagSet) error {
	var err error
	flags.VisitAll(func(flag *pflag.Flag) {
		value, set := os.LookupEnv(EnvName(flag.Name))
		// Kubernetes and compose files often set a variable to nothing; only for a list is that a value.
		if _, isList := flag.Value.(pflag.SliceValue); err != nil || !set || flag.Changed || value == "" && !isList {
			return
		}
		if flag.Name == "version" || flag.Name == "help" {
			return
		}
		if invalid := flags.Set(flag.Name, value); invalid != nil {
			err = fmt.Errorf("%s: %w", EnvName(flag.Name), invalid)
		}
	})
	return err
}

// version is set by the linker in release builds.
var version string

// Version names this build.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok {
		return info.Main.Version
	}
	return version
}
