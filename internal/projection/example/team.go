// Package example is a whole projection: a Team is Ready while a Namespace has its label.
package example

import (
	"fmt"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/fold/target"
)

// The watcher keeps the fields that the JSON tags name.
type namespace struct {
	Metadata struct {
		Labels map[string]string `json:"labels"`
	} `json:"metadata"`
}

// New declares the projection.
func New() *fold.Projection {
	p := &fold.Projection{Name: "team", Version: 1}
	teams := fold.Input(p, fold.InputOf[struct{}]{Resource: event.Resource{
		GroupKind: event.GroupKind{Group: "example.com", Kind: "Team"}, Plural: "teams"}})
	byTeam := fold.Input(p, fold.InputOf[namespace]{Resource: event.Resource{
		GroupKind: event.GroupKind{Kind: "Namespace"}, Plural: "namespaces", Builtin: true}}).
		Index(func(n *fold.Row[namespace]) []string { return []string{n.Value.Metadata.Labels["team"]} })

	ours := target.Status{Conditions: []string{"Ready"}}
	fold.Status(teams, ours, fold.Assembly{}, func(v *fold.View, team *fold.Row[struct{}]) *fold.Result {
		found := byTeam.ByIndex(v, team.Name)
		ready := fold.Condition{Type: "Ready", Status: fold.True, Reason: "Found",
			Message: fmt.Sprintf("Namespaces labelled team=%s: %d", team.Name, len(found))}
		if len(found) == 0 {
			ready.Status, ready.Reason = fold.False, "NoNamespace"
		}
		return &fold.Result{Conditions: []fold.Condition{ready}}
	})
	return p
}
