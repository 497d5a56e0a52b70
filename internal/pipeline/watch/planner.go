package watch

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/platform/kube"
	"github.com/statusfold/statusfold/internal/platform/service"
	"github.com/statusfold/statusfold/internal/projection"
	"github.com/statusfold/statusfold/internal/projection/conditions"
)

// planner keeps one follower running for each kind that is needed now.
type planner struct {
	*Watcher
	out       *outbox
	replan    service.Signal
	sources   []*fold.Source
	followers map[event.GroupKind]*follower
	// observed has the --conditions names that the cluster has had a resource for.
	observed map[string]event.Resource
}

// demand is all that is asked of one kind.
type demand struct {
	fold.Need
	observed bool
	// sources are the projections' own inputs of this kind.
	sources []*fold.Source
}

func newPlanner(w *Watcher, out *outbox) *planner {
	p := &planner{Watcher: w, out: out, replan: service.NewSignal(),
		followers: map[event.GroupKind]*follower{}, observed: map[string]event.Resource{}}
	for _, running := range projection.All() {
		if running.RunsUnder(w.settings) {
			p.sources = append(p.sources, running.Inputs...)
		}
	}
	return p
}

func (p *planner) run(ctx context.Context) {
	const part = "--conditions"
	defer p.apply(ctx, nil)
	defer p.health.Set(part, nil)
	for _, source := range p.sources {
		p.health.Set(partOf(source.GroupKind), service.ErrStarting)
		defer p.health.Set(partOf(source.GroupKind), nil)
	}
	for {
		crdsChanged := p.kube.CRDsChanged()
		err := p.resolveObserved(ctx)
		p.health.Set(part, err)
		demands, complete := p.demands()
		p.apply(ctx, demands)
		// Until the list is certain, a kind that is left out would lose its outputs for a moment.
		if complete && err == nil {
			p.out.setWatching(slices.SortedFunc(maps.Keys(demands), event.GroupKind.Compare))
		}
		poll := kube.CRDPoll
		if err != nil {
			poll = time.Second
		}
		select {
		case <-ctx.Done():
			return
		case <-p.replan:
		case <-crdsChanged:
		case <-time.After(poll):
		}
	}
}

func (p *planner) resolveObserved(ctx context.Context) error {
	for _, name := range p.settings.Conditions {
		if _, resolved := p.observed[name]; resolved {
			continue
		}
		api, err := p.kube.Named(ctx, name)
		if err != nil {
			return err
		}
		if api != nil {
			p.observed[name] = event.Resource{GroupKind: api.Kind, Plural: api.Resource.Resource}
		}
	}
	return nil
}

// demands merges what projections, their objects and --conditions ask for. It is
// complete once the objects that can ask for more kinds have been listed, or never will be.
func (p *planner) demands() (demands map[event.GroupKind]*demand, complete bool) {
	demands = map[event.GroupKind]*demand{}
	add := func(need fold.Need) *demand {
		d := demands[need.GroupKind]
		if d == nil {
			d = &demand{Need: fold.Need{Resource: need.Resource}}
			demands[need.GroupKind] = d
		} else if len(d.sources) == 0 { // a projection can read only its own versions
			for _, version := range need.Versions {
				if !slices.Contains(d.Versions, version) {
					d.Versions = append(slices.Clip(d.Versions), version)
				}
			}
		}
		d.Paths = append(d.Paths, need.Paths...)
		return d
	}
	for _, source := range p.sources {
		d := add(source.Need)
		d.sources = append(d.sources, source)
	}
	complete = true
	var unheard []event.GroupKind
	for _, source := range p.sources {
		if source.Wants == nil {
			continue
		}
		state, needs := p.out.wants(source.GroupKind)
		complete = complete && (state.Known() || state.Denied)
		if state.Status == event.Unwatched {
			unheard = append(unheard, source.GroupKind)
		}
		for _, need := range needs {
			add(need)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.observed)) {
		add(fold.Need{Resource: p.observed[name], Paths: conditions.Paths}).observed = true
	}
	if len(unheard) > 0 {
		// Listing the others now could log every object twice: without, then with, the fields still to be asked for.
		maps.DeleteFunc(demands, func(kind event.GroupKind, _ *demand) bool {
			return !slices.Contains(unheard, kind) && p.followers[kind] == nil
		})
	}
	return demands, complete
}

func (p *planner) apply(ctx context.Context, demands map[event.GroupKind]*demand) {
	for kind, f := range p.followers {
		if demands[kind] == nil {
			f.stop()
			p.out.unfollow(kind)
			delete(p.followers, kind)
		}
	}
	for kind, d := range demands {
		next := &follower{planner: p, demand: d, trimmer: projection.Trimmer(kind, d.Paths)}
		if f := p.followers[kind]; f != nil {
			if f.observed == d.observed && slices.Equal(f.Versions, d.Versions) && slices.Equal(f.trimmer.Paths(), next.trimmer.Paths()) {
				continue
			}
			f.stop()
		}
		p.followers[kind] = next
		next.start(ctx)
	}
}
