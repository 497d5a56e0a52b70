package store_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/platform/store"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

var healthRoles = []fold.Role{fold.RoleState, fold.RoleCause, fold.RoleIncident, fold.RoleImpact}

func TestTheLiveTablesFollowTheHistoryInBatchesOfAnySize(t *testing.T) {
	t.Parallel()
	s, random := newScript(t, testenv.Postgres(t)), rand.New(rand.NewPCG(1, 2))
	exists := map[string]bool{}
	for round := range 40 {
		for range 1 + random.IntN(12) {
			name, body := fmt.Sprint("pod-", random.IntN(4)), fmt.Sprintf(`{"n":%d}`, random.IntN(3))
			changed := !exists[name] || random.IntN(2) == 0
			if exists[name] && random.IntN(3) == 0 {
				body, changed = "", true
			}
			exists[name] = body != ""
			s.put(name, body)
			s.output(fold.RoleState, name, body, body, changed)
			s.output(fold.RoleCause, name, body, "", changed)
		}
		s.commit()
		if round%10 == 9 {
			ensure.Value(s.lease.Retain(t.Context(), s.now().Add(-5*time.Minute)))(t)
		}
		for _, table := range []string{"live_subjects", "live_outputs"} {
			ensure.Equal(t, table, s.rows("SELECT * FROM statusfold.due_"+table), s.rows("SELECT * FROM statusfold."+table))
		}
	}
}

func TestHealthStaysOutOfTheReleasedViewsTheCensusAndTheFeed(t *testing.T) {
	t.Parallel()
	s := newScript(t, testenv.Postgres(t))
	feed := ensure.Value(s.db.OpenFeed(t.Context(), cluster))(t)
	defer feed.Close(t.Context())
	for _, body := range []string{`{"state":"degraded"}`, `{"state":"healthy"}`} {
		s.put("web", "{}")
		s.output(fold.RoleStatus, "web", body, "{}", true)
		s.output(fold.RoleObserved, "seen", body, "{}", true)
		for _, role := range healthRoles {
			s.output(role, "judged", body, "", true)
		}
		s.commit()
		update := ensure.Value(feed.Read(t.Context()))(t)
		if len(update.Outputs) != 1 || update.Outputs[0].Role != fold.RoleStatus {
			t.Errorf("the writer read %+v, want the status alone", update.Outputs)
		}
	}
	for view, want := range map[string]string{"outputs": "(2)", "output_versions": "(4)", "status_history": "(4)", "current_status": "(2)", "status_at(now())": "(2)"} {
		ensure.Equal(t, "rows of audit."+view, []string{want}, s.rows("SELECT count(*) FROM audit."+view))
	}
	census := ensure.Value(s.db.TakeCensus(t.Context(), "aggregator", 10))(t)
	ensure.Equal(t, "outputs and unhealthy objects counted", [2]int{2, 2}, [2]int{len(census.Outputs), len(census.Unhealthy)})
	s.takeOver()
	loaded := ensure.Value(store.LoadState(t.Context(), s.db.Pool, cluster, s.seq))(t)
	ensure.Equal(t, "outputs that a takeover loads", 6, len(loaded.Outputs))
}

func TestRetentionKeepsWhatReachesPastTheCutOff(t *testing.T) {
	t.Parallel()
	s := newScript(t, testenv.Postgres(t))
	step := func(role fold.Role, name, body, notes string, changed bool) {
		s.put("web", "{}")
		s.output(role, name, body, notes, changed)
	}
	step(fold.RoleIncident, "over", `{"ended":"2026-01-01T00:00:00Z"}`, "", true)
	step(fold.RoleIncident, "over", "", "", true)
	step(fold.RoleState, "web", `{"state":"healthy"}`, "{}", true)
	step(fold.RoleState, "web", `{"state":"degraded"}`, `{"message":"1"}`, true)
	step(fold.RoleState, "web", `{"state":"degraded"}`, `{"message":"2"}`, false)
	step(fold.RoleState, "web", `{"state":"degraded"}`, `{"message":"3"}`, false)
	step(fold.RoleIncident, "closing", `{"opened":"2026-01-01T00:00:00Z"}`, "", true)
	step(fold.RoleIncident, "closing", `{"ended":"2026-01-02T00:00:00Z"}`, "", true)
	cutOff := s.now().Add(time.Second)
	step(fold.RoleIncident, "closing", "", "", true)
	s.commit()
	ensure.Value(s.lease.Retain(t.Context(), cutOff))(t)
	ensure.Equal(t, "the versions kept", []string{"(closing,7,t)", "(closing,8,t)", "(closing,9,f)", "(web,4,t)", "(web,6,t)"}, s.rows(`
		SELECT name, seq, EXISTS (SELECT FROM statusfold.documents WHERE hash = body_hash)
		FROM statusfold.versions JOIN statusfold.outputs ON id = output_id`))
}

func TestThePresentReadsNoTableOfNamesThatGrows(t *testing.T) {
	t.Parallel()
	s := newScript(t, testenv.Postgres(t))
	for _, view := range []string{"current_status", "current_objects", "kinds"} {
		rows, _ := s.db.Pool.Query(t.Context(), "EXPLAIN SELECT * FROM audit."+view)
		plan := strings.Join(ensure.Value(pgx.CollectRows(rows, pgx.RowTo[string]))(t), "\n")
		for _, table := range []string{"outputs", "subjects", "versions"} {
			if strings.Contains(plan, " on "+table) {
				t.Errorf("audit.%s reads %s:\n%s", view, table, plan)
			}
		}
	}
}

func TestANewDatabaseKeeps90DaysUntilAFlagSaysOtherwise(t *testing.T) {
	t.Parallel()
	db := newScript(t, testenv.Postgres(t)).db
	ensure.Equal(t, "the default", 90*24*time.Hour, ensure.Value(db.Retention(t.Context(), nil))(t))
	ensure.Equal(t, "a choice", 365*24*time.Hour, ensure.Value(db.Retention(t.Context(), new(365*24*time.Hour)))(t))
	ensure.Equal(t, "with the flag taken away", 0, ensure.Value(db.Retention(t.Context(), nil))(t))
}

func TestTheLiveTablesStaySmallAsObjectsComeAndGo(t *testing.T) {
	t.Parallel()
	// On a server of its own: other tests' snapshots keep rows from being vacuumed.
	s := newScript(t, ownServer(t).URL())
	var pages []string
	for round := range 4 {
		for _, object := range []string{"{}", ""} {
			for i := range 2000 {
				s.put(fmt.Sprintf("pod-%d-%04d", round, i), object)
			}
			s.commit()
		}
		ensure.OK(t, s.lease.Tidy(t.Context()))
		pages = append(pages, s.rows(`SELECT pg_relation_size('statusfold.live_subjects')`)...)
	}
	ensure.Equal(t, "the size after the last round", pages[0], pages[3])
}

func TestThePlannerKnowsOfAFirstSyncBeforeAutovacuumComes(t *testing.T) {
	t.Parallel()
	const events = 10_000
	url := testenv.Postgres(t)
	s := newScript(t, url)
	execute(t, url, `ALTER TABLE statusfold.log SET (autovacuum_enabled = false)`,
		`ALTER TABLE statusfold.subjects SET (autovacuum_enabled = false)`)
	for i := range events {
		s.put(fmt.Sprint("pod-", i/5), fmt.Sprintf(`{"version":%d}`, i))
	}
	s.commit()
	ensure.OK(t, s.lease.Tidy(t.Context()))
	var plans []struct {
		Plan struct {
			Rows int `json:"Plan Rows"`
		}
	}
	ensure.OK(t, s.db.Pool.QueryRow(t.Context(),
		`EXPLAIN (FORMAT JSON) SELECT FROM audit.events WHERE kind = 'Pod'`).Scan(&plans))
	if expected := plans[0].Plan.Rows; expected < events/2 {
		t.Errorf("it expects %d of %d events", expected, events)
	}
}
