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

// waiting returns nil once the event stream holds that many of a watcher's messages.
func waiting(t *testing.T, url string, atLeast int) error {
	t.Helper()
	js := connect(t, url)
	defer js.Conn().Close()
	stream, err := js.Stream(t.Context(), bus.EventStream)
	if err != nil {
		return err
	}
	count, state := 0, stream.CachedInfo().State
	for seq := state.FirstSeq; seq <= state.LastSeq; seq++ {
		if stored, err := stream.GetMsg(t.Context(), seq); err == nil {
			messages, _, _ := bus.Unbundle(stored.Header, stored.Data)
			count += len(messages)
		}
	}
	if count < atLeast {
		return fmt.Errorf("only %d messages wait", count)
	}
	return nil
}
