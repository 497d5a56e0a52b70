package testenv

import (
	"context"
	"fmt"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

var (
	postgresURL perBinary[string]
	databases   atomic.Int64
)

// Postgres returns a superuser's URL for a new, empty database, which is dropped
// when the test ends. A test binary has one server, so roles are shared.
func Postgres(tb testing.TB) string {
	tb.Helper()
	adminURL := postgresURL.get(tb, func() (string, error) {
		if dockerAnswers() {
			return postgresContainer(context.Background())
		}
		server, err := local.StartPostgres(context.Background(), Options(tb))
		if err != nil {
			return "", err
		}
		return server.URL(), nil
	})

	name := fmt.Sprintf("test_%d", databases.Add(1))
	ensure.OK(tb, execute(tb.Context(), adminURL, "CREATE DATABASE "+name))
	tb.Cleanup(func() {
		if err := execute(context.Background(), adminURL, "DROP DATABASE IF EXISTS "+name+" WITH (FORCE)"); err != nil {
			tb.Error(err)
		}
	})
	database, err := url.Parse(adminURL)
	ensure.OK(tb, err)
	database.Path = name
	return database.String()
}

func execute(ctx context.Context, url, statement string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, statement); err != nil {
		return fmt.Errorf("%s: %w", statement, err)
	}
	return nil
}
