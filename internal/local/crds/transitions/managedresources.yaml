apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: managedresources.resources.gardener.cloud
spec:
  group: resources.gardener.cloud
  scope: Namespaced
  names:
    kind: ManagedResource
    plural: managedresources
    shortNames: [mr]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
      additionalPrinterColumns:
        - {name: Applied, type: string, jsonPath: '.status.conditions[?(@.type=="ResourcesApplied")].status'}
        - {name: Healthy, type: string, jsonPath: '.status.conditions[?(@.type=="ResourcesHealthy")].status'}
        - {name: Progressing, type: string, jsonPath: '.status.conditions[?(@.type=="ResourcesProgressing")].status'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
