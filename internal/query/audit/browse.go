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

// SearchNodes returns a page of the nodes, past and present, whose name has a text, and how many there are on all pages.
func (r *Reader) SearchNodes(ctx context.Context, cluster, text string, limit, offset int) (nodes []Object, total int, err error) {
	nodes, err = collect(ctx, r, func(o *Object) []any { return o.columns(&total) }, `
		SELECT cluster, api_group, kind, namespace, name, count(*) OVER () FROM audit.objects
		WHERE $1 IN ('', cluster) AND api_group = '' AND kind = 'Node' AND strpos(name, lower($2)) > 0
		ORDER BY cluster, name COLLATE "C" LIMIT $3 OFFSET $4`, cluster, text, limit, offset)
	return nodes, total, err
}

// Unprotected returns the stretches that touch a window when a node had no firewall rule, oldest first.
func (r *Reader) Unprotected(ctx context.Context, cluster, node string, window Window) ([]Stretch, error) {
	return collect(ctx, r, func(s *Stretch) []any { return []any{&s.From, &s.To} }, `
		SELECT valid_from, valid_to FROM audit.unprotected_nodes
		WHERE cluster = $1 AND node = $2 AND valid_from <= $4 AND (valid_to IS NULL OR valid_to > $3) ORDER BY valid_from`,
		cluster, node, window.Since, orForever(window.Until))
}
