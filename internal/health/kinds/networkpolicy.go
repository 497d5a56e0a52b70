package kinds

import (
	"cmp"
	"fmt"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/health/kind"
)

var policyKind = event.GroupKind{Group: "networking.k8s.io", Kind: "NetworkPolicy"}

func init() {
	kind.Define(kind.Spec[networkPolicy]{
		Kinds:     only(policyKind),
		Tags:      (*networkPolicy).tags,
		Judge:     stateless[networkPolicy],
		Group:     func(_ *networkPolicy, key kind.Key) string { return policyGroup(key.Namespace) },
		Summarize: func(*networkPolicy, kind.Cluster, kind.Key) any { return true },
	})
}

type networkPolicy struct {
	kind.Base
	Spec networkingv1.NetworkPolicySpec `json:"spec"`
}

const tagPolicy = "policy"

// policyGroup spares a caller all further reads in a namespace with no policy, as most are.
func policyGroup(namespace string) string { return fold.Join(tagPolicy, namespace) }

// markPoliced asks once about each namespace that a caller's calls are in.
func markPoliced(c kind.Cluster, namespace string, calls []call) {
	known := map[string]bool{}
	hasPolicy := func(namespace string) bool {
		if _, asked := known[namespace]; !asked {
			known[namespace] = c.HasGroup(policyGroup(namespace))
		}
		return known[namespace]
	}
	for i, cl := range calls {
		calls[i].policed = cl.service != nil && (hasPolicy(namespace) || hasPolicy(cl.key.Namespace))
	}
}

// tags file a policy under one label that its Pods must have, so that a Pod need not try every policy.
func (p *networkPolicy) tags(key kind.Key) []string {
	wanted := p.Spec.PodSelector.MatchLabels
	if len(wanted) == 0 {
		return []string{policyGroup(key.Namespace)}
	}
	label := narrowest(kind.LabelsOf(wanted))
	return []string{fold.Join(tagPolicy, key.Namespace, label, wanted[label])}
}

// party is the Pods at one end of a call.
type party struct {
	namespace string
	labels    kind.Labels
	spec      *podSpec
}

// policyRule is one entry of a policy's ingress or egress.
type policyRule struct {
	peers []networkingv1.NetworkPolicyPeer
	ports []networkingv1.NetworkPolicyPort
}

// rules returns those of one direction. isolates is false if the policy leaves that direction alone.
func (p *networkPolicy) rules(direction networkingv1.PolicyType) (rules []policyRule, isolates bool) {
	isolates = slices.Contains(p.Spec.PolicyTypes, direction)
	if direction == networkingv1.PolicyTypeEgress {
		for _, rule := range p.Spec.Egress {
			rules = append(rules, policyRule{peers: rule.To, ports: rule.Ports})
		}
		return rules, isolates || len(p.Spec.PolicyTypes) == 0 && len(rules) > 0
	}
	for _, rule := range p.Spec.Ingress {
		rules = append(rules, policyRule{peers: rule.From, ports: rule.Ports})
	}
	return rules, isolates || len(p.Spec.PolicyTypes) == 0
}

// denial is a policy that isolates one end of a call, where none allows the call.
type denial struct {
	policy    *kind.Object
	direction networkingv1.PolicyType
}

// denial returns the zero value unless the policies keep the caller from every Pod behind the Service.
// Where the objects do not tell, as with an ipBlock, the call counts as allowed.
func (cl call) denial(c kind.Cluster, namespace string, from caller) denial {
	if !cl.policed || from.spec.HostNetwork {
		return denial{}
	}
	source := party{namespace: namespace, labels: from.labels, spec: from.spec}
	var found denial
	for _, target := range cl.targets(c) {
		ports := cl.targetPorts(target.spec)
		found = source.denies(c, networkingv1.PolicyTypeEgress, target, ports)
		if found.policy == nil {
			found = target.denies(c, networkingv1.PolicyTypeIngress, source, ports)
		}
		if found.policy == nil || target.spec.HostNetwork {
			return denial{}
		}
	}
	return found
}

// targets are the workloads behind the Service or, if it has none, its Pods.
func (cl call) targets(c kind.Cluster) []party {
	namespace, selector := cl.key.Namespace, cl.service.Spec.Selector
	var targets []party
	for _, object := range selectWorkloads(c, namespace, selector) {
		template := &kind.As[workload](object).Spec.Template
		targets = append(targets, party{namespace: namespace, labels: template.Metadata.Labels, spec: template.spec()})
	}
	if len(targets) > 0 {
		return targets
	}
	for _, object := range selectPods(c, namespace, selector) {
		p := kind.As[pod](object)
		targets = append(targets, party{namespace: namespace, labels: p.Metadata.Labels, spec: p.Spec.podSpec})
	}
	return targets
}

// targetPorts lists the ports of a Pod that the call may go to. It is empty if that can be any.
func (cl call) targetPorts(spec *podSpec) []containerPort {
	var wanted []intstr.IntOrString
	for _, port := range cl.service.Spec.Ports {
		if cl.port == 0 || port.Number == cl.port {
			wanted = append(wanted, port.target())
		}
	}
	if cl.service.headless() && cl.port != 0 {
		wanted = []intstr.IntOrString{intstr.FromInt(cl.port)}
	}
	var ports []containerPort
	for _, target := range wanted {
		declared := slices.DeleteFunc(spec.ports(), func(port containerPort) bool { return !port.is(target) })
		ports = append(ports, declared...)
		if len(declared) == 0 {
			ports = append(ports, containerPort{Number: int(target.IntVal), Name: target.StrVal})
		}
	}
	return ports
}

// denies names the newest policy that isolates this party in a direction, unless one lets the other through.
func (own party) denies(c kind.Cluster, direction networkingv1.PolicyType, other party, ports []containerPort) denial {
	selects := where(func(p *networkPolicy) bool { return mayMatch(&p.Spec.PodSelector, own.labels) })
	policies := c.Find(policyGroup(own.namespace), selects)
	for label, value := range own.labels.All() {
		policies = append(policies, c.Find(fold.Join(tagPolicy, own.namespace, label, value), selects)...)
	}
	var isolating []*kind.Object
	for _, object := range policies {
		rules, isolates := kind.As[networkPolicy](object).rules(direction)
		if !isolates {
			continue
		}
		for _, rule := range rules {
			if rule.allowsPort(ports) && rule.allowsPeer(c, own.namespace, other) {
				return denial{}
			}
		}
		isolating = append(isolating, object)
	}
	if len(isolating) == 0 {
		return denial{}
	}
	return denial{policy: slices.MaxFunc(isolating, byCreation), direction: direction}
}

func (r policyRule) allowsPort(ports []containerPort) bool {
	for _, allowed := range r.ports {
		covers := func(port containerPort) bool {
			inRange := allowed.EndPort != nil && int(allowed.Port.IntVal) <= port.Number &&
				port.Number <= int(*allowed.EndPort)
			return inRange || port.is(*allowed.Port)
		}
		if allowed.Port == nil || slices.ContainsFunc(ports, covers) {
			return true
		}
	}
	return len(r.ports) == 0 || len(ports) == 0
}

func (r policyRule) allowsPeer(c kind.Cluster, policyNamespace string, other party) bool {
	for _, peer := range r.peers {
		inNamespace := other.namespace == policyNamespace
		if peer.NamespaceSelector != nil {
			namespace := c.Get(namespaceKind.Key("", other.namespace))
			isUnknown := namespace == nil || namespace.Unread
			inNamespace = isUnknown || mayMatch(peer.NamespaceSelector, namespace.Value.Meta().Labels)
		}
		if peer.IPBlock != nil || inNamespace && mayMatch(peer.PodSelector, other.labels) {
			return true
		}
	}
	return len(r.peers) == 0
}

// mayMatch is also true of a selector that is absent, or does not parse.
func mayMatch(selector *metav1.LabelSelector, has kind.Labels) bool {
	parsed, err := metav1.LabelSelectorAsSelector(cmp.Or(selector, &metav1.LabelSelector{}))
	return err != nil || parsed.Matches(has)
}

// nameFor leaves out the name of another namespace's policy, which this one's readers may have no right to know.
func (d denial) nameFor(namespace string) string {
	if d.policy.Namespace != namespace {
		return "a NetworkPolicy of another namespace"
	}
	return "the NetworkPolicy " + d.policy.Name
}

// describe is such as "allows no ingress from cart to Service redis on port 6379".
func (d denial) describe(cl call, caller string) string {
	direction := "ingress"
	if d.direction == networkingv1.PolicyTypeEgress {
		direction = "egress"
	}
	text := fmt.Sprintf("allows no %s from %s to Service %s", direction, caller, cl.key.Name)
	if cl.port != 0 {
		text += fmt.Sprint(" on port ", cl.port)
	}
	return text + ", and nor does another policy"
}
