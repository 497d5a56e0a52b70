package write

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/statusfold/statusfold/internal/platform/service"
	"github.com/statusfold/statusfold/internal/platform/store"
)

// recorder saves outcomes in batches, so that no write waits for Postgres. It cannot
// grow without bound: while Postgres is away the fold is not current, and nothing is compared.
type recorder struct {
	*Writer
	filled service.Signal

	mu      sync.Mutex
	pending store.Report
}

func newRecorder(w *Writer) *recorder { return &recorder{Writer: w, filled: service.NewSignal()} }

func (r *recorder) outcome(outcome store.Outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending.Outcomes = append(r.pending.Outcomes, outcome)
	r.filled.Send()
}

func (r *recorder) write(write store.Write) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending.Writes = append(r.pending.Writes, write)
	r.filled.Send()
}

func (r *recorder) run(ctx context.Context, comparing func() bool) {
	const part, gather = "recording", 100 * time.Millisecond
	defer r.health.Set(part, nil)
	for service.Sleep(ctx, pollEvery, r.filled) && service.Sleep(ctx, gather, nil) {
		// A save that is cut short may have committed, and would then be made twice.
		saving, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		r.health.Set(part, r.flush(saving, comparing()))
		cancel()
	}
}

func (r *recorder) flush(ctx context.Context, comparing bool) error {
	const most = 5000
	r.mu.Lock()
	report := store.Report{Comparing: comparing, Writing: r.writing,
		Outcomes: slices.Clone(r.pending.Outcomes[:min(len(r.pending.Outcomes), most)]),
		Writes:   slices.Clone(r.pending.Writes[:min(len(r.pending.Writes), most)])}
	r.mu.Unlock()
	if err := r.store.SaveReport(ctx, r.cluster, &report); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending = store.Report{Outcomes: slices.Clone(r.pending.Outcomes[len(report.Outcomes):]), Writes: slices.Clone(r.pending.Writes[len(report.Writes):])}
	if len(r.pending.Outcomes)+len(r.pending.Writes) > 0 {
		r.filled.Send()
	}
	return nil
}
