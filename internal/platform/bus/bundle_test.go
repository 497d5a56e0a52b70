package bus_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"

	"github.com/statusfold/statusfold/internal/platform/bus"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

func upsert(counter, padding int) []byte {
	return fmt.Appendf(nil, `{"clusterUID":"u","epoch":"e","counter":%d,"type":"upsert","kind":"Node","name":"n",`+
		`"object":{"note":"two\nlines %s"}}`, counter, strings.Repeat("x", padding))
}

func (s *server) waiting() uint64 { return s.stream(bus.EventStream).CachedInfo().State.Msgs }

func TestABundleLeavesTheStreamOnlyWithItsLastMessage(t *testing.T) {
	s := newServer(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	// The large one travels alone, between two bundles.
	paddings := []int{10, 20, 30, 900 << 10, 40, 50}
	var messages [][]byte
	for i, padding := range paddings {
		messages = append(messages, upsert(i+2, padding))
	}
	ensure.Equal(t, "messages stored", 6, ensure.Value(s.PublishEvents("local", messages))(t))
	ensure.Equal(t, "messages of NATS", 3, s.waiting())

	read := func(from, acked int) {
		consumer := ensure.Value(s.Consume(ctx, "local"))(t)
		defer consumer.Stop()
		for i := from; i < len(paddings); i++ {
			delivery := ensure.Value(consumer.Next(ctx))(t)
			ensure.OK(t, delivery.Malformed)
			ensure.Equal(t, "counter", int64(i+2), delivery.Counter)
			ensure.Equal(t, "padding", paddings[i], strings.Count(string(delivery.Object), "x"))
			if i < acked {
				delivery.Ack()
			}
		}
	}
	read(0, 5)
	testenv.EventuallyEqual(t, "messages of NATS", 1, s.waiting)
	read(4, 6)
	testenv.EventuallyEqual(t, "messages of NATS", 0, s.waiting)
}

func TestAnObjectStaysAsItCameUntilItIsAcked(t *testing.T) {
	const count, unacked, padding = 200, 25, 10 << 10
	s := newServer(t)
	var messages [][]byte
	for i := range count {
		messages = append(messages, upsert(i+2, padding+i))
	}
	ensure.Value(s.PublishEvents("local", messages))(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	consumer := ensure.Value(s.Consume(ctx, "local"))(t)
	defer consumer.Stop()
	var deliveries []*bus.Delivery
	for i := range count {
		deliveries = append(deliveries, ensure.Value(consumer.Next(ctx))(t))
		if oldest := i - unacked; oldest >= 0 {
			if !bytes.HasSuffix(messages[oldest], fmt.Appendf(nil, `"object":%s}`, deliveries[oldest].Object)) {
				t.Fatalf("message %d was overwritten", oldest)
			}
			deliveries[oldest].Ack()
		}
	}
}

func TestAFullStreamCountsTheMessagesOfTheBundlesThatItTook(t *testing.T) {
	s := newServer(t)
	ensure.OK(t, s.EnsureStreams(t.Context(), bus.Limits{Replicas: 1, MessagesPerCluster: 1}))
	stored, err := s.PublishEvents("local", [][]byte{upsert(2, 0), upsert(3, 0), upsert(4, 200<<10), upsert(5, 0)})
	if stored != 2 || !bus.IsFull(err) {
		t.Errorf("%d were stored, with the error %v", stored, err)
	}
}

func TestABadBundleIsRefusedAndTheNextMessageComes(t *testing.T) {
	s := newServer(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	consumer := ensure.Value(s.Consume(ctx, "local"))(t)
	defer consumer.Stop()
	for want, data := range map[string][]byte{
		"damaged":        s2.Encode(nil, upsert(2, 100))[:40],
		"over the limit": s2.Encode(nil, make([]byte, 16<<20)),
		"not a":          s2.Encode(nil, []byte("junk")),
	} {
		bundle := &nats.Msg{Subject: bus.EventSubject("local"), Header: nats.Header{"Content-Encoding": {"s2"}}, Data: data}
		ensure.Value(s.Publish([]*nats.Msg{bundle, {Subject: bundle.Subject, Data: upsert(2, 0)}}))(t)
		if refusal := ensure.Value(consumer.Next(ctx))(t).Malformed; !strings.Contains(fmt.Sprint(refusal), want) {
			t.Errorf("got %v, want %q", refusal, want)
		}
		ensure.OK(t, ensure.Value(consumer.Next(ctx))(t).Malformed)
	}
}
