package bus

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
)

const (
	// MaxBatch is the most messages that an aggregator should commit at once.
	MaxBatch      = 2000
	maxBatchBytes = 2 << 20
	maxUnacked    = 4 * MaxBatch
)

// Delivery is one message of a cluster's watcher.
type Delivery struct {
	event.Message
	// Malformed says why Message is empty. Data then has what was sent.
	Malformed error
	Data      []byte
	// Size is that of its JSON.
	Size int
	// Stored is JetStream's timestamp.
	Stored time.Time
	// Decoded is for the receiver to fill in, ahead of the fold.
	Decoded fold.Decoded

	// source is nil on all but the last of a bundle.
	source *received
}

// received is a message of NATS.
type received struct {
	jetstream.Msg
	stored  time.Time
	release func()
}

// Ack removes the message from the stream. If the ack is lost, the message comes again, and is dropped then.
// Deliveries must be acked in order, as the last of a bundle acks them all.
// Their objects may then be overwritten.
func (d *Delivery) Ack() {
	if d.source != nil {
		_ = d.source.Ack()
		d.source.release()
		d.source = nil
	}
}

// Consumer delivers a cluster's messages in stream order, from the first that was never acked.
type Consumer struct {
	consumer jetstream.Consumer
	messages jetstream.MessagesContext
	last     uint64

	// source came last, and unread is what is left of its bundle.
	source *received
	unread [][]byte
}

// Consume replaces a cluster's consumer. Each has a name of its own, so that
// an aggregator that lost its lease can neither take nor ack the new one's messages.
func (c *Conn) Consume(ctx context.Context, cluster string) (*Consumer, error) {
	if err := c.Connected(); err != nil {
		return nil, err
	}
	stream, err := c.js.Stream(ctx, EventStream)
	if err != nil {
		return nil, err
	}
	if err := deleteConsumers(ctx, stream, cluster); err != nil {
		return nil, err
	}
	consumer, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		Durable:       cluster + "_" + rand.Text()[:10],
		FilterSubject: EventSubject(cluster),
		AckPolicy:     jetstream.AckExplicitPolicy,
		// Redelivery would reorder. Whoever needs messages again replaces the consumer.
		AckWait:       10 * time.Minute,
		MaxAckPending: maxUnacked,
		// Nothing of a consumer is worth keeping: the checkpoint is in Postgres.
		MemoryStorage: true,
	})
	if err != nil {
		return nil, fmt.Errorf("creating the consumer: %w", err)
	}
	// The count sizes the client's buffer, which must have room for status messages too.
	// With a byte limit alone, that takes 8 MB.
	messages, err := consumer.Messages(jetstream.PullMaxMessagesWithBytesLimit(2*maxUnacked, maxBatchBytes),
		jetstream.PullExpiry(5*time.Second))
	if err != nil {
		return nil, err
	}
	return &Consumer{consumer: consumer, messages: messages}, nil
}

func deleteConsumers(ctx context.Context, stream jetstream.Stream, cluster string) error {
	var stale []string
	names := stream.ConsumerNames(ctx)
	for name := range names.Name() {
		if strings.HasPrefix(name, cluster+"_") {
			stale = append(stale, name)
		}
	}
	for _, name := range stale {
		if err := stream.DeleteConsumer(ctx, name); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return fmt.Errorf("deleting the last consumer: %w", err)
		}
	}
	return names.Err()
}

// Next waits for a message and decodes it. After an error, the consumer must be replaced.
func (c *Consumer) Next(ctx context.Context) (*Delivery, error) {
	if len(c.unread) == 0 {
		if err := c.receive(ctx); err != nil {
			return nil, err
		}
		var damage error
		c.unread, c.source.release, damage = Unbundle(c.source.Headers(), c.source.Data())
		if damage != nil {
			data := c.source.Data()
			return &Delivery{Malformed: damage, Data: data, Size: len(data), Stored: c.source.stored,
				source: c.source}, nil
		}
	}
	data := c.unread[0]
	c.unread = c.unread[1:]
	delivery := &Delivery{Size: len(data), Stored: c.source.stored}
	if len(c.unread) == 0 {
		delivery.source = c.source
	}
	delivery.Message, delivery.Malformed = event.Decode(data)
	if delivery.Malformed != nil {
		delivery.Data = bytes.Clone(data)
	}
	return delivery, nil
}

func (c *Consumer) receive(ctx context.Context) error {
	message, err := c.messages.Next(jetstream.NextContext(ctx))
	if err != nil {
		return err
	}
	metadata, err := message.Metadata()
	if err != nil {
		return err
	}
	// What was in flight when a connection broke is still in the stream: it is no hole in the log.
	c.last++
	if metadata.Sequence.Consumer != c.last {
		return errors.New("a delivery from NATS went missing")
	}
	c.source = &received{Msg: message, stored: metadata.Timestamp}
	return nil
}

// Waiting asks the server how many messages are not yet acked. A bundle counts once.
// It fails if the consumer is gone.
func (c *Consumer) Waiting(ctx context.Context) (int, error) {
	info, err := c.consumer.Info(ctx)
	if err != nil {
		return 0, err
	}
	return int(info.NumPending) + info.NumAckPending, nil //nolint:gosec // bounded by the stream's limit
}

// Stop ends the deliveries.
func (c *Consumer) Stop() { c.messages.Stop() }
