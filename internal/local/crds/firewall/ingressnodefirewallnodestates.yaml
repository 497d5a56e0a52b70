apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ingressnodefirewallnodestates.ingressnodefirewall.openshift.io
spec:
  group: ingressnodefirewall.openshift.io
  scope: Namespaced
  names:
    kind: IngressNodeFirewallNodeState
    plural: ingressnodefirewallnodestates
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
      additionalPrinterColumns:
        - {name: Status, type: string, jsonPath: '.status.syncStatus'}
        - {name: Error, type: string, jsonPath: '.status.syncErrorMessage'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
