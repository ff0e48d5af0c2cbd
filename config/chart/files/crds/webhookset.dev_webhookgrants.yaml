# Generated from src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: webhookgrants.webhookset.dev
spec:
  group: webhookset.dev
  scope: Cluster
  names:
    kind: WebhookGrant
    listKind: WebhookGrantList
    plural: webhookgrants
    singular: webhookgrant
    shortNames:
      - whg
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Max Webhooks
          type: integer
          jsonPath: .spec.maxWebhooks
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: Lets namespaces run their own webhooks, in NamespacedWebhookSets.
          type: object
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                namespaceSelector:
                  type: object
                  properties:
                    matchLabels:
                      description: Labels that must all have these values.
                      type: object
                      additionalProperties:
                        type: string
                        maxLength: 63
                      maxProperties: 64
                    matchExpressions:
                      description: Requirements that must all hold.
                      maxItems: 64
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            maxLength: 317
                            description: The label.
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            description: How the label is tested.
                            maxLength: 12
                          values:
                            description: The values, for In and NotIn.
                            maxItems: 256
                            type: array
                            items:
                              type: string
                              maxLength: 63
                        required:
                          - key
                          - operator
                  description: The namespaces that may have webhooks. {} is all of them.
                resources:
                  minItems: 1
                  maxItems: 32
                  type: array
                  items:
                    type: object
                    properties:
                      apiGroups:
                        minItems: 1
                        maxItems: 16
                        type: array
                        items:
                          type: string
                          maxLength: 253
                          pattern: ^[-a-z0-9.]*$
                        description: API groups by name; "" is the core group.
                      resources:
                        minItems: 1
                        maxItems: 64
                        type: array
                        items:
                          type: string
                          maxLength: 253
                          pattern: ^(\*|[-a-z0-9]+)(\/[-a-zA-Z0-9]+)?$
                        description: Plural names. A subresource is granted only by name, and "*" only in custom groups.
                    required:
                      - apiGroups
                      - resources
                    x-kubernetes-validations:
                      - rule: "!self.resources.exists(r, r.startsWith('*')) || self.apiGroups.all(g, g.contains('.') && !(g in [\"admissionregistration.k8s.io\",\"apiextensions.k8s.io\",\"apiregistration.k8s.io\",\"authentication.k8s.io\",\"authorization.k8s.io\",\"certificates.k8s.io\",\"coordination.k8s.io\",\"discovery.k8s.io\",\"events.k8s.io\",\"flowcontrol.apiserver.k8s.io\",\"internal.apiserver.k8s.io\",\"networking.k8s.io\",\"node.k8s.io\",\"rbac.authorization.k8s.io\",\"resource.k8s.io\",\"scheduling.k8s.io\",\"storage.k8s.io\",\"storagemigration.k8s.io\"]))"
                        message: '"*" is only for custom groups; name the resources of a built-in group'
                        fieldPath: .resources
                      - rule: "!('webhookset.dev' in self.apiGroups)"
                        message: "webhookset.dev cannot be granted: a webhook could block its own repair"
                        fieldPath: .apiGroups
                  description: What their webhooks may see.
                types:
                  default:
                    - Mutating
                    - Validating
                  description: The types of webhook that they may have.
                  minItems: 1
                  maxItems: 2
                  type: array
                  items:
                    type: string
                    enum:
                      - Mutating
                      - Validating
                    maxLength: 10
                maxWebhooks:
                  default: 10
                  description: How many webhooks each namespace may have, in all its sets.
                  type: integer
                  minimum: 0
                  maximum: 100
                maxTimeoutSeconds:
                  default: 5
                  description: The longest timeoutSeconds.
                  type: integer
                  minimum: 1
                  maximum: 30
                exemptGroups:
                  default:
                    - system:masters
                  description: Their webhooks never see a request by a member of these groups.
                  maxItems: 16
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 253
              required:
                - namespaceSelector
                - resources
              description: Which namespaces may do what. Grants add up.
