package aggregate

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/internal/query/audit"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

func TestRetentionFlag(t *testing.T) {
	const day, refused = 24 * time.Hour, -1
	for text, want := range map[string]time.Duration{
		"90d": 90 * day, "1d12h": 36 * time.Hour, "2w": 14 * day, "1y": 365 * day, "1.5h": 90 * time.Minute, "2160h0m0s": 90 * day, "0": 0,
		"90": refused, "-1h": refused, "10ms": refused, "3 months": refused, "": refused, "9999999d": refused,
	} {
		var got Retention
		if err := got.Set(text); err != nil {
			got.keep = new(time.Duration(refused))
		}
		if *got.keep != want {
			t.Errorf("%q gives %s, want %s", text, *got.keep, want)
		}
	}
}

// noisyNode neither compresses, nor repeats the version before.
func noisyNode() event.Change {
	var noise strings.Builder
	for range 50 {
		noise.WriteString(rand.Text())
	}
	return change(`{apiVersion: v1, kind: Node, metadata: {name: a, uid: a1}, status: {noise: x%s}}`, noise.String())
}

func TestATableThatAutovacuumHeldIsVacuumedLater(t *testing.T) {
	h, w := newHub(t), oneNode()
	h.start(nil, "--retention-size=8Mi")
	h.publish("local", w)
	h.await(`SELECT (checkpoint ->> 'counter')::bigint = $1 FROM statusfold.clusters`, w.counter)
	autovacuum := ensure.Value(h.db.Pool.Begin(t.Context()))(t)
	defer autovacuum.Rollback(t.Context())
	ensure.Value(autovacuum.Exec(t.Context(), `LOCK statusfold.log IN SHARE UPDATE EXCLUSIVE MODE`))(t)
	for range 4500 {
		w.upsert(noisyNode())
	}
	h.publish("local", w)
	h.await(`SELECT (checkpoint ->> 'counter')::bigint = $1 FROM statusfold.clusters`, w.counter)
	const isVacuumed = `SELECT vacuum_count > 0 FROM pg_stat_user_tables WHERE relname = $1`
	testenv.EventuallyEqual(t, "the cut-off that is due", time.Time{}, func() time.Time {
		return ensure.Value(h.db.SizeCutOff(t.Context(), 8<<20))(t)
	})
	h.await(isVacuumed, "seals")
	ensure.OK(t, autovacuum.Rollback(t.Context()))
	h.await(isVacuumed, "log")
}

func TestTheDatabaseLevelsOffAtItsSizeLimit(t *testing.T) {
	t.Parallel()
	// On a server of its own: other tests' snapshots keep rows from being vacuumed.
	server := ensure.Value(local.StartPostgres(t.Context(), testenv.Options(t)))(t)
	t.Cleanup(func() { ensure.OK(t, server.Close()) })
	h, w := newHubOn(t, server.URL()), oneNode()
	h.start(nil, "--retention-size=8Mi")
	const limit, rounds, changes = 8 << 20, 20, 400
	const size = `SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relnamespace = 'statusfold'::regnamespace AND relkind = 'r'`
	for range rounds {
		for range changes {
			w.upsert(noisyNode())
		}
		h.publish("local", w)
		h.await(`SELECT (checkpoint ->> 'counter')::bigint = $1 FROM statusfold.clusters`, w.counter)
		// A round is a fourteenth of the limit, which no real database gains between two checks.
		testenv.EventuallyEqual(t, "the cut-off that is due", time.Time{}, func() time.Time {
			return ensure.Value(h.db.SizeCutOff(t.Context(), limit))(t)
		})
	}
	var onDisk, kept int
	ensure.OK(t, h.db.Pool.QueryRow(t.Context(), `SELECT (`+size+`)::bigint, count(*) FROM audit.events`).Scan(&onDisk, &kept))
	if onDisk > limit || kept < rounds*changes/5 {
		t.Errorf("the tables take %d bytes under a limit of %d, and have kept %d of %d changes", onDisk, limit, kept, rounds*changes)
	}
}

func TestAFullDiskShowsInTheMetricsAndInAnswers(t *testing.T) {
	h, w := newHub(t), oneNode()
	aggregator := h.start(nil)
	h.publish("local", w)
	h.awaitObject("local", "a")
	h.exec(`CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN RAISE disk_full USING MESSAGE = 'No space left on device'; END $$;
		CREATE TRIGGER full_disk BEFORE INSERT ON statusfold.log EXECUTE FUNCTION refuse()`)
	w.upsert(node("b", "b1", "x"))
	h.publish("local", w)
	aggregator.awaitSeries(t, "statusfold_database_up", "statusfold_database_up 0")
	h.exec(`UPDATE statusfold.clusters SET watermark = now() - interval '1 minute'`)
	caveats := ensure.Value(audit.New(h.db.Pool).Caveats(t.Context(), "local", audit.Moment(time.Time{})))(t)
	if said := fmt.Sprint(caveats); !strings.Contains(said, "No space left on device") || strings.Contains(said, "watcher") {
		t.Errorf("the caveats are %s", said)
	}

	h.exec(`DROP TRIGGER full_disk ON statusfold.log`)
	w.send(event.Message{Type: event.Heartbeat})
	h.publish("local", w)
	h.awaitObject("local", "b")
	aggregator.awaitSeries(t, "statusfold_database_up", "statusfold_database_up 1")
}
