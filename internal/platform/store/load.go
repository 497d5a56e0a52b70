package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
)

// recordColumns are what scanRecord reads, of log l and subjects s.
const recordColumns = `l.seq, l.at, l.op, s.api_group, s.kind, s.namespace, s.name, l.version, l.uid, l.generation,
	coalesce(l.actor, ''), l.resource_version, coalesce(l.error, ''), coalesce(l.last_good, 0), l.content`

func scanRecord(row pgx.CollectableRow) (rec event.Record, err error) {
	var content []byte
	if err := row.Scan(&rec.Seq, &rec.At, &rec.Op, &rec.Group, &rec.Kind, &rec.Namespace, &rec.Name, &rec.Version, &rec.UID,
		&rec.Generation, &rec.Actor, &rec.ResourceVersion, &rec.Error, &rec.LastGood, &content); err != nil {
		return rec, err
	}
	if rec.Op.IsEvent() {
		rec.Object = content
		return rec, nil
	}
	return rec, json.Unmarshal(content, &rec.Control)
}

// outputColumns are what scanOutput reads, of outputs o and versions v.
const outputColumns = `o.projection, o.role, o.api_group, o.kind, o.namespace, o.name, o.part,
	v.seq, v.at, v.uid, v.generation, coalesce(v.body_hash, ` + noHash + `), coalesce(v.notes_hash, ` + noHash + `),
	(SELECT document FROM statusfold.documents d WHERE d.hash = v.body_hash AND d.cluster = v.cluster),
	(SELECT document FROM statusfold.documents d WHERE d.hash = v.notes_hash AND d.cluster = v.cluster)`

const noHash = `'00000000-0000-0000-0000-000000000000'`

// inForce selects, as outputs o and versions v, what is in force in cluster $1 at seq $2.
const inForce = ` FROM statusfold.outputs o
	CROSS JOIN LATERAL (
		SELECT * FROM statusfold.versions v WHERE v.output_id = o.id AND v.seq <= $2 ORDER BY v.at DESC, v.seq DESC LIMIT 1) v
	WHERE o.cluster = $1 AND v.body_hash IS NOT NULL`

// outputsAt returns the versions in force at a seq, without their causes and evidence.
func outputsAt(ctx context.Context, db Querier, cluster string, seq int64) ([]fold.Output, error) {
	return queryOutputs(ctx, db, `SELECT `+outputColumns+inForce, cluster, seq)
}

// queryOutputs keeps one copy of each document in memory, as the database does.
func queryOutputs(ctx context.Context, db Querier, sql string, args ...any) ([]fold.Output, error) {
	documents := map[fold.Hash][]byte{}
	share := func(hash fold.Hash, document []byte) []byte {
		if documents[hash] == nil {
			documents[hash] = document
		}
		return documents[hash]
	}
	rows, _ := db.Query(ctx, sql, args...)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (out fold.Output, err error) {
		var body, notes []byte
		err = row.Scan(&out.Projection, &out.Role, &out.Group, &out.Kind, &out.Namespace, &out.Name, &out.Part,
			&out.Seq, &out.At, &out.UID, &out.Generation, &out.BodyHash, &out.NotesHash, &body, &notes)
		// A body that is missing must not pass for the output's end.
		if err == nil && body == nil && out.BodyHash != (fold.Hash{}) {
			err = fmt.Errorf("the stored output for %s has lost its body: run `statusfold rebuild`", out.Key)
		}
		out.Body, out.Notes = share(out.BodyHash, body), share(out.NotesHash, notes)
		return out, err
	})
}

// LoadState reads what an engine needs to go on from a seq. Its cost follows the
// number of objects, not the log's length. db should be a [Snapshot] transaction.
func LoadState(ctx context.Context, db Querier, cluster string, seq int64) (fold.State, error) {
	state, err := loadInputs(ctx, db, cluster, seq)
	if err != nil {
		return state, err
	}
	if state.Outputs, err = outputsAt(ctx, db, cluster, seq); err != nil {
		return state, fmt.Errorf("loading the outputs: %w", err)
	}
	return state, nil
}

// frozenAt returns where each stalled projection stands as of a seq.
func frozenAt(ctx context.Context, db Querier, cluster string, seq int64) (map[string]int64, error) {
	var control event.Control
	err := db.QueryRow(ctx, `
		SELECT l.content FROM statusfold.subjects s
		CROSS JOIN LATERAL (SELECT seq, content FROM statusfold.log WHERE subject_id = s.id AND seq <= $2 ORDER BY seq DESC LIMIT 1) l
		WHERE s.cluster = $1 AND s.role IN ('kind', 'settings', 'versions') ORDER BY l.seq DESC LIMIT 1`, cluster, seq).Scan(&control)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return nil, fmt.Errorf("loading the last control record: %w", err)
	}
	return control.Frozen, nil
}

// marksOf lists the seqs as of which an engine needs every input, to go on from seq.
func marksOf(seq int64, frozen map[string]int64) []int64 {
	marks := []int64{seq}
	for _, mark := range frozen {
		if mark > 0 && !slices.Contains(marks, mark) {
			marks = append(marks, mark)
		}
	}
	return marks
}

func loadInputs(ctx context.Context, db Querier, cluster string, seq int64) (fold.State, error) {
	frozen, err := frozenAt(ctx, db, cluster, seq)
	state, marks := fold.State{Seq: seq, Frozen: frozen}, marksOf(seq, frozen)
	if err != nil {
		return state, err
	}
	rows, _ := db.Query(ctx, `
		WITH latest AS (
			SELECT l.seq, l.last_good FROM statusfold.subjects s
			CROSS JOIN unnest($2::bigint[]) mark
			CROSS JOIN LATERAL (
				SELECT seq, op, last_good FROM statusfold.log WHERE subject_id = s.id AND seq <= mark ORDER BY seq DESC LIMIT 1) l
			WHERE s.cluster = $1 AND (l.op <> 'delete' OR l.seq > $3))
		SELECT `+recordColumns+` FROM statusfold.log l JOIN statusfold.subjects s ON s.id = l.subject_id
		WHERE l.cluster = $1 AND l.seq = ANY (ARRAY(SELECT seq FROM latest UNION SELECT last_good FROM latest))
		ORDER BY l.seq`, cluster, marks, slices.Min(marks))
	if state.Records, err = pgx.CollectRows(rows, scanRecord); err != nil {
		return state, fmt.Errorf("loading the inputs: %w", err)
	}
	return state, nil
}

// Load reads the state as of when the lease was taken.
func (l *Lease) Load(ctx context.Context) (state fold.State, err error) {
	err = pgx.BeginTxFunc(ctx, l.store.Pool, Snapshot, func(tx pgx.Tx) error {
		state, err = LoadState(ctx, tx, l.Cluster, l.Seq)
		return err
	})
	return state, err
}
