package e2e

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/statusfold/statusfold/internal/platform/bus"
)

func connect(t *testing.T, url string) jetstream.JetStream {
	t.Helper()
	conn, err := nats.Connect(url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	if err != nil {
		t.Fatal(err)
	}
	return js
}

func streamOf(t *testing.T, js jetstream.JetStream, name string) *jetstream.StreamInfo {
	t.Helper()
	stream, err := js.Stream(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	return stream.CachedInfo()
}

// waiting returns nil once the event stream holds that many messages.
func waiting(t *testing.T, url string, atLeast uint64) error {
	t.Helper()
	js := connect(t, url)
	defer js.Conn().Close()
	if count := streamOf(t, js, bus.EventStream).State.Msgs; count < atLeast {
		return fmt.Errorf("only %d messages wait", count)
	}
	return nil
}
