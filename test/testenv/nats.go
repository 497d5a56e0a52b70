package testenv

import (
	"testing"

	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

// NATS returns the URL of a new, empty server with JetStream, which ends with the test.
func NATS(tb testing.TB) string {
	tb.Helper()
	if dockerAnswers() {
		return natsContainer(tb)
	}
	server, err := local.StartNATS(tb.Context(), Options(tb))
	ensure.OK(tb, err)
	closeAfter(tb, server)
	return server.URL()
}
