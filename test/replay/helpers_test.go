// Package replay_test tries verify, rebuild, retention, forget and plan on the real pipeline.
package replay_test

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"

	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/pipeline/aggregate"
	"github.com/statusfold/statusfold/internal/ui/cli"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
	"github.com/statusfold/statusfold/test/testenv/pipeline"
)

// story is one pipeline, and the test that its steps belong to.
type story struct {
	*pipeline.Pipeline
	t *testing.T
}

// run runs a command on the pipeline's database, and returns its standard output.
func (s story) run(stdin, command string, status int, wants ...string) string {
	s.t.Helper()
	var stdout, stderr strings.Builder
	got := cli.Run(s.t.Context(), append(strings.Fields(command), "--postgres-url", s.PostgresURL), strings.NewReader(stdin), &stdout, &stderr)
	printed := stdout.String() + stderr.String()
	if got != status {
		s.t.Fatalf("%s exited with %d, want %d:\n%s", command, got, status, printed)
	}
	for _, want := range wants {
		if !strings.Contains(printed, want) {
			s.t.Fatalf("%s did not say %q:\n%s", command, want, printed)
		}
	}
	return stdout.String()
}

func (s story) exec(sql string) {
	s.t.Helper()
	tag, err := s.Store.Pool.Exec(s.t.Context(), sql)
	if err != nil || tag.RowsAffected() == 0 {
		s.t.Fatalf("%s: changed %d rows: %v", sql, tag.RowsAffected(), err)
	}
}

// aggregateWith runs another build's aggregator until stop is called.
func (s story) aggregateWith(projections []*fold.Projection) (stop func()) {
	config, flags := aggregate.Config{Projections: projections}, pflag.NewFlagSet("aggregator", pflag.ContinueOnError)
	config.AddFlags(flags)
	ensure.OK(s.t, flags.Parse([]string{"--postgres-url", s.PostgresURL, "--nats-url", s.NATSURL}))
	aggregator, err := config.Build(slog.New(slog.NewTextHandler(s.t.Output(), &slog.HandlerOptions{Level: slog.LevelError})), prometheus.NewRegistry())
	ensure.OK(s.t, err)
	ctx, cancel := context.WithCancel(s.t.Context())
	ended := make(chan error, 1)
	go func() { ended <- aggregator.Run(ctx) }()
	stop = sync.OnceFunc(func() { cancel(); ensure.OK(s.t, <-ended) })
	s.t.Cleanup(stop)
	testenv.Eventually(s.t, "the aggregator is ready", aggregator.Ready)
	return stop
}
