package ranking

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/health/state"
)

// referenceKinds has the fields of a Pod's spec that name another object, by themselves or in a field "name".
var referenceKinds = map[string]string{
	"configMap": "ConfigMap", "configMapRef": "ConfigMap", "configMapKeyRef": "ConfigMap",
	"secret": "Secret", "secretName": "Secret", "secretRef": "Secret", "secretKeyRef": "Secret",
	"imagePullSecrets":   "Secret",
	"serviceAccountName": "ServiceAccount",
}

// AddSpec takes from a decoded spec what the object's state does not say. An optional ConfigMap is no
// dependency, since the Pod starts without it, but an edit to it can break the Pod all the same.
func (o *Object) AddSpec(namespace string, spec any) {
	known := len(o.Uses)
	o.readAtStart = map[event.Key]bool{}
	o.addFields(namespace, "", spec)
	slices.SortFunc(o.Uses[known:], func(a, b state.Dependency) int { return a.Compare(b.Key) })
}

func (o *Object) mounts(key event.Key) bool {
	onlyAtStart, isRead := o.readAtStart[key]
	return isRead && !onlyAtStart
}

// addFields walks the value of a field.
func (o *Object) addFields(namespace, field string, value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			o.addFields(namespace, field, item)
		}
	case map[string]any:
		if field == "containers" || field == "initContainers" {
			name, _ := value["name"].(string)
			image, _ := value["image"].(string)
			o.Images = labels.Merge(o.Images, labels.Set{name: image})
		}
		for name, item := range value {
			text, _ := item.(string)
			switch {
			case field == "nodeSelector":
				o.NodeSelector = labels.Merge(o.NodeSelector, labels.Set{name: text})
				o.NodeLabels = append(o.NodeLabels, name)
			case field == "matchExpressions" && name == "key", name == "topologyKey":
				o.NodeLabels = append(o.NodeLabels, text)
			case name == "name":
				o.addFields(namespace, field, item)
			default:
				o.addFields(namespace, name, item)
			}
		}
	case string:
		key := event.GroupKind{Kind: referenceKinds[field]}.Key(namespace, value)
		if key.Kind == "" {
			return
		}
		o.readAtStart[key] = strings.HasSuffix(field, "Ref") && !o.mounts(key)
		if !slices.ContainsFunc(o.Uses, func(used state.Dependency) bool { return used.Key == key }) {
			o.Uses = append(o.Uses, state.Dependency{Key: key, Edge: state.Edge{Via: state.Uses}})
		}
	}
}
