apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dnspolicies.kuadrant.io
spec:
  group: kuadrant.io
  scope: Namespaced
  names:
    kind: DNSPolicy
    plural: dnspolicies
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
      additionalPrinterColumns:
        - {name: Target, type: string, jsonPath: '.spec.targetRef.name'}
        - {name: Accepted, type: string, jsonPath: '.status.conditions[?(@.type=="Accepted")].status'}
        - {name: Enforced, type: string, jsonPath: '.status.conditions[?(@.type=="Enforced")].status'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
