package kind

import (
	"cmp"
	"slices"
	"strings"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/health/state"
)

// Dependency is an object that another needs, and how.
type Dependency = state.Dependency

// The ways in which one object needs another.
var (
	Owns       = state.Edge{Via: state.Owns}
	Routes     = state.Edge{Via: state.Routes}
	Selects    = state.Edge{Via: state.Selects}
	Uses       = state.Edge{Via: state.Uses}
	Calls      = state.Edge{Via: state.Calls}
	RunsOn     = state.Edge{Via: state.RunsOn}
	AdmittedBy = state.Edge{Via: state.AdmittedBy}
)

const tagNeeds = "needs"

// Dependencies collects what the object with this Key names.
type Dependencies struct {
	Key
	list []Dependency
}

// Named adds an object in the same namespace.
func (d *Dependencies) Named(kind event.GroupKind, name string, how state.Edge) {
	d.Add(kind.Key(d.Namespace, name), how)
}

// Add adds any object. One with no name is left out, so a field that is not set needs no test.
func (d *Dependencies) Add(key Key, how state.Edge) {
	if key.Name != "" {
		d.list = append(d.list, Dependency{Key: key, Edge: how})
	}
}

// Dependents returns the objects whose [Spec.DependsOn] names that key, and that match.
func (c Cluster) Dependents(key Key, match func(*Object) bool) []*Object {
	return c.Find(DependentsTag(key), match)
}

// DependentsTag is the tag of an object's [Cluster.Dependents].
func DependentsTag(key Key) string { return Tag(tagNeeds, key) }

// distinctDependencies sorts by key, and keeps the first edge to each.
func distinctDependencies(list []Dependency) []Dependency {
	slices.SortStableFunc(list, func(a, b Dependency) int { return a.Compare(b.Key) })
	return slices.CompactFunc(list, func(a, b Dependency) bool { return a.Key == b.Key })
}

// lineage is what an object says of where it belongs. Unlike the rest of a workload, it does not change with each Pod.
type lineage struct {
	// exists is false in the zero value.
	exists    bool
	namespace string
	owners    []Owner
	labels    Labels
}

func lineageOf(object *Object) lineage {
	if object == nil || object.Unread {
		return lineage{exists: object != nil}
	}
	meta := object.Value.Meta()
	return lineage{exists: true, namespace: object.Namespace, owners: meta.Owners, labels: meta.Labels}
}

func (c Cluster) lineage(key Key) lineage { return c.tables.lineages.Get(c.View, key) }

// Exists is Get for a fold that needs no more, and that the object's changes should not disturb.
func (c Cluster) Exists(key Key) bool { return c.lineage(key).exists }

// Owners returns an object's owners. A static Pod's Node is left out: the Pod depends on it, not the other way round.
func (c Cluster) Owners(object *Object) []Key { return c.ownersIn(lineageOf(object)) }

func (c Cluster) ownersIn(l lineage) []Key {
	var keys []Key
	for _, owner := range l.owners {
		key := owner.Key(l.namespace)
		if key.GroupKind == nodeKind {
			continue
		}
		// Asking about a kind costs memory, and these two groups have only namespaced ones.
		if key.Group != "apps" && key.Group != "batch" && key.Namespace != "" {
			known := c.View.Kind(key.GroupKind)
			if known.Judged && !known.Namespaced {
				key.Namespace = ""
			}
		}
		keys = append(keys, key)
	}
	return keys
}

// fluxKinds put their name and namespace, in labels under their API group, on all that they apply.
var fluxKinds = []event.GroupKind{
	{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"},
	{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"},
}

// DropLabels leaves only the labels that are read of every kind: those of Flux, and the one that ignores an object.
func (m *Metadata) DropLabels() {
	kept := map[string]string{}
	for key, value := range m.Labels.All() {
		group, _, _ := strings.Cut(key, "/")
		isFlux := slices.ContainsFunc(fluxKinds, func(flux event.GroupKind) bool { return flux.Group == group })
		if isFlux || key == state.IgnoreLabel {
			kept[key] = value
		}
	}
	m.Labels = LabelsOf(kept)
}

// Managers returns an object's owners, and the Flux objects that applied it.
func (c Cluster) Managers(object *Object) []Key { return c.managersIn(lineageOf(object)) }

// ManagersOf is Managers for a fold that the object's other changes should not disturb.
func (c Cluster) ManagersOf(key Key) []Key { return c.managersIn(c.lineage(key)) }

func (c Cluster) managersIn(l lineage) []Key {
	keys := c.ownersIn(l)
	for _, flux := range fluxKinds {
		if name := l.labels.Get(flux.Group + "/name"); name != "" {
			keys = append(keys, flux.Key(cmp.Or(l.labels.Get(flux.Group+"/namespace"), l.namespace), name))
		}
	}
	slices.SortFunc(keys, Key.Compare)
	return slices.Compact(keys)
}

// MaxOwnerSteps bounds a walk up from a Pod, as owner references can form a cycle.
const MaxOwnerSteps = 4

// WorkloadsAbove lists the owners through which Pods come and go, nearest first: a ReplicaSet, then its Deployment.
func (c Cluster) WorkloadsAbove(object *Object) []Key {
	if object == nil {
		return nil
	}
	var above []Key
	for key, l := object.Key, lineageOf(object); len(above) < MaxOwnerSteps && Depth(key.GroupKind) > 0; {
		owners := c.ownersIn(l)
		if len(owners) == 0 {
			break
		}
		above = append(above, owners[0])
		key, l = owners[0], c.lineage(owners[0])
	}
	return above
}
