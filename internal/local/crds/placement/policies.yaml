apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: policies.policy.open-cluster-management.io
spec:
  group: policy.open-cluster-management.io
  scope: Namespaced
  names:
    kind: Policy
    plural: policies
    shortNames: [plc]
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
      additionalPrinterColumns:
        - {name: Remediation, type: string, jsonPath: '.spec.remediationAction'}
        - {name: Compliance, type: string, jsonPath: '.status.compliant'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
