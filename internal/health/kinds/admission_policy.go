package kinds

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/health/kind"
)

var (
	admissionPolicyKind = event.GroupKind{Group: admissionGroup, Kind: "ValidatingAdmissionPolicy"}
	policyBindingKind   = event.GroupKind{Group: admissionGroup, Kind: "ValidatingAdmissionPolicyBinding"}
)

func init() {
	kind.Define(kind.Spec[admissionPolicy]{
		Kinds: only(admissionPolicyKind, policyBindingKind),
		Judge: stateless[admissionPolicy],
	})
}

// admissionPolicy is a policy, which has the kind of its parameters, or a binding, which has their name.
type admissionPolicy struct {
	kind.Base
	Spec struct {
		ParamKind objectRef `json:"paramKind"`
		ParamRef  objectRef `json:"paramRef"`
	} `json:"spec"`
}

var policyDenied = regexp.MustCompile(
	`ValidatingAdmissionPolicy '([^']+)'(?: with binding '([^']+)')?.* denied request.*`)

func blameAdmissionPolicy(b *kind.Blame, message string) {
	groups := policyDenied.FindStringSubmatch(message)
	if groups == nil {
		return
	}
	policy, binding := admissionPolicyKind.Key("", groups[1]), policyBindingKind.Key("", groups[2])
	if strings.Contains(groups[0], "no params found") && blameParameters(b, policy, binding) {
		return
	}
	if b.Get(policy) != nil || !b.Observes(admissionPolicyKind) {
		b.Root(policy, kind.AdmittedBy, "Denied", groups[0])
	}
}

// blameParameters makes a root of the object that a binding names and lacks, and reports whether it did.
func blameParameters(b *kind.Blame, policyKey, bindingKey kind.Key) bool {
	policy, binding := kind.As[admissionPolicy](b.Get(policyKey)), kind.As[admissionPolicy](b.Get(bindingKey))
	if policy == nil || binding == nil || binding.Spec.ParamRef.Name == "" {
		return false
	}
	of := event.GroupKind{Group: policy.Spec.ParamKind.group(), Kind: policy.Spec.ParamKind.Kind}
	named := binding.Spec.ParamRef
	if b.View.Kind(of).Namespaced {
		named.Namespace = cmp.Or(named.Namespace, b.Namespace)
	}
	parameters := of.Key(named.Namespace, named.Name)
	if b.Get(parameters) != nil {
		return false
	}
	b.Through(bindingKey, kind.AdmittedBy).Missing(parameters, kind.Uses)
	return true
}
