apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gateways.gateway.networking.k8s.io
  annotations:
    api-approved.kubernetes.io: unapproved, a stand-in for local clusters
spec:
  group: gateway.networking.k8s.io
  scope: Namespaced
  names:
    kind: Gateway
    plural: gateways
    shortNames: [gtw]
    categories: [gateway-api]
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
      additionalPrinterColumns:
        - {name: Class, type: string, jsonPath: '.spec.gatewayClassName'}
        - {name: Address, type: string, jsonPath: '.status.addresses[*].value'}
        - {name: Programmed, type: string, jsonPath: '.status.conditions[?(@.type=="Programmed")].status'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
    - name: v1beta1
      served: true
      storage: false
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
      additionalPrinterColumns:
        - {name: Class, type: string, jsonPath: '.spec.gatewayClassName'}
        - {name: Address, type: string, jsonPath: '.status.addresses[*].value'}
        - {name: Programmed, type: string, jsonPath: '.status.conditions[?(@.type=="Programmed")].status'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
