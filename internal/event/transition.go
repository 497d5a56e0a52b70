package event

import "time"

// Transition is a row of audit.transitions, and the data of its CloudEvent.
type Transition struct {
	Cluster        string    `json:"cluster"`
	APIGroup       string    `json:"api_group"`
	Kind           string    `json:"kind"`
	Namespace      string    `json:"namespace"`
	Name           string    `json:"name"`
	Type           string    `json:"type"`
	FromStatus     *string   `json:"from_status"`
	ToStatus       *string   `json:"to_status"`
	Reason         string    `json:"reason"`
	Message        string    `json:"message"`
	Health         string    `json:"health"`
	NewlyUnhealthy bool      `json:"newly_unhealthy"`
	At             time.Time `json:"at"`
	CauseSeq       *int64    `json:"cause_seq"`
	// Seq is the record whose fold made it, and Position its place among that record's transitions.
	Seq      int64 `json:"seq"`
	Position int32 `json:"position"`
}
