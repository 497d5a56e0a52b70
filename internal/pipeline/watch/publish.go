package watch

import (
	"context"
	"fmt"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/platform/bus"
	"github.com/statusfold/statusfold/internal/platform/kube"
	"github.com/statusfold/statusfold/internal/platform/service"
)

const (
	partNATS  = "NATS"
	heartbeat = 2 * time.Second
	window    = 256
	// caution is how long messages go one at a time after the stream was full.
	caution = time.Minute
	// After burstMessages with no pause as long as linger, changes gather for that long, and so leave in bundles.
	burstMessages, linger = 16, 5 * time.Millisecond
)

// publish sends the outbox in order. After a failure it goes back to the first
// message that was not acked: the aggregator drops what it gets twice.
func (w *Watcher) publish(ctx context.Context, out *outbox) {
	w.health.Set(partNATS, service.ErrStarting)
	defer w.health.Set(partNATS, nil)
	retry := service.Backoff(time.Second)
	var lastFull, lastSent time.Time
	burst := 0
	for kube.Leading(ctx) {
		limit := window
		// A full stream that frees a slot takes a later message of the window, and so makes a hole.
		// One at a time cannot.
		if time.Since(lastFull) < caution {
			limit = 1
		}
		messages := out.head(limit)
		if len(messages) == 0 {
			select {
			case <-ctx.Done():
			case <-out.filled:
			case <-time.After(heartbeat):
				out.heartbeat()
			}
			continue
		}
		if time.Since(lastSent) > linger {
			burst = 0
		}
		stored, err := w.send(messages)
		out.sent(messages[:stored])
		w.metrics.published.Add(float64(stored))
		if bus.IsFull(err) {
			lastFull = time.Now()
			err = fmt.Errorf("the stream is full: check the aggregator, "+
				"its --stream-max-messages and NATS's storage: %w", err)
		}
		w.health.Set(partNATS, err)
		if stored > 0 {
			retry = service.Backoff(time.Second)
		}
		if err == nil {
			burst += stored
			if burst >= burstMessages && stored < limit && !out.hasSnapshots() {
				service.Sleep(ctx, linger, nil)
			}
			lastSent = time.Now()
			continue
		}
		w.metrics.failures.Inc()
		out.heartbeatInOutage()
		service.Sleep(ctx, retry(), nil)
	}
}

func (w *Watcher) send(messages []*numbered) (int, error) {
	encoded, buffer := make([][]byte, len(messages)), w.wire[:0]
	for i, message := range messages {
		m := message.Message
		m.Waited, m.Object = time.Since(message.asOf), message.body.BytesIn(&w.body)
		start := len(buffer)
		var err error
		buffer, err = encode(buffer, m, w.bus.MaxPayload())
		if err != nil {
			return 0, err
		}
		encoded[i] = buffer[start:]
	}
	w.wire = buffer
	return w.bus.PublishEvents(w.cluster, encoded)
}

// encode appends a message. It makes a stub of an object that this NATS server would refuse.
func encode(buffer []byte, m event.Message, maxPayload int) ([]byte, error) {
	data, err := m.AppendTo(buffer)
	if maxPayload > 0 && len(data)-len(buffer) > maxPayload && m.Object != nil {
		m.Error = fmt.Sprintf("the object has %d bytes after trimming, "+
			"too many for the NATS server's max_payload of %d",
			len(m.Object), maxPayload)
		m.Object = nil
		return m.AppendTo(buffer)
	}
	return data, err
}
