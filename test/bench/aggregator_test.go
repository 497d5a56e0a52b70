package bench

import (
	"bytes"
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/statusfold/statusfold/internal/platform/bus"
	"github.com/statusfold/statusfold/test/testenv/ensure"
	"github.com/statusfold/statusfold/test/testenv/pipeline"
	"github.com/statusfold/statusfold/test/testenv/repo"
)

// BenchmarkAggregator drains a full stream of DNSRecord events, each of which changes a policy's status.
func BenchmarkAggregator(b *testing.B) {
	c, events := client{b, pipeline.FullKube(b)}, scaled(200_000)
	c.create(namespace(dnsSpace))
	p := durable(b, c.kube)
	p.StartAll()
	p.Settle()
	c.addPolicies(p, 0, scaled(500))
	p.Writer.Stop()
	f := takeOver(b, p)
	c.kube.Stop()
	p.Aggregator.Stop()

	seq, size := number(b, p, headSQL), number(b, p, sizeSQL)
	f.flipRecords(events)
	started := time.Now()
	p.Aggregator.Start()
	p.Aggregator.WaitReady()
	profiled := profile(b, p.Aggregator, "profile?seconds=10", "dns")
	rate := float64(events) / awaitSeq(b, p, seq+int64(events)).Sub(started).Seconds()
	profiled()
	p.Expect(`SELECT count(*) FROM statusfold.versions WHERE seq > $1 AND changed`, []any{seq}, fmt.Sprint(events))
	each := (number(b, p, sizeSQL) - size) / int64(events)
	p.WaitFor(`SELECT seq = (SELECT max(seq) FROM statusfold.transitions WHERE cluster = 'local') FROM statusfold.announcements`, nil, "true")
	p.Aggregator.Stop()

	started = time.Now()
	ensure.OK(b, exec.CommandContext(b.Context(), repo.Root(b, "bin", "statusfold"), "verify", "--postgres-url", p.PostgresURL).Run())
	replay := float64(seq+int64(events)) / time.Since(started).Seconds()

	f.cluster = "floor"
	f.flipRecords(events)
	floor := streamToCopy(b, p, f.cluster, events)

	perSecond := func(rate float64) string { return fmt.Sprintf("%.0f events/s", rate) }
	report(b, "Aggregator, from a full stream to committed history", fmt.Sprintf("%s (%.2f×)", perSecond(rate), rate/floor),
		perSecond(floor), "at least 0.5×", rate >= floor/2)
	report(b, "Replay (`verify`), against the aggregator", fmt.Sprintf("%s (%.2f×)", perSecond(replay), replay/rate),
		perSecond(rate), "at least 3×", replay >= 3*rate)
	report(b, "Storage for a DNSRecord event, with history and indexes", fmt.Sprintf("%d bytes", each), "", "under 3 KB", each < 3000)
}

// streamToCopy does the least that any aggregator must with that many messages of NATS: take them, COPY their
// events, and ack them. It returns the events a second.
func streamToCopy(b *testing.B, p *pipeline.Pipeline, cluster string, waiting int) float64 {
	b.Helper()
	ctx := b.Context()
	_, err := p.Store.Pool.Exec(ctx, `CREATE TABLE floor (seq bigint PRIMARY KEY, message jsonb)`)
	ensure.OK(b, err)
	conn, err := nats.Connect(p.NATSURL)
	ensure.OK(b, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	ensure.OK(b, err)
	// A work queue takes one consumer for each subject. An aggregator that starts replaces this one, by its name.
	stream, err := js.Stream(ctx, bus.EventStream)
	ensure.OK(b, err)
	for name := range stream.ConsumerNames(ctx).Name() {
		ensure.OK(b, stream.DeleteConsumer(ctx, name))
	}
	consumer, err := js.CreateConsumer(ctx, bus.EventStream, jetstream.ConsumerConfig{Durable: cluster + "_floor", FilterSubject: bus.EventSubject(cluster),
		AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: 4 * bus.MaxBatch, MemoryStorage: true})
	ensure.OK(b, err)
	started := time.Now()
	messages, err := consumer.Messages(jetstream.PullMaxMessages(2 * bus.MaxBatch))
	ensure.OK(b, err)
	defer messages.Stop()
	events := 0
	for waiting > 0 {
		var batch []jetstream.Msg
		var rows [][]any
		for ; waiting > 0 && len(rows) < bus.MaxBatch; waiting-- {
			message := ensure.Value(messages.Next())(b)
			batch = append(batch, message)
			lines, release, err := bus.Unbundle(message.Headers(), message.Data())
			ensure.OK(b, err)
			for _, data := range lines {
				rows = append(rows, []any{events + len(rows), bytes.Clone(data)})
			}
			release()
		}
		_, err = p.Store.Pool.CopyFrom(ctx, pgx.Identifier{"floor"}, []string{"seq", "message"}, pgx.CopyFromRows(rows))
		ensure.OK(b, err)
		for _, message := range batch {
			ensure.OK(b, message.Ack())
		}
		events += len(rows)
	}
	return float64(events) / time.Since(started).Seconds()
}
