// Package plan folds manifests with the real trim and the real engine, and no server.
package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/manifest"
	"github.com/statusfold/statusfold/internal/projection"
)

// Options are the flags of an offline plan. The zero value has the defaults.
type Options struct {
	// Namespace is for namespaced objects that have none.
	Namespace         string
	FirewallNamespace string
	NegativePolarity  []string
}

// Fold returns what every projection makes of a cluster that holds just these objects.
func Fold(objects []manifest.Object, options Options) (*Result, error) {
	settings := event.Settings{Projections: projection.Names(), NegativePolarity: options.NegativePolarity,
		FirewallNamespace: options.FirewallNamespace}
	if settings.FirewallNamespace == "" {
		settings.FirewallNamespace = event.DefaultFirewallNamespace
	}
	c := Over(fold.New(projection.All()), 0, nil)
	c.apply(event.Record{Op: event.OpVersions, Control: &event.Control{Versions: fold.Versions(projection.All())}})
	c.apply(event.Record{Op: event.OpSettings, Control: &event.Control{Settings: &settings}})
	return c.Lay(objects, options.Namespace)
}

// Cluster is a scratch copy of a cluster's state.
type Cluster struct {
	engine  *fold.Engine
	seq     int64
	outputs map[outputID]fold.Output
	faults  []error
}

type outputID struct {
	projection string
	role       fold.Role
	fold.ID
}

// Over takes an engine, which it will change, with its last seq and the outputs in force then.
func Over(engine *fold.Engine, seq int64, outputs []fold.Output) *Cluster {
	c := &Cluster{engine: engine, seq: seq, outputs: map[outputID]fold.Output{}}
	c.keep(outputs)
	return c
}

// Lay applies the objects, and returns every output. With no objects, that is the state as it stands.
// Kinds that the cluster has not heard of count as served. The error names a manifest that cannot be read.
func (c *Cluster) Lay(objects []manifest.Object, namespace string) (*Result, error) {
	in := newIntake(c.engine, objects, namespace)
	changes, err := in.changes()
	if err != nil {
		return nil, err
	}
	// Objects go before kinds, so that a projection which waits for its kinds folds them all at once.
	var refused []Refusal
	for _, change := range changes {
		if reason := c.apply(event.Record{Op: event.OpUpsert, Change: change.Change}).Error; reason != "" {
			refused = append(refused, Refusal{Key: change.Key, Origin: change.origin, Reason: reason})
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(in.kinds), event.GroupKind.Compare) {
		if state, changed := in.stateOf(name); changed {
			c.apply(event.Record{Op: event.OpKind, Change: event.Change{Key: name.Key("", "")}, Control: &event.Control{Kind: &state}})
		}
	}
	if len(c.faults) > 0 {
		return nil, fmt.Errorf("this is a bug in statusfold: %w", errors.Join(c.faults...))
	}
	result := &Result{Refused: refused, Warnings: in.warnings}
	return result, result.collect(slices.Collect(maps.Values(c.outputs)))
}

func (c *Cluster) apply(rec event.Record) event.Record {
	c.seq++
	rec.Seq, rec.At = c.seq, time.Unix(0, 0)
	changes := c.engine.Apply(&rec)
	c.keep(changes.Outputs)
	c.faults = append(c.faults, changes.Faults...)
	return rec
}

func (c *Cluster) keep(outputs []fold.Output) {
	for _, out := range outputs {
		id := outputID{projection: out.Projection, role: out.Role, ID: out.ID}
		if out.Body == nil {
			delete(c.outputs, id)
		} else {
			c.outputs[id] = out
		}
	}
}
