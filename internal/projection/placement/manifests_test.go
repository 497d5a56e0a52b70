package placement_test

import (
	"fmt"
	"strings"

	"github.com/statusfold/statusfold/internal/projection/placement"
)

const (
	policyGroup = "policy.open-cluster-management.io"
	templates   = "policy-templates: [{objectDefinition: {stringData: {password: hunter2}}}]"

	toPlacement = "placementRef: {apiGroup: cluster.open-cluster-management.io, kind: Placement, name: prod}"
	toRule      = "placementRef: {apiGroup: apps.open-cluster-management.io, kind: PlacementRule, name: few}"
	restricted  = ", subFilter: restricted"
	ofPolicy    = "{apiGroup: " + policyGroup + ", kind: Policy, name: cis.v1}"
	ofSet       = "{apiGroup: " + policyGroup + ", kind: PolicySet, name: base}"

	prod = "{apiVersion: cluster.open-cluster-management.io/v1beta1, kind: Placement, metadata: {name: prod, namespace: hub}}"
)

var rootKey = placement.PolicyKind.Key("hub", "cis.v1")

func root(spec string) string {
	return fmt.Sprintf("{apiVersion: %s/v1, kind: Policy, metadata: {name: cis.v1, namespace: hub, uid: u1}, spec: {%s}}", policyGroup, spec)
}

func replica(cluster, compliant string) string {
	return fmt.Sprintf(`{apiVersion: %[1]s/v1, kind: Policy, spec: {%[4]s}, status: {compliant: %[3]s},
  metadata: {name: hub.cis.v1, namespace: %[2]s, labels: {%[1]s/root-policy: hub.cis.v1}}}`, policyGroup, cluster, compliant, templates)
}

func binding(name, fields string, subjects ...string) string {
	return fmt.Sprintf("{apiVersion: %s/v1, kind: PlacementBinding, metadata: {name: %s, namespace: hub}, %s, subjects: [%s]}",
		policyGroup, name, fields, strings.Join(subjects, ", "))
}

func set(policies string) string {
	return fmt.Sprintf("{apiVersion: %s/v1beta1, kind: PolicySet, metadata: {name: base, namespace: hub}, spec: {policies: [%s]}}", policyGroup, policies)
}

func decisions(clusters []string) string {
	var list strings.Builder
	for _, cluster := range clusters {
		fmt.Fprintf(&list, "{clusterName: %q},", cluster)
	}
	return "status: {decisions: [" + list.String() + "]}"
}

func decision(name, of string, clusters ...string) string {
	return fmt.Sprintf(`{apiVersion: cluster.open-cluster-management.io/v1beta1, kind: PlacementDecision, %s,
  metadata: {name: %s, namespace: hub, labels: {cluster.open-cluster-management.io/placement: %s}}}`, decisions(clusters), name, of)
}

func rule(clusters ...string) string {
	return "{apiVersion: apps.open-cluster-management.io/v1, kind: PlacementRule, metadata: {name: few, namespace: hub}, " + decisions(clusters) + "}"
}

// placedOn returns a root that one binding places on those clusters.
func placedOn(clusters ...string) string {
	return strings.Join([]string{root(templates), prod, binding("bind", toPlacement, ofPolicy), decision("d1", "prod", clusters...)}, "\n---\n")
}
