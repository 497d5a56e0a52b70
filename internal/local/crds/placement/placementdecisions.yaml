apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: placementdecisions.cluster.open-cluster-management.io
spec:
  group: cluster.open-cluster-management.io
  scope: Namespaced
  names:
    kind: PlacementDecision
    plural: placementdecisions
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
      additionalPrinterColumns:
        - {name: Placement, type: string, jsonPath: '.metadata.labels.cluster\.open-cluster-management\.io/placement'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
