// Package kinds reads the names of kinds as kubectl does, and knows the built-in ones.
package kinds

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/statusfold/statusfold/internal/event"
)

var version = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?(\.|$)`)

// Resolve returns those of the known kinds that a name can mean, in their order. The name is singular,
// plural or short, in any letter case, and may go on with a version, and with a group or the start of one.
func Resolve(known []event.Resource, name string) []event.Resource {
	// The mapper wants a version. A kind is the same in all of them.
	const anyVersion = "v1"
	mapper := meta.NewDefaultRESTMapper(nil)
	for _, r := range known {
		group := schema.GroupVersion{Group: r.Group, Version: anyVersion}
		for _, spelling := range append([]string{r.Plural}, r.ShortNames...) {
			mapper.AddSpecific(group.WithKind(r.Kind), group.WithResource(spelling),
				group.WithResource(strings.ToLower(r.Kind)), meta.RESTScopeRoot)
		}
	}
	asked := schema.ParseGroupResource(strings.ToLower(strings.TrimSpace(name)))
	found, err := mapper.KindsFor(asked.WithVersion(""))
	if err != nil && version.MatchString(asked.Group) {
		asked.Group = version.ReplaceAllString(asked.Group, "")
		found, _ = mapper.KindsFor(asked.WithVersion("")) // its only error is that nothing matches
	}
	return slices.DeleteFunc(slices.Clone(known), func(r event.Resource) bool {
		return !slices.Contains(found, schema.GroupVersionKind{Group: r.Group, Version: anyVersion, Kind: r.Kind})
	})
}

// BuiltinGroup reports whether a group is Kubernetes' own, so that all of its kinds are known.
func BuiltinGroup(group string) bool { return scheme.Scheme.IsGroupRegistered(group) }

// Builtin reports whether Kubernetes itself has a kind.
func Builtin(kind event.GroupKind) bool {
	return len(scheme.Scheme.VersionsForGroupKind(schema.GroupKind(kind))) > 0
}

// Miscased returns the built-in kind that differs from this one only in letter case, or "".
func Miscased(kind event.GroupKind, version string) string {
	asked := schema.GroupKind(kind).WithVersion(version)
	if scheme.Scheme.Recognizes(asked) {
		return ""
	}
	for name := range scheme.Scheme.KnownTypes(asked.GroupVersion()) {
		if strings.EqualFold(name, kind.Kind) {
			return name
		}
	}
	return ""
}
