package watch

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/spf13/pflag"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/platform/bus"
	"github.com/statusfold/statusfold/internal/platform/kube"
	"github.com/statusfold/statusfold/internal/platform/service"
	"github.com/statusfold/statusfold/internal/projection"
)

// Config is the watcher's flags.
type Config struct {
	Kube     kube.Config
	NATS     bus.Config
	Settings event.Settings
}

// AddFlags declares the flags, and so sets the defaults.
func (c *Config) AddFlags(flags *pflag.FlagSet) {
	c.Kube.AddFlags(flags)
	c.NATS.AddFlags(flags)
	AddSettingsFlags(flags, &c.Settings)
}

// AddSettingsFlags declares the flags that affect a fold.
func AddSettingsFlags(flags *pflag.FlagSet, s *event.Settings) {
	flags.StringSliceVar(&s.Projections, "projections", []string{"all"}, "projections to run: "+strings.Join(projection.Names(), ", ")+", or all")
	flags.StringSliceVar(&s.Conditions, "conditions", []string{"managedresources.resources.gardener.cloud"},
		"resources, as kubectl names them, whose condition changes are recorded")
	flags.StringSliceVar(&s.NegativePolarity, "negative-polarity", nil, "condition types for which False is healthy")
	projection.AddFlags(flags, s)
}

// Build checks the flags, and returns a watcher that has not started.
func (c *Config) Build(log *slog.Logger, registry prometheus.Registerer) (service.Service, error) {
	log = log.With("cluster", c.Kube.Cluster)
	w := &Watcher{cluster: c.Kube.Cluster, settings: c.Settings, log: log, health: service.NewHealth(log, kube.Part),
		metrics: newMetrics(registry, c.Kube.Cluster), controls: make(chan bus.Control, 16), reconnected: service.NewSignal()}
	var err error
	if w.settings.Projections, err = projection.Choose(c.Settings.Projections); err != nil {
		return nil, fmt.Errorf("--projections: %w", err)
	}
	w.settings.Conditions, w.settings.NegativePolarity = asSet(c.Settings.Conditions), asSet(c.Settings.NegativePolarity)
	if w.kube, err = c.Kube.Connect("watcher"); err != nil {
		return nil, err
	}
	w.bus, err = c.NATS.Connect("watcher", log, nats.CustomInboxPrefix(bus.WatcherInbox(w.cluster)),
		nats.ReconnectHandler(func(*nats.Conn) { w.reconnected.Send() }))
	return w, err
}

// asSet keeps the way that a list was typed from counting as a change of settings.
func asSet(list []string) []string {
	var set []string
	for _, item := range list {
		if item = strings.TrimSpace(item); item != "" {
			set = append(set, item)
		}
	}
	slices.Sort(set)
	return slices.Compact(set)
}

type metrics struct {
	published, failures, epochs prometheus.Counter
	queued                      prometheus.Gauge
}

func newMetrics(registry prometheus.Registerer, cluster string) *metrics {
	with := promauto.With(prometheus.WrapRegistererWith(prometheus.Labels{"cluster": cluster}, registry))
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	return &metrics{
		published: counter("statusfold_watcher_published_total", "Messages stored in JetStream, heartbeats included."),
		failures:  counter("statusfold_watcher_publish_failures_total", "Attempts to publish that failed."),
		epochs:    counter("statusfold_watcher_epochs_total", "Epochs opened."),
		queued:    with.NewGauge(prometheus.GaugeOpts{Name: "statusfold_watcher_queued", Help: "Messages that wait to be published."}),
	}
}
