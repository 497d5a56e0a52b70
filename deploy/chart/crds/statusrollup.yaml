apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: statusrollups.statusfold.io
spec:
  group: statusfold.io
  scope: Cluster
  names:
    kind: StatusRollup
    plural: statusrollups
    singular: statusrollup
    shortNames: [rollup]
    categories: [statusfold]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Parent, type: string, jsonPath: '.spec.parent.kind'}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
        - {name: Age, type: date, jsonPath: '.metadata.creationTimestamp'}
      schema:
        openAPIV3Schema:
          description: Conditions for every object of one kind, computed from its children with CEL.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [parent, conditions]
              properties:
                parent:
                  description: The kind that gets the conditions. It needs a status subresource with a list of conditions.
                  type: object
                  required: [apiVersion, kind]
                  properties:
                    apiVersion: {type: string}
                    kind: {type: string}
                children:
                  type: array
                  maxItems: 16
                  items:
                    type: object
                    required: [name, apiVersion, kind, join]
                    properties:
                      name:
                        description: The variable that lists a parent's children, in name order.
                        type: string
                      apiVersion: {type: string}
                      kind: {type: string}
                      join:
                        description: Which objects are a parent's children. Set exactly one field.
                        type: object
                        properties:
                          label:
                            description: Those whose label of this key has the parent's name.
                            type: string
                          owner:
                            description: Those with an owner reference to the parent.
                            type: boolean
                          selectorPath:
                            description: Those that the parent's label selector at this path matches.
                            type: string
                conditions:
                  type: array
                  minItems: 1
                  maxItems: 32
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status:
                        description: CEL that gives a bool, or "True", "False" or "Unknown".
                        type: string
                        maxLength: 8192
                      reason:
                        description: CEL that gives one word, such as "NoRecords". The default is "RolledUp".
                        type: string
                        maxLength: 8192
                      message:
                        description: CEL that gives a string.
                        type: string
                        maxLength: 8192
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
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
