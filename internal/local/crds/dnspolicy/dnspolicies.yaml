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
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
      additionalPrinterColumns:
        - {name: Target, type: string, jsonPath: '.spec.targetRef.name'}
        - {name: Accepted, type: string, jsonPath: '.status.conditions[?(@.type=="Accepted")].status'}
        - {name: Enforced, type: string, jsonPath: '.status.conditions[?(@.type=="Enforced")].status'}
        - {name: Healthy, type: string, jsonPath: '.status.conditions[?(@.type=="SubResourcesHealthy")].status'}
        - {name: Records, type: integer, jsonPath: '.status.totalRecords'}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Enforced")].message', priority: 1}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
