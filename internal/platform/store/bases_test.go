package store_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/statusfold/statusfold/internal/platform/store"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

// podOf returns a Pod of the ReplicaSet "web", as Postgres prints jsonb. Most of it never changes.
func podOf(name, release, phase string) string {
	return fmt.Sprintf(`{"spec": {"note": %q}, "status": {"phase": %q}, "metadata": {"name": %q, "labels": {"release": %q}, "ownerReferences": [{"name": "web"}]}}`,
		strings.Repeat("Grüße aus Köln. ", 50), phase, name, release)
}

// expectObjects reads the live objects both in SQL and as a takeover does.
func (s *script) expectObjects(want ...string) {
	s.tb.Helper()
	slices.Sort(want)
	var inSQL, loaded []string
	ensure.OK(s.tb, s.db.Pool.QueryRow(s.tb.Context(), `SELECT array_agg(object::text) FROM audit.current_contents`).Scan(&inSQL))
	for _, rec := range ensure.Value(store.LoadState(s.tb.Context(), s.db.Pool, cluster, s.seq))(s.tb).Records {
		loaded = append(loaded, string(rec.Object))
	}
	ensure.Equal(s.tb, "the objects in SQL", want, slices.Sorted(slices.Values(inSQL)))
	ensure.Equal(s.tb, "the objects of a takeover", want, slices.Sorted(slices.Values(loaded)))
}

func TestVersionsAndSiblingsAreStoredAsPatchesAndReadWhole(t *testing.T) {
	t.Parallel()
	s := newScript(t, testenv.Postgres(t))
	s.put("a", podOf("a", "1", "Pending"))
	s.put("b", podOf("b", "1", "Läuft"))
	s.commit()
	s.takeOver()
	s.put("b", podOf("b", "2", "Läuft"))
	s.put("a", podOf("a", "1", "Pending")) // an empty difference
	s.commit()
	ensure.Equal(t, "the bases", []string{"(1,)", "(2,1)", "(3,1)", "(4,1)"}, s.rows(`SELECT seq, base FROM statusfold.log`))
	s.expectObjects(podOf("a", "1", "Pending"), podOf("b", "2", "Läuft"))
	ensure.Equal(t, "the events", []string{"(1,Pending,)", "(2,Läuft,)", "(3,Läuft,1)", "(4,Pending,1)"},
		s.rows(`SELECT seq, object #>> '{status,phase}', previous #>> '{metadata,labels,release}' FROM audit.events`))
	ensure.Equal(t, "the labels", []string{"(1,1)", "(2,1)", "(3,2)", "(4,1)"}, s.rows(`SELECT seq, labels ->> 'release' FROM audit.labels`))
}

func TestABaseOutlastsItsRecordsBuffer(t *testing.T) {
	t.Parallel()
	s := newScript(t, testenv.Postgres(t))
	s.put("a", podOf("a", "1", "Pending"))
	buffer := s.batch.Records[0].Object
	s.commit()
	copy(buffer, podOf("b", "2", "Running")) // as the next bundle does
	s.put("b", podOf("b", "2", "Running"))
	s.commit()
	s.expectObjects(podOf("a", "1", "Pending"), podOf("b", "2", "Running"))
}

func TestRetentionKeepsABaseForAsLongAsItIsUsed(t *testing.T) {
	t.Parallel()
	s := newScript(t, testenv.Postgres(t))
	retain := func() []string {
		s.commit()
		ensure.Value(s.lease.Retain(t.Context(), s.now().Add(time.Second)))(t)
		return s.rows(`SELECT seq FROM statusfold.log`)
	}
	s.put("a", podOf("a", "1", "Running"))
	s.put("b", podOf("b", "1", "Pending"))
	s.put("a", "")
	s.put("b", podOf("b", "1", "Running"))
	ensure.Equal(t, "the base, its deletion and its patch", []string{"(1)", "(3)", "(4)"}, retain())
	s.expectObjects(podOf("b", "1", "Running"))

	s.put("b", "")
	ensure.Equal(t, "once no patch is left", []string{"(5)"}, retain())
	s.put("c", podOf("c", "1", "Running"))
	s.commit()
	s.expectObjects(podOf("c", "1", "Running"))
}

func TestAnEditOfALargeObjectTakesLittleDisk(t *testing.T) {
	t.Parallel()
	const edits, limit = 150, 10 << 10
	s := newScript(t, testenv.Postgres(t))
	size := func() (bytes int) {
		ensure.OK(t, s.db.Pool.QueryRow(t.Context(), `SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
			WHERE relnamespace = 'statusfold'::regnamespace AND relkind = 'r'`).Scan(&bytes))
		return bytes
	}
	items := make([]string, 26_000)
	for i := range items {
		items[i] = `"` + rand.Text() + `"` // which does not compress
	}
	object := func() string { return `{"items": [` + strings.Join(items, ", ") + `]}` }
	before := size()
	for edit := range edits {
		items[edit*171] = `"edited"`
		s.put("large", object())
		if edit%10 == 9 {
			s.commit()
			s.takeOver()
		}
	}
	s.expectObjects(object())
	each := (size() - before) / edits
	t.Logf("an edit of an object of %d bytes takes %d", len(object()), each)
	if each > limit {
		t.Errorf("that is over %d", limit)
	}
}
