package bench

import (
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"regexp"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/platform/bus"
	"github.com/statusfold/statusfold/internal/platform/store"
	"github.com/statusfold/statusfold/test/testenv/ensure"
	"github.com/statusfold/statusfold/test/testenv/pipeline"
)

// feeder stands in for a watcher, since no API server on these cores makes changes as fast as an aggregator takes them.
type feeder struct {
	b       *testing.B
	conn    *bus.Conn
	cluster string
	next    event.Message
	window  []*nats.Msg
	objects map[string][]event.Change
}

// takeOver stops the watcher, and opens an epoch with what the log holds.
func takeOver(b *testing.B, p *pipeline.Pipeline) *feeder {
	b.Helper()
	p.Watcher.Stop()
	conn, err := bus.Config{URL: p.NATSURL}.Connect("bench", slog.Default())
	ensure.OK(b, err)
	b.Cleanup(conn.Close)
	f := &feeder{b: b, conn: conn, cluster: p.Cluster, objects: map[string][]event.Change{},
		next: event.Message{ClusterUID: p.Rows(`SELECT uid FROM statusfold.clusters`)[0], Epoch: rand.Text()}}
	state, err := store.LoadState(b.Context(), p.Store.Pool, p.Cluster, number(b, p, headSQL))
	ensure.OK(b, err)
	for _, rec := range state.Records {
		switch rec.Op {
		case event.OpSettings:
			f.send(event.Message{Type: event.Open, Settings: rec.Control.Settings})
		case event.OpUpsert:
			f.objects[rec.Kind] = append(f.objects[rec.Kind], rec.Change)
		default:
		}
	}
	for _, rec := range state.Records {
		if rec.Op == event.OpKind {
			f.send(event.Message{Type: event.Begin, Change: rec.Change})
			for _, object := range f.objects[rec.Kind] {
				f.send(event.Message{Type: event.Upsert, Change: object})
			}
			f.send(event.Message{Type: event.End, Change: rec.Change, State: rec.Control.Kind, Count: len(f.objects[rec.Kind])})
		}
	}
	sent := time.Now()
	f.send(event.Message{Type: event.Heartbeat})
	f.flush()
	p.WaitFor(`SELECT unknown_kinds, watermark > $1 FROM audit.clusters`, []any{sent}, "[] true")
	return f
}

func (f *feeder) send(m event.Message) {
	f.next.Counter++
	m.ClusterUID, m.Epoch, m.Counter, m.Time = f.next.ClusterUID, f.next.Epoch, f.next.Counter, time.Now()
	data, err := json.Marshal(m)
	ensure.OK(f.b, err)
	if f.window = append(f.window, &nats.Msg{Subject: bus.EventSubject(f.cluster), Data: data}); len(f.window) == 500 {
		f.flush()
	}
}

func (f *feeder) flush() {
	_, err := f.conn.Publish(f.window)
	ensure.OK(f.b, err)
	f.window = nil
}

var recordStatus = regexp.MustCompile(`"status":\{"conditions":.*`)

// flipRecords breaks every DNS record, repairs every one, and so on. Each event changes its policy's status.
func (f *feeder) flipRecords(events int) {
	records := f.objects["DNSRecord"]
	for i := range events {
		change, round := records[i%len(records)], i/len(records)
		change.Actor = "dns-operator"
		change.Object = recordStatus.ReplaceAllLiteral(change.Object, []byte(`"status":`+readiness(round%2 == 1, i)+"}"))
		f.send(event.Message{Type: event.Upsert, Change: change})
	}
	f.flush()
}
