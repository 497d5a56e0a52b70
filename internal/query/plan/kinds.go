package plan

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/projection"
	"github.com/statusfold/statusfold/internal/query/manifest"
)

// kind stands in for what a watcher learns from discovery.
type kind struct {
	fold.Need
	// sources are the inputs that read it. A kind that an object only asks for has none.
	sources []*fold.Source
}

func kindOf(object manifest.Object) (event.GroupKind, string) {
	return event.KindOf(object.GetAPIVersion(), object.GetKind())
}

func (in *intake) need(need fold.Need) *kind {
	k := in.kinds[need.GroupKind]
	if k == nil {
		k = &kind{Need: fold.Need{Resource: need.Resource, Paths: slices.Clone(in.engine.Kinds()[need.GroupKind].Paths)}}
		in.kinds[need.GroupKind] = k
	}
	k.Paths = append(k.Paths, need.Paths...)
	return k
}

// findKinds gathers the projections' inputs, and the kinds that manifests of those ask for.
func (in *intake) findKinds() {
	for _, p := range projection.All() {
		for _, source := range p.Inputs {
			if p.RunsUnder(in.engine.Settings()) {
				k := in.need(source.Need)
				k.sources = append(k.sources, source)
			}
		}
	}
	for _, object := range in.objects {
		name, _ := kindOf(object)
		if k := in.kinds[name]; k != nil {
			for _, source := range k.sources {
				in.addWanted(source, object)
			}
		}
	}
	for name, state := range in.engine.Kinds() {
		if in.kinds[name] == nil && state.Status == event.Served {
			in.need(fold.Need{Resource: event.Resource{GroupKind: name, Namespaced: state.Namespaced}})
		}
	}
}

func (in *intake) addWanted(source *fold.Source, object manifest.Object) {
	if source.Wants == nil {
		return
	}
	// An object that cannot be read asks for nothing, and is reported when it is taken in.
	needs, _ := source.Wants(projection.Trimmer(source.GroupKind, source.Paths).Change(object.DeepCopy()).Object)
	for _, need := range needs {
		if in.kinds[need.GroupKind] == nil {
			need.Namespaced = in.namespaced(need.GroupKind)
		}
		in.need(need)
	}
}

// namespaced tells the scope of a kind that no projection declares.
func (in *intake) namespaced(name event.GroupKind) bool {
	if state := in.engine.Kinds()[name]; state.Status == event.Served {
		return state.Namespaced
	}
	if !strings.Contains(name.Group, ".") { // core, apps, batch and the like
		return !slices.Contains([]string{"Namespace", "Node", "PersistentVolume"}, name.Kind)
	}
	anyHasNamespace := false
	for _, object := range in.objects {
		text := func(path ...string) string {
			value, _, _ := unstructured.NestedString(object.Object, path...)
			return value
		}
		switch own, _ := kindOf(object); {
		case own == name:
			anyHasNamespace = anyHasNamespace || object.GetNamespace() != ""
		case own.Kind == "CustomResourceDefinition" && text("spec", "group") == name.Group && text("spec", "names", "kind") == name.Kind:
			return text("spec", "scope") != "Cluster"
		}
	}
	return anyHasNamespace || in.namespace != ""
}

// stateOf returns the kind as served, and whether the engine must be told. A kind that
// is unknown in a real cluster stays so: manifests are no list of all its objects.
func (in *intake) stateOf(name event.GroupKind) (event.KindState, bool) {
	k, state := in.kinds[name], in.engine.Kinds()[name]
	given := slices.IndexFunc(in.objects, func(object manifest.Object) bool {
		own, _ := kindOf(object)
		return own == name
	})
	if state.Status == event.Unknown || state.Status == event.NotServed && given < 0 || state.Status == event.Served && state.Provides(k.Paths) {
		return state, false
	}
	if in.live && state.Status != event.NotServed {
		// With sources, the projection is stalled, which is reported. Otherwise a manifest asks for the kind.
		if len(k.sources) == 0 {
			in.warnings = append(in.warnings, fmt.Sprintf("the log does not yet have what these manifests read of %s, so what depends on it is not final", name))
		}
		return state, false
	}
	if in.live {
		in.warnings = append(in.warnings, fmt.Sprintf("the cluster does not serve %s: the plan assumes that its CRD is installed first", name))
	}
	if state.Status != event.Served {
		state = event.KindState{Status: event.Served, Plural: k.Plural, ShortNames: k.ShortNames, Namespaced: k.Namespaced}
		if len(k.Versions) > 0 {
			state.Version = k.Versions[0]
		} else if given >= 0 {
			_, state.Version = kindOf(in.objects[given])
		}
	}
	state.Paths = projection.Trimmer(name, k.Paths).Paths()
	return state, true
}

// warnIfMisspelt speaks up where an ignored object was probably meant to count.
// Other groups have a Gateway or a Policy of their own, so those pass in silence.
func (in *intake) warnIfMisspelt(object manifest.Object) {
	own, _ := kindOf(object)
	for name := range in.kinds {
		if strings.EqualFold(own.Kind, name.Kind) && (own.Group == "" || strings.EqualFold(own.Group, name.Group)) {
			in.warnings = append(in.warnings, fmt.Sprintf("%s: kind %s of %s is ignored: did you mean %s?",
				object.Origin, own.Kind, object.GetAPIVersion(), name))
		}
	}
}
