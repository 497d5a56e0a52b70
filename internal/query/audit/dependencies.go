package audit

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold/state"
)

// Neighbours is the objects one step from another, worst first. One of a kind with nothing to judge has no State.
type Neighbours struct {
	Links []Link `json:"links"`
	Total int    `json:"total"`
}

// worstFirst ends with the objects that have no state.
var worstFirst = []state.State{state.Degraded, state.Progressing, state.Unknown, state.Suspended, state.Healthy, ""}

// Dependencies returns what an object depended on at a time, and what depended on it: at most limit of each.
func (r *Reader) Dependencies(ctx context.Context, o Object, at time.Time, limit int) (dependsOn, dependents Neighbours, err error) {
	own, err := r.StateOf(ctx, o, at)
	if err != nil {
		return dependsOn, dependents, err
	}
	own = cmp.Or(own, &ObjectState{})
	cause, err := r.causeOf(ctx, o, at)
	if err != nil {
		return dependsOn, dependents, err
	}
	others, err := r.statesNaming(ctx, o, at)
	if err != nil {
		return dependsOn, dependents, err
	}
	named, err := r.statesOf(ctx, o.Cluster, slices.Concat(own.Uses, own.Owners), at)
	if err != nil {
		return dependsOn, dependents, err
	}
	below, above := map[Object]Link{}, map[Object]Link{}
	for _, key := range own.Uses {
		below[ObjectOf(o.Cluster, key)] = Link{}
	}
	for _, key := range own.Owners {
		above[ObjectOf(o.Cluster, key)] = Link{}
	}
	for _, root := range cause.Roots {
		if missing := ObjectOf(o.Cluster, root.Key); root.Missing && root.Via == root.Key {
			below[missing] = Link{State: state.Degraded, Reason: state.Missing, Message: root.Message, Missing: true}
		}
	}
	for _, other := range slices.Concat(others, named) {
		if _, used := below[other.Object]; used || slices.Contains(other.Owners, o.Key()) {
			below[other.Object] = other.link()
		}
		if _, owner := above[other.Object]; owner || slices.Contains(other.Uses, o.Key()) {
			above[other.Object] = other.link()
		}
	}
	return neighboursOf(below, limit), neighboursOf(above, limit), nil
}

func neighboursOf(byObject map[Object]Link, limit int) Neighbours {
	n := Neighbours{Links: []Link{}, Total: len(byObject)}
	for object, link := range byObject {
		link.Object = object
		n.Links = append(n.Links, link)
	}
	slices.SortFunc(n.Links, func(a, b Link) int {
		return cmp.Or(cmp.Compare(slices.Index(worstFirst, a.State), slices.Index(worstFirst, b.State)), a.Compare(b.Object))
	})
	if limit > 0 {
		n.Links = n.Links[:min(n.Total, limit)]
	}
	return n
}

// statesNaming returns the states that name an object as an owner, or as something used.
func (r *Reader) statesNaming(ctx context.Context, o Object, at time.Time) ([]ObjectState, error) {
	c := where(Scope{Cluster: o.Cluster})
	c.args["key"], c.args["own_namespace"] = []event.Key{o.Key()}, o.Namespace
	c.add(true, "o.role = 'state'")
	// Only these reach across namespaces.
	c.add(o.Namespace != "", "(o.namespace = @own_namespace OR o.kind IN ('Kustomization', 'HelmRelease', 'Application', 'HTTPRoute', 'GRPCRoute', 'TLSRoute', 'TCPRoute', 'UDPRoute'))")
	// All the Pods of a cluster are too many to read, and one that works depends on no Node.
	c.add(o.Namespace == "", "(o.kind NOT IN ('Pod', 'ReplicaSet') OR o.health IS DISTINCT FROM 'good')")
	c.add(true, "o.notes @> ANY (ARRAY[jsonb_build_object('owners', @key::jsonb), jsonb_build_object('uses', @key::jsonb)])")
	return r.states(ctx, c, at, 0)
}

// statesOf returns the states of those objects that have one.
func (r *Reader) statesOf(ctx context.Context, cluster string, keys []event.Key, at time.Time) ([]ObjectState, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	c := among(cluster, keys)
	c.add(true, "o.role = 'state'")
	return r.states(ctx, c, at, 0)
}

// among selects exactly these objects.
func among(cluster string, keys []event.Key) *clauses {
	c := where(Scope{Cluster: cluster})
	var names, qualified []string
	for _, key := range keys {
		names, qualified = append(names, key.Name), append(qualified, key.Group+"/"+key.Kind+"/"+key.Namespace+"/"+key.Name)
	}
	c.args["names"], c.args["keys"] = names, qualified
	c.add(true, "o.name = ANY (@names) AND concat_ws('/', o.api_group, o.kind, o.namespace, o.name) = ANY (@keys)")
	return c
}
