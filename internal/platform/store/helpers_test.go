package store_test

import (
	"net/url"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/platform/store"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

const cluster = "paris"

var (
	start   = time.Date(2026, 1, 5, 3, 0, 0, 0, time.UTC)
	podKind = event.GroupKind{Kind: "Pod"}
)

// open connects as an aggregator does.
func open(tb testing.TB, url string) *store.Store {
	db := ensure.Value(store.Open(url, store.Writable))(tb)
	tb.Cleanup(db.Close)
	return db
}

// execute runs statements, one by one, in a session of their own.
func execute(tb testing.TB, url string, statements ...string) {
	tb.Helper()
	conn := ensure.Value(pgx.Connect(tb.Context(), url))(tb)
	defer conn.Close(tb.Context())
	for _, statement := range statements {
		ensure.Value(conn.Exec(tb.Context(), statement))(tb)
	}
}

func edited(tb testing.TB, address string, edit func(*url.URL)) string {
	parsed := ensure.Value(url.Parse(address))(tb)
	edit(parsed)
	return parsed.String()
}

// script stores made-up records and outputs, a minute apart, with no engine.
type script struct {
	tb    testing.TB
	db    *store.Store
	lease *store.Lease
	batch store.Batch
	seq   int64
}

func newScript(tb testing.TB, url string) *script {
	s := &script{tb: tb, db: open(tb, url)}
	ensure.OK(tb, s.db.Migrate(tb.Context()))
	s.takeOver()
	return s
}

func (s *script) takeOver() {
	s.lease = ensure.Value(s.db.Acquire(s.tb.Context(), cluster, "aggregator"))(s.tb)
	s.seq, s.batch = s.lease.Seq, store.Batch{}
}

func (s *script) now() time.Time { return start.Add(time.Duration(s.seq) * time.Minute) }

// put logs a Pod or, with no object, its deletion.
func (s *script) put(name, object string) {
	s.seq++
	rec := event.Record{Seq: s.seq, At: s.now(), Op: event.OpDelete, Change: event.Change{Key: podKind.Key("shop", name)}}
	if object != "" {
		rec.Op, rec.Object = event.OpUpsert, []byte(object)
	}
	s.batch.Records = append(s.batch.Records, rec)
}

// output gives the last record a version of a Pod's output, which no body ends.
func (s *script) output(role fold.Role, name, body, notes string, changed bool) {
	out := fold.Output{Projection: "test", Role: role, ID: fold.ID{Key: podKind.Key("shop", name)}, Seq: s.seq, At: s.now(), Cause: s.seq, Changed: changed}
	if body != "" {
		out.Body, out.BodyHash, out.Health = []byte(body), fold.HashOf([]byte(body)), fold.Bad
	}
	if notes != "" {
		out.Notes, out.NotesHash = []byte(notes), fold.HashOf([]byte(notes))
	}
	s.batch.Outputs = append(s.batch.Outputs, out)
}

func (s *script) tryCommit() error {
	batch := s.batch
	s.batch = store.Batch{}
	batch.Seq, batch.Checkpoint, batch.Watermark, batch.Current, batch.Unknown = s.seq, []byte("{}"), s.now(), []string{}, []fold.UnknownKind{}
	return s.lease.Commit(s.tb.Context(), &batch)
}

func (s *script) commit() {
	s.tb.Helper()
	ensure.OK(s.tb, s.tryCommit())
}

func (s *script) rows(sql string) []string {
	s.tb.Helper()
	rows, _ := s.db.Pool.Query(s.tb.Context(), "SELECT q::text FROM ("+sql+") q ORDER BY 1")
	return ensure.Value(pgx.CollectRows(rows, pgx.RowTo[string]))(s.tb)
}

// useEverything inserts, updates and deletes in the tables of the aggregator and of the writer.
func (s *script) useEverything() {
	s.tb.Helper()
	for _, object := range []string{`{"a":1}`, `{"a":2}`, ""} {
		s.put("web", object)
		s.output(fold.RoleStatus, "web", object, object, true)
		s.batch.Gaps = []store.GapChange{{Kind: podKind, At: s.now(), Reason: object}}
		s.batch.Refusals = []store.Refusal{{At: s.now()}}
		s.commit()
		outcome := store.Outcome{Role: fold.RoleStatus, Sync: store.Drifted, Drifting: true, Live: []byte(object), At: s.now()}
		if object == "" {
			outcome = store.Outcome{Role: fold.RoleStatus, Sync: store.Gone, Agrees: true, At: s.now()}
		}
		ensure.OK(s.tb, s.db.SaveReport(s.tb.Context(), cluster, &store.Report{Comparing: true, Outcomes: []store.Outcome{outcome}, Writes: []store.Write{{At: s.now()}}}))
	}
	deleted := ensure.Value(s.lease.Retain(s.tb.Context(), s.now().Add(time.Hour)))(s.tb)
	for _, table := range []string{"log", "versions", "gaps", "drift", "writes", "refusals"} {
		if deleted[table] == 0 {
			s.tb.Fatalf("retention deleted nothing from %s", table)
		}
	}
}
