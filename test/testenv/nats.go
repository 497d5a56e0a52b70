package testenv

import (
	"testing"

	"github.com/statusfold/statusfold/internal/local"
)

// NATS returns the URL of a new, empty server with JetStream, which ends with the test.
func NATS(tb testing.TB) string {
	tb.Helper()
	if dockerAnswers() {
		return natsContainer(tb)
	}
	server, err := local.StartNATS(tb.Context(), Options(tb))
	check(tb, err)
	closeAfter(tb, server)
	return server.URL()
}
