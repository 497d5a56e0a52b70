apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ingressnodefirewallconfigs.ingressnodefirewall.openshift.io
spec:
  group: ingressnodefirewall.openshift.io
  scope: Namespaced
  names:
    kind: IngressNodeFirewallConfig
    plural: ingressnodefirewallconfigs
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
      additionalPrinterColumns:
        - {name: Available, type: string, jsonPath: '.status.conditions[?(@.type=="Available")].status'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
