apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: placementbindings.policy.open-cluster-management.io
spec:
  group: policy.open-cluster-management.io
  scope: Namespaced
  names:
    kind: PlacementBinding
    plural: placementbindings
    shortNames: [pb]
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
      additionalPrinterColumns:
        - {name: Placement, type: string, jsonPath: '.placementRef.name'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
