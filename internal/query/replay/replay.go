// Package replay folds a stored log again, and compares the result with the stored rows, or rewrites them.
package replay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/platform/store"
	"github.com/statusfold/statusfold/internal/projection"
)

const (
	// stride is how many records, or changes to rows, pass between reports of progress and between writes.
	stride = 4096
	// lostReason is the reason of the gap that records a hole in the log.
	lostReason = "records of the log were lost"
)

// ErrHole stops a rebuild that would forget what lost records caused.
var ErrHole = errors.New("the log has a hole")

// Options says what to replay.
type Options struct {
	Cluster string
	// Projections is nil for those of this build.
	Projections []*fold.Projection
	// AcceptLoss lets a rebuild go on past a hole in the log.
	AcceptLoss bool
	// Found is called for each difference, and Progress now and then. Either may be nil.
	Found    func(Difference)
	Progress func(done, total int64)
}

// Summary is what a replay covered.
type Summary struct {
	Cluster string `json:"cluster"`
	// Since is the time of the starting point.
	Since       time.Time `json:"since"`
	Records     int64     `json:"records"`
	Versions    int64     `json:"versions"`
	Transitions int64     `json:"transitions"`
	Differences int64     `json:"differences"`
}

// Verify compares the stored rows with a replay. It writes nothing, and stops at a hole in the log.
func Verify(ctx context.Context, db *store.Store, options Options) (Summary, error) {
	options.AcceptLoss = false
	summary, err := run(ctx, db, options, func(context.Context, *store.Repair) error { return nil })
	if errors.Is(err, ErrHole) {
		err = nil // it is among the differences
	}
	return summary, err
}

// Rebuild rewrites the stored rows that differ from a replay, all at once or not at all.
func Rebuild(ctx context.Context, db *store.Store, options Options) (summary Summary, err error) {
	err = db.Rewrite(ctx, options.Cluster, func(w *store.Rewriter) error {
		summary, err = run(ctx, db, options, w.Apply)
		return err
	})
	return summary, err
}

type replay struct {
	Options
	summary Summary
	history *store.History
	engine  *fold.Engine
	// seq and at are those of the last record folded.
	seq int64
	at  time.Time

	versions    *store.Stream[store.StoredVersion]
	transitions *store.Stream[store.StoredTransition]
	unsound     map[store.ID]bool
	// expected is compareVersions' scratch space.
	expected map[store.ID]*fold.Output

	repair store.Repair
	apply  func(context.Context, *store.Repair) error
}

func run(ctx context.Context, db *store.Store, options Options, apply func(context.Context, *store.Repair) error) (Summary, error) {
	if options.Projections == nil {
		options.Projections = projection.All()
	}
	r := &replay{Options: options, apply: apply, expected: map[store.ID]*fold.Output{}}
	err := db.ReadHistory(ctx, options.Cluster, func(h *store.History) error {
		r.history, r.seq, r.at = h, h.Start, h.StartAt
		r.summary = Summary{Cluster: h.Cluster, Since: h.StartAt}
		if built := fold.Versions(r.Projections); h.Versions != nil && !maps.Equal(h.Versions, built) {
			return otherVersions(h.Versions, built)
		}
		return r.run(ctx)
	})
	return r.summary, err
}

func otherVersions(logged, built map[string]int) error {
	spell := func(version int) string {
		if version == 0 {
			return "absent"
		}
		return fmt.Sprint("version ", version)
	}
	all := maps.Clone(logged)
	maps.Copy(all, built)
	var others []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if logged[name] != built[name] {
			others = append(others, fmt.Sprintf("%s is %s in the log and %s here", name, spell(logged[name]), spell(built[name])))
		}
	}
	return fmt.Errorf("the log was folded by another build (%s): use the statusfold of the aggregator's release", strings.Join(others, "; "))
}

func (r *replay) run(ctx context.Context) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	records := r.history.Records(ctx, r.Projections)
	r.versions, r.transitions = r.history.StoredVersions(ctx), r.history.StoredTransitions(ctx)
	r.progress()
	if r.unsound, err = r.history.Unsound(ctx); err != nil {
		return fmt.Errorf("checking the documents: %w", err)
	}
	if err := r.restore(ctx); err != nil {
		return err
	}
	r.repair.Unsound = slices.Collect(maps.Keys(r.unsound))
	for {
		rec, err := records.Peek()
		if err != nil {
			return fmt.Errorf("reading the log after record %d: %w", r.seq, err)
		}
		if rec == nil {
			return r.finish(ctx)
		}
		if err := r.bridge(ctx, rec.Seq, rec.At); err != nil {
			return err
		}
		if err := r.fold(ctx, rec); err != nil {
			return err
		}
		records.Skip()
	}
}

func (r *replay) fold(ctx context.Context, rec *store.DecodedRecord) error {
	changes := r.engine.ApplyDecoded(&rec.Record, rec.Decoded)
	r.seq, r.at = rec.Seq, rec.At
	r.summary.Records++
	if err := r.compare(ctx, rec.Seq, &changes); err != nil {
		return err
	}
	if r.summary.Records%stride == 0 || r.repair.Size() > stride {
		return r.flush(ctx)
	}
	return nil
}

// bridge deals with any records that are lost before next. Each stand-in repeats the settings, which changes nothing.
func (r *replay) bridge(ctx context.Context, next int64, at time.Time) error {
	if next == r.seq+1 {
		return nil
	}
	lost := fmt.Sprintf("records %d to %d are lost", r.seq+1, next-1)
	if next == r.seq+2 {
		lost = fmt.Sprintf("record %d is lost", r.seq+1)
	}
	r.found(Difference{Problem: Missing, Row: RowRecord, Seq: r.seq + 1, At: r.at, Detail: lost})
	if !r.AcceptLoss {
		return fmt.Errorf("%w: %s", ErrHole, lost)
	}
	if r.history.Versions == nil {
		return errors.New("the log's version record is lost: restore the database from a backup")
	}
	for kind, state := range r.engine.Kinds() {
		if state.Status != event.Unwatched {
			r.repair.Gaps = append(r.repair.Gaps, store.Gap{Kind: kind, From: r.at, To: at, Reason: lostReason})
		}
	}
	for r.seq+1 < next {
		standIn := event.Record{Seq: r.seq + 1, At: r.at, Op: event.OpSettings, Control: &event.Control{Settings: new(r.engine.Settings())}}
		r.repair.Records = append(r.repair.Records, standIn) // the fold completes the Control that both share
		if err := r.fold(ctx, &store.DecodedRecord{Record: standIn}); err != nil {
			return err
		}
	}
	return nil
}

func (r *replay) finish(ctx context.Context) error {
	if err := r.bridge(ctx, r.history.Head+1, time.Now()); err != nil {
		return err
	}
	if err := r.compare(ctx, pastTheEnd, &fold.Changes{}); err != nil {
		return err
	}
	// The current rows are held to the history, so this would only repeat what is wrong there. A rebuild renews them anyway.
	if r.summary.Differences == 0 {
		if err := r.history.StaleRows(ctx, r.stale); err != nil {
			return fmt.Errorf("comparing the current state: %w", err)
		}
	}
	return r.flush(ctx)
}

func (r *replay) stale(row store.StaleRow) {
	r.found(Difference{Problem: problemOf(row.Due, row.Stored), Row: RowCurrent, Key: row.Key, Seq: row.Seq, At: r.at, Detail: "in " + row.Table})
}

func (r *replay) flush(ctx context.Context) error {
	err := r.apply(ctx, &r.repair)
	r.repair = store.Repair{}
	r.progress()
	return err
}

func (r *replay) progress() {
	if r.Progress != nil {
		r.Progress(r.summary.Records, r.history.Head-r.history.Start)
	}
}

func (r *replay) found(d Difference) {
	r.summary.Differences++
	if r.Found != nil {
		r.Found(d)
	}
}

func (r *replay) idOf(out *fold.Output) store.ID {
	return store.OutputID(r.Cluster, out.Projection, out.Role, out.ID)
}
