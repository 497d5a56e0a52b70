apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ingresssets.statusfold.io
spec:
  group: statusfold.io
  scope: Namespaced
  names:
    kind: IngressSet
    plural: ingresssets
    singular: ingressset
    categories: [statusfold]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Address, type: string, jsonPath: '.status.ingresses[*].addresses[0]'}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
      schema:
        openAPIV3Schema:
          description: An application's Ingresses, applied all together or not at all. The set's name is the application's.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              properties:
                annotations:
                  description: Laid over each Ingress's own annotations.
                  type: object
                  additionalProperties: {type: string}
                force:
                  description: Take over Ingresses that lack the application labels.
                  type: boolean
                ingressClassSelector:
                  description: An Ingress that names no class gets the first IngressClass, by name, that this matches.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties: {type: string}
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: {type: string}
                          operator: {type: string, description: 'In, NotIn, Exists or DoesNotExist.'}
                          values:
                            type: array
                            items: {type: string}
                # No list keys and no enum here: the Ready condition reports a
                # repeated name or an unknown version, in a cluster as in a plan.
                ingresses:
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name:
                        description: The Ingress's name, which cannot be the set's own.
                        type: string
                      labels:
                        type: object
                        additionalProperties: {type: string}
                      annotations:
                        type: object
                        additionalProperties: {type: string}
                      version:
                        description: The version that spec is written in, v1 (the default) or v1beta1.
                        type: string
                      spec:
                        description: An Ingress's spec. It is converted to the version that the cluster serves.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                ingresses:
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      addresses:
                        description: The load balancer's IP addresses and host names.
                        type: array
                        items: {type: string}
                refused:
                  description: The API server's last refusal of an Ingress. It is cleared when the set is due to be tried again.
                  type: object
                  properties:
                    generation: {type: integer, format: int64}
                    name: {type: string}
                    message: {type: string}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, lastTransitionTime]
                    properties:
                      type: {type: string, maxLength: 317}
                      status: {type: string, enum: ["True", "False", "Unknown"]}
                      reason: {type: string, maxLength: 1024}
                      message: {type: string, maxLength: 32768}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
