package web

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/statusfold/statusfold/internal/query/audit"
)

type objectPage struct {
	audit.Target
	history
	Why *audit.Explanation `json:"why"`
	// Output is nil if the object had no status at the moment.
	Output *audit.Output `json:"output"`
	// Targets has one entry for each projection that has an output for the object.
	Targets []audit.Target `json:"targets"`
}

// Body is the output's, or nil.
func (p *objectPage) Body() json.RawMessage {
	if p.Output == nil {
		return nil
	}
	return p.Output.Body
}

func object(ctx context.Context, r *request) (any, error) {
	cluster, err := r.cluster()
	if err != nil {
		return nil, err
	}
	scope, err := r.scope(ctx)
	if err != nil {
		return nil, err
	}
	if scope.Cluster = cluster.Name; len(scope.Kinds) == 0 || scope.Name == "" {
		return nil, badInput("the address needs a kind and a name")
	}
	at, err := r.time("at")
	if err != nil {
		return nil, err
	}
	p := &objectPage{}
	if p.Targets, err = r.Find(ctx, scope); err != nil {
		return nil, err
	}
	if p.Target, err = r.choose(ctx, p.Targets); err != nil {
		return nil, err
	}
	here := link{"object", r.query}.With("cluster", p.Cluster, "projection", p.Projection, "condition", "")
	if p.history, err = r.history(ctx, cluster, p.Target, here, at); err != nil {
		return nil, err
	}
	if p.Why, err = r.Why(ctx, p.Target, at); err != nil {
		return nil, err
	}
	outputs, _, err := r.Outputs(ctx, audit.OutputFilter{Scope: p.Scope(), Projection: p.Projection, At: at, Bodies: true})
	if len(outputs) > 0 {
		p.Output = &outputs[0]
	}
	return p, err
}

// choose takes the projection that the address names, or the one that had its condition, or else the first.
func (r *request) choose(ctx context.Context, targets []audit.Target) (audit.Target, error) {
	if name := r.query.Get("projection"); name != "" {
		at := slices.IndexFunc(targets, func(t audit.Target) bool { return t.Projection == name })
		if at < 0 {
			return audit.Target{}, notFound("%s has no output of the projection %q", targets[0].Key(), name)
		}
		return targets[at], nil
	}
	if len(targets) == 1 {
		return targets[0], nil
	}
	at, _ := r.time("at") // the caller has checked it
	outputs, _, err := r.Outputs(ctx, audit.OutputFilter{Scope: targets[0].Scope(), At: at})
	for _, output := range outputs {
		for _, c := range output.Conditions {
			if c.Type == r.query.Get("condition") {
				return output.Target, err
			}
		}
	}
	return targets[0], err
}
