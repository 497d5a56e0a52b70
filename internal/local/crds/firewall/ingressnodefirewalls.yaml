apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ingressnodefirewalls.ingressnodefirewall.openshift.io
spec:
  group: ingressnodefirewall.openshift.io
  scope: Cluster
  names:
    kind: IngressNodeFirewall
    plural: ingressnodefirewalls
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
      additionalPrinterColumns:
        - {name: Interfaces, type: string, jsonPath: '.spec.interfaces'}
        - {name: Status, type: string, jsonPath: '.status.syncStatus'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
