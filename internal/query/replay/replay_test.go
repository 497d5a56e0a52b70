package replay_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/platform/store"
	"github.com/statusfold/statusfold/internal/projection"
	"github.com/statusfold/statusfold/internal/query/replay"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

// latest selects the last version of an object's output, or of one of its parts.
func latest(column, kind, name, part string) string {
	return `(SELECT v.` + column + ` FROM statusfold.versions v JOIN statusfold.outputs o ON o.id = v.output_id
		WHERE o.cluster = $1 AND (o.kind, o.name, o.part) = ('` + kind + `', '` + name + `', '` + part + `') ORDER BY v.seq DESC LIMIT 1)`
}

func web(column string) string { return latest(column, "DNSPolicy", "web", "") }

func editDocument(hash, from, to string) string {
	return `UPDATE statusfold.documents SET document = replace(document::text, '` + from + `', '` + to + `')::json WHERE cluster = $1 AND hash = ` + hash
}

type damage struct{ name, sql, want string }

const wrongWeb = "wrong version of DNSPolicy shop/web"

// inForceDamages hit outputs that are in force at the log's end.
var inForceDamages = []damage{
	{"a body is altered", editDocument(web("body_hash"), `"True"`, `"False"`), wrongWeb},
	{"notes are altered", editDocument(web("notes_hash"), `good`, `bad`), wrongWeb},
	{"notes are no object", `UPDATE statusfold.documents SET document = '[]' WHERE cluster = $1 AND hash = ` + web("notes_hash"), wrongWeb},
	{"a shared body is lost", `DELETE FROM statusfold.documents WHERE cluster = $1 AND hash = ` + latest("body_hash", "IngressNodeFirewallNodeState", "db-1", ""),
		"wrong version of IngressNodeFirewallNodeState ingress-node-firewall-system/worker-2"},
	{"a part is altered", editDocument(latest("body_hash", "Policy", "etcd-encryption", "osaka"), "NonCompliant", "Compliant"),
		"wrong version of Policy policies/etcd-encryption, part osaka"},
}

var rowDamages = []damage{
	{"a health is altered", `UPDATE statusfold.versions SET health = 'bad' WHERE ctid = ` + web("ctid"), "differs in health"},
	{"a cause is altered", `UPDATE statusfold.versions SET cause_seq = 1 WHERE ctid = ` + web("ctid"), "differs in cause"},
	{"a time is altered", `UPDATE statusfold.versions SET at = at - interval '1 day' WHERE ctid = ` + web("ctid"), "differs in time"},
	{"evidence is altered", `UPDATE statusfold.versions SET reads = '{1}' WHERE ctid = ` + web("ctid"), "differs in evidence"},
	{"a version is lost", `DELETE FROM statusfold.versions WHERE ctid = ` + web("ctid"), "missing version of DNSPolicy shop/web"},
	{"a version is moved past the end", `UPDATE statusfold.versions SET seq = 9999 WHERE ctid = ` + web("ctid"), "extra version of DNSPolicy shop/web at seq 9999"},
	{"an output is renamed", `UPDATE statusfold.outputs SET name = 'other' WHERE cluster = $1 AND kind = 'DNSPolicy' AND name = 'web'`, "differs in name"},
	{"an output is lost", `DELETE FROM statusfold.outputs WHERE cluster = $1 AND kind = 'DNSPolicy' AND name = 'web'`, wrongWeb},
	{"a current status is altered", `UPDATE statusfold.live_outputs SET health = 'bad' WHERE id = ` + web("output_id"), "wrong current row of DNSPolicy shop/web"},
	{"a current status is lost", `DELETE FROM statusfold.live_outputs WHERE id = ` + web("output_id"), "missing current row of DNSPolicy shop/web"},
	{"a current object is made up", `INSERT INTO statusfold.live_subjects VALUES (3, NULL, gen_random_uuid(), false, $1, 'object', '', 'Node', '', 'ghost')`,
		"extra current row of Node ghost"},
	{"transitions are altered", `UPDATE statusfold.transitions SET message = 'fine' WHERE cluster = $1`, "wrong transition of DNSPolicy shop/web"},
	{"first transitions are lost", `DELETE FROM statusfold.transitions WHERE cluster = $1 AND position = 0`, "missing transition of DNSPolicy shop/web"},
	{"transitions were never stored", `WITH gone AS (DELETE FROM statusfold.announcements WHERE cluster = $1) DELETE FROM statusfold.transitions WHERE cluster = $1`,
		"missing transition of DNSPolicy shop/web"},
	{"a transition is made up", `INSERT INTO statusfold.transitions VALUES (3, now(), NULL, ` + web("output_id") + `, 0, false, $1, 'Ready', NULL, 'True', '', '', 'good')`,
		"extra transition of DNSPolicy shop/web at seq 3"},
}

func (c *cluster) expectRepair(t *testing.T, d damage) {
	t.Helper()
	c.expectSound()
	c.exec(d.sql)
	found := c.verify()
	if !strings.Contains(strings.Join(found, "\n"), d.want) {
		t.Fatalf("verify found %q, want %q", found, d.want)
	}
	ensure.Equal(t, "what rebuild repairs", found, c.rebuild())
	c.expectSound()
	ensure.Equal(t, "transitions to announce", 0, len(c.unannounced()))
}

func TestVerifyNamesDamageAndRebuildUndoesIt(t *testing.T) {
	db := newDatabase(t)
	for _, d := range slices.Concat(inForceDamages, rowDamages) {
		t.Run(d.name, func(t *testing.T) {
			c := newStory(t, db)
			before := c.folded()
			c.expectRepair(t, d)
			ensure.Equal(t, "the rows", before, c.folded())
		})
	}
}

func TestDamageBeforeAnUpgradeIsUndone(t *testing.T) {
	db := newDatabase(t)
	for _, d := range inForceDamages {
		t.Run(d.name, func(t *testing.T) {
			c := newStory(t, db)
			before := c.folded()
			c.upgrade("dnspolicy")
			c.expectRepair(t, d)
			ensure.Equal(t, "the rows", before, c.folded())
		})
	}
}

func TestAHoleIsFoundAndOnlyBridgedOnRequest(t *testing.T) {
	db := newDatabase(t)
	for name, fromEnd := range map[string]int{"in the middle": 2, "at the end": 0} {
		t.Run(name, func(t *testing.T) {
			c := newStory(t, db)
			c.exec(`DELETE FROM statusfold.log WHERE cluster = $1 AND seq = $2`, c.stored-fromEnd)
			if found := c.verify(); len(found) != 1 || !strings.Contains(found[0], "missing record") {
				t.Fatalf("verify found %q, want just the hole", found)
			}
			before, options := c.folded(), c.options(new([]string))
			if _, err := replay.Rebuild(t.Context(), db, options); !errors.Is(err, replay.ErrHole) {
				t.Fatalf("rebuild gave %v, want a refusal", err)
			}
			ensure.Equal(t, "the rows", before, c.folded())

			options.AcceptLoss = true
			_, err := replay.Rebuild(t.Context(), db, options)
			ensure.OK(t, err)
			c.expectSound()
			ensure.Equal(t, "the gap", []string{`("records of the log were lost")`}, c.rows(`SELECT reason FROM audit.gaps WHERE cluster = $1 AND kind = 'Node'`))
			ensure.Equal(t, "the epoch to ask for a snapshot", []string{"(one)"}, c.rows(`SELECT checkpoint ->> 'ask' FROM statusfold.clusters WHERE cluster = $1`))
		})
	}
}

func TestAnotherBuildsLogIsRefused(t *testing.T) {
	c := newStory(t, newDatabase(t))
	c.upgrade("firewall")
	for _, run := range []func(context.Context, *store.Store, replay.Options) (replay.Summary, error){replay.Verify, replay.Rebuild} {
		_, err := run(t.Context(), c.db, replay.Options{Cluster: c.name, Projections: projection.All()})
		if err == nil || !strings.Contains(err.Error(), "another build (firewall is version") {
			t.Errorf("got %v, want a refusal that names the projection", err)
		}
	}
}

func TestVerifyIgnoresCommitsBesideIt(t *testing.T) {
	c := newStory(t, newDatabase(t))
	var found []string
	options, records := c.options(&found), int64(c.stored)
	options.Progress = func(int64, int64) {
		c.Apply(record("False"), record("True"))
		c.commit()
	}
	summary, err := replay.Verify(t.Context(), c.db, options)
	ensure.OK(t, err)
	ensure.Equal(t, "what verify finds", nil, found)
	ensure.Equal(t, "records replayed", records, summary.Records)
}

func TestRebuildIsAllOrNothing(t *testing.T) {
	c := newStory(t, newDatabase(t))
	c.exec(inForceDamages[0].sql)
	damaged := c.folded()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	options := c.options(new([]string))
	options.Progress = func(done, total int64) {
		if done == total { // every repair is written, and none committed
			ensure.Equal(t, "the rows that others see", damaged, c.folded())
			interrupt()
		}
	}
	if _, err := replay.Rebuild(ctx, c.db, options); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want an interruption", err)
	}
	ensure.Equal(t, "the rows", damaged, c.folded())
	c.Apply(node("worker-3", "worker"))
	c.commit() // the lease still holds
}

func TestRebuildMakesTheServicesReload(t *testing.T) {
	c := newStory(t, newDatabase(t))
	c.Apply(record("False"))
	c.commit()
	owed := c.unannounced()
	feed, err := c.db.OpenFeed(t.Context(), c.name)
	ensure.OK(t, err)
	defer feed.Close(t.Context())
	first, err := feed.Read(t.Context())
	ensure.OK(t, err)
	var report store.Report
	for _, out := range first.Outputs {
		if out.Kind == "DNSPolicy" && out.Role == fold.RoleStatus {
			report.Outcomes = append(report.Outcomes, store.Outcome{Projection: out.Projection, Role: out.Role, Key: out.Key,
				Seq: out.Seq, Sync: store.Synced, WrittenTypes: []string{"Enforced"}})
		}
	}
	ensure.OK(t, c.db.SaveReport(t.Context(), c.name, &report))

	c.exec(inForceDamages[0].sql)
	c.exec(`UPDATE statusfold.transitions SET message = '' WHERE cluster = $1`)
	c.rebuild()

	if err := c.lease.Renew(t.Context()); !errors.Is(err, store.ErrLeaseLost) {
		t.Errorf("renewing the lease gave %v, want it lost", err)
	}
	c.takeOver()
	update, err := feed.Read(t.Context())
	ensure.OK(t, err)
	ensure.Equal(t, "the writer reads everything", true, update.Full)
	ensure.Equal(t, "outcomes kept", 2, len(update.Recorded))
	for _, outcome := range update.Recorded {
		ensure.Equal(t, "the written types", []string{"Enforced"}, outcome.WrittenTypes)
	}
	ensure.Equal(t, "sync", []string{"(api,synced)", "(web,pending)"}, c.rows(`SELECT name, sync FROM audit.current_status WHERE cluster = $1 AND kind = 'DNSPolicy'`))
	ensure.Equal(t, "the transitions that were owed before", owed, c.unannounced())
}
