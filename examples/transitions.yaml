# A healthy Gardener ManagedResource. statusfold writes nothing to it, and records
# each change of a condition's status. To make a transition:
#
#   kubectl -n garden patch managedresource coredns --subresource status --type json \
#     -p '[{"op": "replace", "path": "/status/conditions/1/status", "value": "False"}]'
apiVersion: v1
kind: Namespace
metadata:
  name: garden
---
apiVersion: resources.gardener.cloud/v1alpha1
kind: ManagedResource
metadata:
  name: coredns
  namespace: garden
spec:
  secretRefs: [{name: coredns}]
status:
  conditions:
    - type: ResourcesApplied
      status: "True"
      reason: ApplySucceeded
      message: All resources are applied.
      lastTransitionTime: "2026-01-05T03:12:00Z"
      lastUpdateTime: "2026-01-05T03:12:00Z"
    - type: ResourcesHealthy
      status: "True"
      reason: ResourcesHealthy
      message: All resources are healthy.
      lastTransitionTime: "2026-01-05T03:12:00Z"
      lastUpdateTime: "2026-01-05T03:12:00Z"
    - type: ResourcesProgressing
      status: "False"
      reason: ResourcesRolledOut
      message: All resources have been fully rolled out.
      lastTransitionTime: "2026-01-05T03:12:00Z"
      lastUpdateTime: "2026-01-05T03:12:00Z"
