// Package stack runs the three services in one process, on local servers.
package stack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"github.com/statusfold/statusfold/examples"
	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/internal/pipeline/aggregate"
	"github.com/statusfold/statusfold/internal/pipeline/watch"
	"github.com/statusfold/statusfold/internal/pipeline/write"
	"github.com/statusfold/statusfold/internal/platform/kube"
	"github.com/statusfold/statusfold/internal/platform/service"
)

// Config describes a stack.
type Config struct {
	Dir string
	// Kubeconfig names the user's own cluster. If empty, a local one is started and given the examples.
	Kubeconfig string
	Cluster    string
	Settings   event.Settings
	Write      []string
	Progress   io.Writer
}

func (c Config) tools() local.Tools {
	return local.Tools{Dir: filepath.Join(c.Dir, "tools"), Progress: c.Progress}
}

// Stack is running until Close.
type Stack struct {
	Running
	Kubeconfig, LogFile string
	// EnvFile, read by a shell, points kubectl, psql and statusfold at the stack.
	EnvFile string
	Metrics *prometheus.Registry
	Log     *slog.Logger

	services []service.Service
	failed   chan error
	closers  []func()
}

// Start returns once the servers are up and the services have been started.
func Start(ctx context.Context, config Config) (_ *Stack, err error) {
	s := &Stack{Running: Running{Cluster: config.Cluster}, Kubeconfig: config.Kubeconfig,
		Metrics: prometheus.NewRegistry(), failed: make(chan error, 1)}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	lock, err := local.Lock(config.Dir)
	if err != nil {
		return nil, err
	}
	s.onClose(func() { _ = lock.Close() })
	dir, err := stateDir(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := s.openLog(dir); err != nil {
		return nil, err
	}
	if err := s.startServers(ctx, config, dir); err != nil {
		return nil, err
	}
	if err := s.startServices(ctx, config); err != nil {
		return nil, err
	}
	return s, s.advertise(ctx, config)
}

// stateDir keeps each cluster's history apart, whatever its kubeconfig is called.
func stateDir(ctx context.Context, config Config) (string, error) {
	if config.Kubeconfig == "" {
		return filepath.Join(config.Dir, "local"), event.CheckClusterName(config.Cluster)
	}
	client, err := kube.Config{Kubeconfig: config.Kubeconfig, Cluster: config.Cluster}.Connect("up")
	if err != nil {
		return "", err
	}
	if err := client.Identify(ctx); err != nil {
		return "", fmt.Errorf("reaching the cluster in %s: %w", config.Kubeconfig, err)
	}
	return filepath.Join(config.Dir, "cluster-"+filepath.Base(client.UID())), nil
}

func (s *Stack) openLog(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	s.LogFile = filepath.Join(dir, "statusfold.log")
	file, err := os.Create(s.LogFile)
	if err != nil {
		return err
	}
	s.onClose(func() { _ = file.Close() })
	s.Log = slog.New(slog.NewJSONHandler(file, nil))
	klog.SetSlogLogger(s.Log)
	return nil
}

func (s *Stack) startServers(ctx context.Context, config Config, dir string) error {
	in := func(name string) local.Options {
		return local.Options{Dir: filepath.Join(dir, name), Tools: config.tools()}
	}
	var mu sync.Mutex
	adopt := func(server *local.Server) {
		mu.Lock()
		defer mu.Unlock()
		closed := make(chan struct{})
		s.onClose(func() { close(closed); _ = server.Close() })
		go func() {
			select {
			case err := <-server.Crashed():
				s.fail(err)
			case <-closed:
			}
		}()
	}
	group, starting := errgroup.WithContext(ctx)
	group.Go(func() error {
		postgres, err := local.StartPostgres(starting, in("postgres"))
		if err == nil {
			adopt(postgres.Server)
			s.PostgresURL = postgres.URL()
		}
		return err
	})
	group.Go(func() error {
		nats, err := local.StartNATS(starting, in("nats"))
		if err == nil {
			adopt(nats.Server)
			s.NATSURL = nats.URL()
		}
		return err
	})
	if config.Kubeconfig == "" {
		group.Go(func() error {
			cluster, err := local.StartKube(starting, in("kube"))
			if err != nil {
				return err
			}
			adopt(cluster.Server)
			s.Kubeconfig = cluster.Kubeconfig()
			return applyExamples(starting, cluster)
		})
	}
	return group.Wait()
}

func applyExamples(ctx context.Context, cluster *local.Kube) error {
	client, err := local.NewClient(cluster.Config())
	if err != nil {
		return err
	}
	if err := client.InstallCRDs(ctx); err != nil {
		return err
	}
	return client.Apply(ctx, local.KeepExisting, examples.FS)
}

func withDefaults[C service.Config](config C) C {
	config.AddFlags(pflag.NewFlagSet("", pflag.ContinueOnError))
	return config
}

func (s *Stack) startServices(ctx context.Context, config Config) error {
	// The state folder's lock stands in for a Lease.
	cluster := kube.Config{Kubeconfig: s.Kubeconfig, Cluster: config.Cluster}
	aggregator, watcher, writer := withDefaults(&aggregate.Config{}), withDefaults(&watch.Config{}), withDefaults(&write.Config{})
	aggregator.NATS.URL, aggregator.PostgresURL = s.NATSURL, s.PostgresURL
	watcher.NATS.URL, watcher.Kube, watcher.Settings = s.NATSURL, cluster, config.Settings
	writer.PostgresURL, writer.Kube, writer.Write = s.PostgresURL, cluster, config.Write

	s.Metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	var group sync.WaitGroup
	s.onClose(func() { stop(); group.Wait() })
	for name, c := range map[string]service.Config{"aggregator": aggregator, "watcher": watcher, "writer": writer} {
		built, err := c.Build(s.Log.With("service", name), s.Metrics)
		if err != nil {
			return err
		}
		s.services = append(s.services, built)
		group.Go(func() {
			if err := built.Run(running); err != nil {
				s.fail(fmt.Errorf("the %s stopped: %w", name, err))
			}
		})
	}
	return nil
}

// Ready returns nil when all three services are.
func (s *Stack) Ready() error {
	var problems []error
	for _, running := range s.services {
		problems = append(problems, running.Ready())
	}
	return errors.Join(problems...)
}

// ErrFailed marks the end of a server or a service.
var ErrFailed = errors.New("the stack failed")

// Failed delivers the first failure of a server or a service.
func (s *Stack) Failed() <-chan error { return s.failed }

func (s *Stack) fail(err error) {
	select {
	case s.failed <- fmt.Errorf("%w: %w", ErrFailed, err):
	default:
	}
}

func (s *Stack) onClose(closer func()) { s.closers = append(s.closers, closer) }

// Close stops the services, then the servers.
func (s *Stack) Close() {
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}
