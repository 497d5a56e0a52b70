package audit

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/statusfold/statusfold/internal/event"
)

// Record is an event, with the state that it left and the transitions that it caused.
type Record struct {
	*Event
	Content json.RawMessage `json:"object"`
	// PreviousSeq and NextSeq are the same object's events on either side.
	PreviousSeq *int64             `json:"previous_seq"`
	NextSeq     *int64             `json:"next_seq"`
	Transitions []event.Transition `json:"transitions"`
}

// Record returns one event, with at most limit transitions, or a [NotFoundError].
func (r *Reader) Record(ctx context.Context, cluster string, seq int64, limit int) (*Record, error) {
	events, err := r.Events(ctx, cluster, []int64{seq})
	if err != nil {
		return nil, err
	}
	record := &Record{Event: events[seq]}
	if record.Event == nil {
		return nil, &NotFoundError{fmt.Sprintf("cluster %s has no event %d: retention may have deleted it", cluster, seq)}
	}
	if err := r.db.QueryRow(ctx, `
		SELECT object, previous_seq, (
			SELECT n.seq FROM audit.events n
			WHERE (n.cluster, n.api_group, n.kind, n.namespace, n.name) = (e.cluster, e.api_group, e.kind, e.namespace, e.name) AND n.seq > e.seq
			ORDER BY n.seq + 0 LIMIT 1) -- the sum keeps the planner from walking the whole log in order
		FROM audit.events e WHERE cluster = $1 AND seq = $2`, cluster, seq).Scan(&record.Content, &record.PreviousSeq, &record.NextSeq); err != nil {
		return nil, err
	}
	record.Transitions, err = r.transitionsBetween(ctx, TransitionFilter{Scope: Scope{Cluster: cluster}, Limit: limit}, seq-1, seq)
	return record, err
}
