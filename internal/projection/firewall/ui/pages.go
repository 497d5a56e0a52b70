// Package ui has the firewall projection's commands and pages.
package ui

import (
	"context"
	"embed"

	"github.com/spf13/cobra"

	"github.com/statusfold/statusfold/internal/projection/firewall"
	"github.com/statusfold/statusfold/internal/projection/firewall/query"
	"github.com/statusfold/statusfold/internal/query/audit"
	"github.com/statusfold/statusfold/internal/ui/module"
	"github.com/statusfold/statusfold/internal/ui/web"
)

//go:embed templates
var templates embed.FS

// New returns them.
func New() module.UI {
	return module.UI{
		Commands: []func(module.NewReading) *cobra.Command{newReach, newExposure},
		Pages: web.Module{
			Pages:     map[string]web.Page{"nodes": nodes, "node": node},
			Templates: templates,
			Menu:      "Nodes", Home: "nodes",
			Related: related,
		},
	}
}

func related(o audit.Object) (label string, to web.Link) {
	switch o.Key().GroupKind {
	case firewall.NodeStateKind:
		label = "The node's rules"
	case firewall.NodeKind:
		label = "Its firewall rules"
	}
	return label, web.To("node", "cluster", o.Cluster, "name", o.Name)
}

type nodesPage struct {
	Nodes []audit.Object `json:"nodes"`
	web.List
}

func nodes(ctx context.Context, r web.Request) (any, error) {
	p := &nodesPage{}
	var err error
	p.List, err = r.List(ctx, func(scope audit.Scope, limit, offset int) (total int, err error) {
		p.Nodes, total, err = query.Reader{Reader: r.Audit()}.SearchNodes(ctx, scope.Cluster, r.Parameter("q"), limit, offset)
		return total, err
	})
	return p, err
}

type nodePage struct {
	*query.NodeFirewall
	web.History
	Unprotected []audit.Stretch `json:"unprotected"`
	at          string
}

// FirewallLink leads to a firewall at the page's moment.
func (p *nodePage) FirewallLink(name string) web.Link {
	return web.To("object", "cluster", p.Cluster, "kind", firewall.FirewallKind, "name", name, "at", p.at)
}

func node(ctx context.Context, r web.Request) (any, error) {
	cluster, name, at, err := r.Named("node")
	if err != nil {
		return nil, err
	}
	history := query.Reader{Reader: r.Audit()}
	p := &nodePage{at: r.Parameter("at")}
	if p.NodeFirewall, err = history.NodeFirewall(ctx, cluster, name, at); err != nil {
		return nil, err
	}
	state := audit.Target{Object: audit.ObjectOf(cluster, firewall.NodeStateKind.Key("", name)), Projection: firewall.Name}
	targets, err := history.Targets(ctx, state.Scope(), 0)
	if err != nil {
		return nil, err
	}
	for _, t := range targets {
		if t.Projection == firewall.Name && (state.ID == "" || p.State != nil && p.State.ID == t.ID) {
			state = t
		}
	}
	p.History, err = r.History(ctx, "node", state, at, func(window audit.Window) (web.Band, error) {
		p.Unprotected, err = history.Unprotected(ctx, cluster, name, window)
		return web.Band{Name: "Unprotected", Class: "bad", Words: "No rules", Stretches: p.Unprotected}, err
	})
	return p, err
}
