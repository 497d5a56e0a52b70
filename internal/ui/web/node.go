package web

import (
	"context"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/projection/firewall"
	"github.com/statusfold/statusfold/internal/query/audit"
)

type nodesPage struct {
	Nodes []audit.Object `json:"nodes"`
	paging
	ClusterNames []string `json:"-"`
}

func nodes(ctx context.Context, r *request) (any, error) {
	scope, err := r.scope(ctx)
	if err != nil {
		return nil, err
	}
	p := &nodesPage{ClusterNames: r.clusterNames()}
	if p.paging, err = r.paging(maxPage); err != nil {
		return nil, err
	}
	found, total, err := r.SearchNodes(ctx, scope.Cluster, r.query.Get("q"), pageSize, p.offset())
	p.Nodes = found
	p.count(total)
	return p, err
}

type nodePage struct {
	*audit.NodeFirewall
	history
	Unprotected []audit.Stretch `json:"unprotected"`
}

// FirewallLink leads to a firewall at the page's moment.
func (p *nodePage) FirewallLink(name string) link {
	return to("object", "cluster", p.Cluster, "kind", event.GroupKind{Group: firewall.NodeStateKind.Group, Kind: "IngressNodeFirewall"}, "name", name, "at", p.here.Query.Get("at"))
}

func node(ctx context.Context, r *request) (any, error) {
	cluster, err := r.cluster()
	if err != nil {
		return nil, err
	}
	name := r.query.Get("name")
	if name == "" {
		return nil, badInput("the address needs a node's name")
	}
	at, err := r.time("at")
	if err != nil {
		return nil, err
	}
	p := &nodePage{}
	if p.NodeFirewall, err = r.NodeFirewall(ctx, cluster.Name, name, at); err != nil {
		return nil, err
	}
	state := audit.Target{Object: audit.ObjectOf(cluster.Name, firewall.NodeStateKind.Key("", name)), Projection: firewall.Name}
	targets, err := r.Targets(ctx, state.Scope(), 0)
	if err != nil {
		return nil, err
	}
	for _, t := range targets {
		if t.Projection == firewall.Name && (state.ID == "" || p.State != nil && p.State.ID == t.ID) {
			state = t
		}
	}
	if p.history, err = r.history(ctx, cluster, state, link{"node", r.query}.With("cluster", cluster.Name), at); err != nil {
		return nil, err
	}
	p.Unprotected, err = r.Unprotected(ctx, cluster.Name, name, p.window())
	p.addStretches("Unprotected", p.Unprotected, "bad", "No rules")
	return p, err
}
