apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: placementrules.apps.open-cluster-management.io
spec:
  group: apps.open-cluster-management.io
  scope: Namespaced
  names:
    kind: PlacementRule
    plural: placementrules
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
      additionalPrinterColumns:
        - {name: Replicas, type: integer, jsonPath: '.spec.clusterReplicas'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
