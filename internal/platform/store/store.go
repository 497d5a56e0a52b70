// Package store is statusfold's use of Postgres. The schema is in package migrations.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/statusfold/statusfold/migrations"
)

// Store is a pool of connections to one database.
type Store struct {
	Pool *pgxpool.Pool
}

// Querier is a pool, a connection or a transaction.
type Querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// Snapshot makes a transaction's reads agree with each other.
var Snapshot = pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}

// Open does not connect: each use does, when it needs to.
func Open(url string) (*Store, error) {
	if url == "" {
		return nil, errors.New("--postgres-url is required")
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The cause quotes the URL, and hides the password only where it can find it.
		return nil, errors.New("--postgres-url is not valid: check its syntax, its options and the files that it names")
	}
	config.MaxConns = max(config.MaxConns, 8)
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 5 * time.Second
	}
	// An idle connection that the network has dropped would otherwise hang whoever takes it next.
	config.PingTimeout = cmp.Or(config.PingTimeout, 3*time.Second)
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		// The views' many subqueries look costly enough to compile, which takes far longer than running them.
		_, err := conn.Exec(ctx, "SET jit = off")
		return err
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, err
	}
	return &Store{Pool: pool}, nil
}

// Close waits for connections in use.
func (s *Store) Close() { s.Pool.Close() }

// Migrate brings the schema up to date. Several processes may call it at once.
func (s *Store) Migrate(ctx context.Context) error {
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 600))
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(s.Pool), migrations.FS,
		goose.WithSessionLocker(locker), goose.WithTableName("public.statusfold_migrations"))
	if err != nil {
		return err
	}
	defer func() { _ = provider.Close() }()
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrating the database: %w", err)
	}
	return nil
}

// orNull turns a zero value into NULL.
func orNull[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}
