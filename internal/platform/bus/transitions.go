package bus

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/statusfold/statusfold/internal/event"
)

// CloudEvent is a transition in CloudEvents 1.0's structured JSON mode.
type CloudEvent struct {
	SpecVersion     string           `json:"specversion"`
	ID              string           `json:"id"`
	Source          string           `json:"source"`
	Type            string           `json:"type"`
	Subject         string           `json:"subject"`
	Time            time.Time        `json:"time"`
	DataContentType string           `json:"datacontenttype"`
	Data            event.Transition `json:"data"`
}

// TransitionSubject returns statusfold.transitions.<cluster>.<kind>.<health>.
func TransitionSubject(cluster, kind, health string) string {
	token := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, strings.ToLower(kind))
	return transitionPrefix + cluster + "." + token + "." + health
}

// Announce publishes transitions, and returns how many were stored before the first that failed.
func (c *Conn) Announce(transitions []event.Transition) (int, error) {
	messages := make([]*nats.Msg, len(transitions))
	for i, t := range transitions {
		t.At = t.At.UTC()
		// A restored database gives out a seq again, but at another time.
		digest := sha256.Sum256(fmt.Appendf(nil, "%s %d %d %d", t.Cluster, t.Seq, t.Position, t.At.UnixMicro()))
		id := hex.EncodeToString(digest[:16])
		data, err := json.Marshal(CloudEvent{
			SpecVersion:     "1.0",
			ID:              id,
			Source:          "/statusfold/clusters/" + t.Cluster,
			Type:            "io.statusfold.transition.v1",
			Subject:         strings.ReplaceAll(t.Kind+"/"+t.Namespace+"/"+t.Name, "//", "/"),
			Time:            t.At,
			DataContentType: "application/json",
			Data:            t,
		})
		if err != nil {
			return 0, err
		}
		messages[i] = &nats.Msg{
			Subject: TransitionSubject(t.Cluster, t.Kind, t.Health),
			Header:  nats.Header{jetstream.MsgIDHeader: {id}, "Content-Type": {"application/cloudevents+json"}},
			Data:    data,
		}
	}
	return c.Publish(messages)
}
