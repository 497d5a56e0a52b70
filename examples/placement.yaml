# A policy that is placed on three managed clusters, of which one does not comply.
# The root policy has no status: statusfold computes it.
apiVersion: v1
kind: Namespace
metadata:
  name: policies
---
apiVersion: v1
kind: Namespace
metadata:
  name: frankfurt
---
apiVersion: v1
kind: Namespace
metadata:
  name: osaka
---
apiVersion: v1
kind: Namespace
metadata:
  name: toronto
---
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata:
  name: etcd-encryption
  namespace: policies
spec:
  disabled: false
  remediationAction: inform
  policy-templates: # Only their hash is stored.
    - objectDefinition:
        apiVersion: policy.open-cluster-management.io/v1
        kind: ConfigurationPolicy
        metadata: {name: etcd-encryption}
        spec:
          severity: high
          object-templates:
            - complianceType: musthave
              objectDefinition:
                apiVersion: config.openshift.io/v1
                kind: APIServer
                metadata: {name: cluster}
                spec: {encryption: {type: aesgcm}}
---
apiVersion: policy.open-cluster-management.io/v1
kind: PlacementBinding
metadata:
  name: etcd-encryption
  namespace: policies
placementRef: {apiGroup: cluster.open-cluster-management.io, kind: Placement, name: production}
subjects:
  - {apiGroup: policy.open-cluster-management.io, kind: Policy, name: etcd-encryption}
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: production
  namespace: policies
spec: {}
---
# The hub's scheduler spreads a placement's clusters over several decisions.
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: PlacementDecision
metadata:
  name: production-1
  namespace: policies
  labels: {cluster.open-cluster-management.io/placement: production}
status:
  decisions:
    - {clusterName: frankfurt, reason: ""}
    - {clusterName: osaka, reason: ""}
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: PlacementDecision
metadata:
  name: production-2
  namespace: policies
  labels: {cluster.open-cluster-management.io/placement: production}
status:
  decisions:
    - {clusterName: toronto, reason: ""}
---
# Each cluster reports on a replica, in the namespace that has its name.
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata:
  name: policies.etcd-encryption
  namespace: frankfurt
  labels: {policy.open-cluster-management.io/root-policy: policies.etcd-encryption}
spec: {disabled: false, policy-templates: []}
status: {compliant: Compliant}
---
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata:
  name: policies.etcd-encryption
  namespace: osaka
  labels: {policy.open-cluster-management.io/root-policy: policies.etcd-encryption}
spec: {disabled: false, policy-templates: []}
status: {compliant: NonCompliant}
---
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata:
  name: policies.etcd-encryption
  namespace: toronto
  labels: {policy.open-cluster-management.io/root-policy: policies.etcd-encryption}
spec: {disabled: false, policy-templates: []}
status: {compliant: Compliant}
