package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/statusfold/statusfold/internal/platform/seal"
)

// TimeSealing does again, and then undoes, all that commits of that many rows each did to seal a cluster.
func (s *Store) TimeSealing(ctx context.Context, cluster string, rowsInACommit int) (took time.Duration, err error) {
	var entries []seal.Entry
	if err := pgx.BeginTxFunc(ctx, s.Pool, Snapshot, func(tx pgx.Tx) error {
		return eachLeaf(ctx, tx, cluster, func(h *hasher, row [][]byte, _ seal.Entry) error {
			started := time.Now()
			entries = append(entries, h.latest(row))
			took += time.Since(started)
			return nil
		})
	}); err != nil {
		return 0, err
	}
	tx, err := s.Pool.Begin(ctx)
	if err != nil {
		return 0, err
	}
	defer tx.Rollback(ctx)
	started, written := time.Now(), leaves{}
	for i, e := range entries {
		if written.add(e); i%rowsInACommit == 0 {
			batch := &pgx.Batch{}
			written.queue(batch, cluster, seal.Written)
			batch.Queue(renewClusterChecksum, cluster)
			if err := tx.SendBatch(ctx, batch).Close(); err != nil {
				return 0, err
			}
		}
	}
	return took + time.Since(started), nil
}
