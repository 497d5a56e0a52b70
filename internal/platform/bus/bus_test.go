package bus_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/platform/bus"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

// server is a NATS server with the streams, as statusfold and as its operator see it.
type server struct {
	*bus.Conn
	t        *testing.T
	operator jetstream.JetStream
	limits   bus.Limits
}

func newServer(t *testing.T) *server {
	t.Helper()
	t.Parallel()
	url := testenv.NATS(t)
	conn, err := bus.Config{URL: url}.Connect("test", slog.Default())
	ensure.OK(t, err)
	t.Cleanup(conn.Close)
	plain, err := nats.Connect(url)
	ensure.OK(t, err)
	t.Cleanup(plain.Close)
	s := &server{Conn: conn, t: t, limits: bus.Limits{Replicas: 1, MessagesPerCluster: 20_000}}
	s.operator, err = jetstream.New(plain)
	ensure.OK(t, err)
	ensure.OK(t, conn.EnsureStreams(t.Context(), s.limits))
	return s
}

func (s *server) stream(name string) jetstream.Stream {
	stream, err := s.operator.Stream(s.t.Context(), name)
	ensure.OK(s.t, err)
	return stream
}

func (s *server) edit(name string, change func(*jetstream.StreamConfig)) {
	config := s.stream(name).CachedInfo().Config
	change(&config)
	_, err := s.operator.UpdateStream(s.t.Context(), config)
	ensure.OK(s.t, err)
}

func (s *server) announced() (events []bus.CloudEvent) {
	stream := s.stream(bus.TransitionStream)
	for seq := range stream.CachedInfo().State.Msgs {
		message, err := stream.GetMsg(s.t.Context(), seq+1)
		ensure.OK(s.t, err)
		events = append(events, bus.CloudEvent{})
		ensure.OK(s.t, json.Unmarshal(message.Data, &events[seq]))
	}
	return events
}

func (s *server) heartbeats(cluster string, from, to int) error {
	var messages []*nats.Msg
	for counter := from; counter < to; counter++ {
		messages = append(messages, &nats.Msg{Subject: bus.EventSubject(cluster),
			Data: fmt.Appendf(nil, `{"clusterUID": "u", "epoch": "e", "counter": %d, "type": "heartbeat"}`, counter)})
	}
	_, err := s.Publish(messages)
	return err
}

func transition(seq int64, from, to string) event.Transition {
	return event.Transition{Cluster: "local", Kind: "Node", Name: "a", Type: "Ready", Health: "bad", FromStatus: &from, ToStatus: &to,
		Seq: seq, At: time.Unix(1_767_582_720, 0)}
}

func TestATransitionThatIsTooBigBlocksNoOther(t *testing.T) {
	s := newServer(t)
	long := func(character string) string { return strings.Repeat(character, 90_000) }
	tally, err := s.Announce([]event.Transition{transition(1, long("<"), long(">")), transition(2, long("\x01"), long("\x02")), transition(3, "True", "False")})
	ensure.OK(t, err)
	ensure.Same(t, "over the server's limit", bus.Tally{Whole: 2, Shortened: 1}, tally)
	var got []string
	for _, e := range s.announced() {
		got = append(got, fmt.Sprint(e.Data.Seq, e.Truncated, len(*e.Data.ToStatus) > 1000))
	}
	ensure.Same(t, "what was stored", []string{"1 false true", "2 true false", "3 false false"}, got)

	s.edit(bus.TransitionStream, func(config *jetstream.StreamConfig) { config.MaxMsgSize = 2000 })
	tally, err = s.Announce([]event.Transition{transition(4, "True", long("x")), transition(5, long("\x01"), long("\x02")), transition(6, "True", "False")})
	ensure.OK(t, err)
	ensure.Same(t, "over the operator's limit for a message", bus.Tally{Whole: 1, Shortened: 1, Dropped: 1}, tally)

	s.edit(bus.TransitionStream, func(config *jetstream.StreamConfig) { config.MaxMsgSize, config.MaxBytes = -1, 50_000 })
	tally, err = s.Announce([]event.Transition{transition(7, "True", long("x")), transition(8, "True", "False")})
	ensure.OK(t, err)
	ensure.Same(t, "over the operator's limit for the stream", 2, tally.Done())
}

func TestATransitionKeepsItsReleasedIDAndIsStoredOnce(t *testing.T) {
	s := newServer(t)
	for range 2 {
		_, err := s.Announce([]event.Transition{transition(7, "True", "False")})
		ensure.OK(t, err)
	}
	digest, events := sha256.Sum256([]byte("local 7 0 1767582720000000")), s.announced()
	ensure.Same(t, "the events", 1, len(events))
	ensure.Same(t, "the id", fmt.Sprintf("%x", digest[:16]), events[0].ID)
}

func TestAnOperatorsLimitsAreKeptUnlessAFlagSaysOtherwise(t *testing.T) {
	s := newServer(t)
	streams := []string{bus.EventStream, bus.TransitionStream, bus.IncidentStream}
	for _, name := range streams {
		s.edit(name, func(config *jetstream.StreamConfig) { config.MaxBytes, config.MaxAge = 64<<20, time.Hour })
	}
	check := func(bytes int64) {
		t.Helper()
		ensure.OK(t, s.EnsureStreams(t.Context(), s.limits))
		for _, name := range streams {
			config := s.stream(name).CachedInfo().Config
			ensure.Same(t, name, fmt.Sprint(bytes, time.Hour), fmt.Sprint(config.MaxBytes, config.MaxAge))
		}
	}
	check(64 << 20)
	ensure.OK(t, s.limits.MaxBytes.Set("8Mi"))
	check(8 << 20)
}

func TestAFullSubjectBlocksNoOtherCluster(t *testing.T) {
	s := newServer(t)
	s.limits.MessagesPerCluster = 3
	ensure.OK(t, s.EnsureStreams(t.Context(), s.limits))
	if err := s.heartbeats("east", 2, 6); !bus.IsFull(err) || bus.IsTooBig(err) {
		t.Errorf("a fourth message gave: %v", err)
	}
	ensure.OK(t, s.heartbeats("west", 2, 4))
	backlog, err := s.Backlog(t.Context())
	ensure.OK(t, err)
	ensure.Same(t, "the backlog", map[string]uint64{"east": 3, "west": 2}, backlog)
}

func TestANewConsumerStartsAtTheFirstMessageNotAcked(t *testing.T) {
	s := newServer(t)
	const last = 19_000 // more than the client's buffer
	for from := 2; from < last; from += 1000 {
		ensure.OK(t, s.heartbeats("local", from, min(from+1000, last)))
	}
	old, err := s.Consume(t.Context(), "local")
	ensure.OK(t, err)
	defer old.Stop()
	for counter := int64(2); counter < last; counter++ {
		delivery, err := old.Next(t.Context())
		if ensure.OK(t, err); delivery.Counter != counter {
			t.Fatalf("message %d came in place of %d", delivery.Counter, counter)
		}
		if counter < last-2 {
			delivery.Ack()
		}
	}
	testenv.EventuallyEqual(t, "the acks", 2, func() int { waiting, _ := old.Waiting(t.Context()); return waiting })

	next, err := s.Consume(t.Context(), "local")
	ensure.OK(t, err)
	defer next.Stop()
	delivery, err := next.Next(t.Context())
	ensure.OK(t, err)
	ensure.Same(t, "the first message", last-2, delivery.Counter)
	if _, err := old.Next(t.Context()); err == nil {
		t.Error("the replaced consumer still delivers")
	}

	_, err = next.Next(t.Context())
	ensure.OK(t, err)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := next.Next(ended); !errors.Is(err, context.Canceled) {
		t.Errorf("with nothing to deliver, an ended context gave: %v", err)
	}
}

func TestABadURLDoesNotShowItsPassword(t *testing.T) {
	if _, err := (bus.Config{URL: "nats://user:secret%zz@127.0.0.1:1"}).Connect("test", slog.Default()); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}
