# Generated from src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: namespacedwebhooksets.webhookset.dev
spec:
  group: webhookset.dev
  scope: Namespaced
  names:
    kind: NamespacedWebhookSet
    listKind: NamespacedWebhookSetList
    plural: namespacedwebhooksets
    singular: namespacedwebhookset
    shortNames:
      - nwhs
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Webhooks
          type: string
          jsonPath: .status.webhooksReady
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
      schema:
        openAPIV3Schema:
          description: Admission webhooks that act only in their own namespace, and only as far as a WebhookGrant allows.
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
              properties:
                name:
                  type: string
                  maxLength: 63
            spec:
              type: object
              properties:
                suspend:
                  description: Apply no edits and repair no drift. Renewal, disabled and the expiry of exceptions still act.
                  type: boolean
                certificates:
                  description: Lifetimes. Renewal starts at two thirds of each.
                  default: {}
                  type: object
                  properties:
                    duration:
                      default: 2160h
                      description: A webhook certificate's lifetime.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1h') && duration(self) <= duration('876000h')
                          message: must be a duration from 1h to 876000h
                    caDuration:
                      default: 8760h
                      description: The CA's lifetime.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1h') && duration(self) <= duration('876000h')
                          message: must be a duration from 1h to 876000h
                    settleTime:
                      default: 1m
                      description: Time for every API server to see a new caBundle.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('0s') && duration(self) <= duration('876000h')
                          message: must be a duration from 0s to 876000h
                webhooks:
                  minItems: 1
                  maxItems: 100
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        description: Unique within the set.
                      type:
                        type: string
                        enum:
                          - Mutating
                          - Validating
                          - Conversion
                          - Injection
                        description: What the webhook does. Injection keeps the certificate and caBundle of a webhook that someone else registers.
                        maxLength: 10
                      service:
                        description: "Backend: your own server, behind a Service."
                        type: object
                        properties:
                          namespace:
                            type: string
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            description: The Service's namespace. An issued Secret is put there too.
                          name:
                            type: string
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            description: The Service's name.
                          port:
                            description: "The Service's port. Default: 443."
                            type: integer
                            minimum: 1
                            maximum: 65535
                          path:
                            description: The URL path that the API server posts to.
                            type: string
                            maxLength: 1024
                            pattern: ^\/$|^(\/[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)+\/?$
                        required:
                          - namespace
                          - name
                      url:
                        description: "Backend: a server outside the cluster."
                        type: string
                        maxLength: 2048
                        pattern: ^https:\/\/([-A-Za-z0-9._]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?(\/[^?#\s]*)?$
                        x-kubernetes-validations:
                          - rule: isURL(self) && (url(self).getPort() == '' || int(url(self).getPort()) <= 65535)
                            message: must be a valid https URL
                      defaults:
                        description: "Backend: the operator sets these values where they are absent."
                        minItems: 1
                        maxItems: 100
                        type: array
                        items:
                          type: object
                          properties:
                            path:
                              type: string
                              maxLength: 1024
                              pattern: ^(\/([^/~]|~[01])+)+$
                              description: "Where to set the value: a JSON Pointer in which * is every item of a list or map."
                            value:
                              description: The value to set.
                              x-kubernetes-preserve-unknown-fields: true
                            valueFrom:
                              description: A JSON Pointer into the admission request to take the value from.
                              type: string
                              maxLength: 1024
                              pattern: ^(\/([^/~]|~[01])+)+$
                            overwrite:
                              description: "Also replace a value that is present. Default: false."
                              type: boolean
                          required:
                            - path
                          oneOf:
                            - required:
                                - value
                            - required:
                                - valueFrom
                      mutations:
                        description: "Backend: the operator changes objects by these steps."
                        minItems: 1
                        maxItems: 100
                        type: array
                        items:
                          type: object
                          properties:
                            path:
                              type: string
                              maxLength: 1024
                              pattern: ^(\/([^/~]|~[01])+)+$
                              description: "What to change: a JSON Pointer in which * is every item of a list or map. It may start with /$pod."
                            value:
                              description: "Action: set this value."
                              x-kubernetes-preserve-unknown-fields: true
                            valueFrom:
                              description: "Action: set the value at this JSON Pointer into the admission request or /namespaceObject. A * is the same item as in the step's path."
                              type: string
                              maxLength: 1024
                              pattern: ^(\/([^/~]|~[01])+)+$
                            template:
                              description: "Action: set this text, in which $ followed by {POINTER} is read like valueFrom and a doubled $ sign is $."
                              type: string
                              maxLength: 4096
                            item:
                              description: "Action: add this item to the list, unless it has one with the same keys."
                              x-kubernetes-preserve-unknown-fields: true
                            registry:
                              description: "Action: send an image reference to another registry."
                              type: object
                              properties:
                                from:
                                  type: string
                                  maxLength: 255
                                  description: A registry, or a registry and a leading path, such as docker.io.
                                to:
                                  type: string
                                  maxLength: 255
                                  description: What replaces it.
                              required:
                                - from
                                - to
                            remove:
                              description: "Action, if true: remove the field, or the items that * chooses."
                              type: boolean
                            keys:
                              description: "For item: the fields that identify it. Default: the schema's keys, else the whole item."
                              minItems: 1
                              maxItems: 8
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 253
                            position:
                              description: "For item: where a new one goes. Default: Last."
                              type: string
                              enum:
                                - Last
                                - First
                              maxLength: 5
                            overwrite:
                              description: "Also replace a value or item that is present, and act even if that makes the object invalid. Default: false."
                              type: boolean
                            templates:
                              description: "For value and item: fill in each string like template. Default: false."
                              type: boolean
                            format:
                              description: "Label: turn the text into a valid label value."
                              type: string
                              enum:
                                - Label
                              maxLength: 5
                            where:
                              description: Act only where all of these tests hold.
                              maxItems: 16
                              type: array
                              items:
                                type: object
                                properties:
                                  path:
                                    type: string
                                    maxLength: 1024
                                    pattern: ^(\/([^/~]|~[01])+)+$
                                    description: The field to test, in the object or under /namespaceObject. A * that it shares with the step's path is the same item; any other is some item.
                                  operator:
                                    type: string
                                    enum:
                                      - In
                                      - NotIn
                                      - NoneIn
                                      - Exists
                                      - DoesNotExist
                                      - Matches
                                    description: NotIn holds for an absent field. NoneIn holds if no item equals a value. Matches takes patterns in which * is any text.
                                    maxLength: 12
                                  values:
                                    description: For In, NotIn, NoneIn and Matches.
                                    maxItems: 100
                                    type: array
                                    items:
                                      type: string
                                      maxLength: 1024
                                required:
                                  - path
                                  - operator
                          required:
                            - path
                          oneOf:
                            - required:
                                - value
                            - required:
                                - valueFrom
                            - required:
                                - template
                            - required:
                                - item
                            - required:
                                - registry
                            - required:
                                - remove
                      conversion:
                        description: "Backend: the operator converts by these rules, in both directions."
                        type: object
                        properties:
                          hub:
                            type: string
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            description: The version that all others are described against.
                          versions:
                            minItems: 1
                            maxItems: 32
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                  maxLength: 63
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  description: A version of the CRD other than the hub.
                                fields:
                                  description: What differs. Other fields keep their path.
                                  maxItems: 100
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      from:
                                        description: The path in this version; * is every item of a list or map. It may name one label or annotation.
                                        type: string
                                        maxLength: 1024
                                        pattern: ^(\/([^/~]|~[01])+)+$
                                      to:
                                        description: The path in the hub, with as many * as from.
                                        type: string
                                        maxLength: 1024
                                        pattern: ^(\/([^/~]|~[01])+)+$
                                      values:
                                        description: Maps this version's values to the hub's, one to one.
                                        type: object
                                        additionalProperties:
                                          type: string
                                          maxLength: 1024
                                        maxProperties: 256
                                      aliases:
                                        description: Further values of this version, each with the hub's value that it means.
                                        type: object
                                        additionalProperties:
                                          type: string
                                          maxLength: 1024
                                        maxProperties: 256
                                      as:
                                        description: "The shape in the hub, where it differs: List (of one item) or Scalar, Number or String, Map or KeyedList, Seconds or Duration, Bytes or Quantity, Split or Join."
                                        type: string
                                        enum:
                                          - List
                                          - Scalar
                                          - Number
                                          - String
                                          - Map
                                          - KeyedList
                                          - Seconds
                                          - Duration
                                          - Bytes
                                          - Quantity
                                          - Split
                                          - Join
                                        maxLength: 9
                                      key:
                                        description: "For Map and KeyedList: the list items' field that is the map's key."
                                        type: string
                                        minLength: 1
                                        maxLength: 253
                                      separator:
                                        description: "For Split and Join: the text between two items."
                                        type: string
                                        minLength: 1
                                        maxLength: 16
                                      constant:
                                        description: "With only to or only from: what that side gets when nothing else gives it a value."
                                        x-kubernetes-preserve-unknown-fields: true
                                      deprecated:
                                        description: "One side has this field beside its successor, and it is read only when the successor is absent. Default: false."
                                        type: boolean
                                    oneOf:
                                      - required:
                                          - from
                                          - to
                                      - required:
                                          - from
                                          - constant
                                      - required:
                                          - to
                                          - constant
                              required:
                                - name
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys:
                              - name
                            description: Every other version of the CRD.
                        required:
                          - hub
                          - versions
                      plugin:
                        description: "Backend: the operator runs this plugin."
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: A plugin in code or module, or else a built-in one or one loaded with --plugin.
                          code:
                            type: string
                            minLength: 1
                            maxLength: 131072
                            description: "The output of webhookset build: one ES module. It runs only under --allow-plugin-code."
                          module:
                            description: "In place of code: the name of one of spec.modules."
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          config:
                            description: The plugin's settings, checked against its own schema.
                            type: object
                            properties: {}
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                          - name
                        x-kubernetes-validations:
                          - rule: "!has(self.code) || !has(self.module)"
                            message: set code or module, not both
                            fieldPath: .module
                      policy:
                        description: "Backend: the API server runs this CEL as a ValidatingAdmissionPolicy or MutatingAdmissionPolicy."
                        type: object
                        properties:
                          validations:
                            description: What a request must satisfy.
                            maxItems: 100
                            type: array
                            items:
                              type: object
                              properties:
                                expression:
                                  type: string
                                  minLength: 1
                                  maxLength: 16384
                                  description: CEL that must be true for the request to pass.
                                message:
                                  description: Shown when the expression is false.
                                  type: string
                                  maxLength: 4096
                                messageExpression:
                                  description: CEL that makes the message.
                                  type: string
                                  minLength: 1
                                  maxLength: 16384
                                reason:
                                  description: "The status reason of a denial. Default: Invalid."
                                  type: string
                                  enum:
                                    - Unauthorized
                                    - Forbidden
                                    - Invalid
                                    - RequestEntityTooLarge
                                  maxLength: 21
                              required:
                                - expression
                          mutations:
                            description: "For Mutating: the changes to make, in order."
                            minItems: 1
                            maxItems: 100
                            type: array
                            items:
                              type: object
                              properties:
                                patchType:
                                  type: string
                                  enum:
                                    - ApplyConfiguration
                                    - JSONPatch
                                  description: Which of the other two fields is set.
                                  maxLength: 18
                                applyConfiguration:
                                  description: Merged into the object as server-side apply would. It cannot set an atomic list or map.
                                  type: object
                                  properties:
                                    expression:
                                      type: string
                                      minLength: 1
                                      maxLength: 16384
                                      description: CEL that gives an Object{...}.
                                  required:
                                    - expression
                                jsonPatch:
                                  description: Applied to the object as a JSON Patch.
                                  type: object
                                  properties:
                                    expression:
                                      type: string
                                      minLength: 1
                                      maxLength: 16384
                                      description: CEL that gives a list of JSONPatch{...}.
                                  required:
                                    - expression
                              required:
                                - patchType
                              x-kubernetes-validations:
                                - rule: has(self.jsonPatch) == (self.patchType == 'JSONPatch') && has(self.jsonPatch) != has(self.applyConfiguration)
                                  message: set applyConfiguration for patchType ApplyConfiguration, or jsonPatch for JSONPatch, and not both
                          variables:
                            description: Named values, in order.
                            minItems: 0
                            maxItems: 100
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                  minLength: 1
                                  maxLength: 63
                                  description: Later expressions read it as variables.NAME.
                                expression:
                                  type: string
                                  minLength: 1
                                  maxLength: 16384
                                  description: CEL that gives the value.
                              required:
                                - name
                                - expression
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys:
                              - name
                          auditAnnotations:
                            description: Additions to the audit log.
                            maxItems: 20
                            type: array
                            items:
                              type: object
                              properties:
                                key:
                                  type: string
                                  minLength: 1
                                  maxLength: 63
                                  description: The annotation's key, after the policy's name.
                                valueExpression:
                                  type: string
                                  minLength: 1
                                  maxLength: 5120
                                  description: CEL that gives a string, or null for no annotation.
                              required:
                                - key
                                - valueExpression
                          workloads:
                            description: "For a Validating policy on Pods: also judge the Pod that the template of a Deployment, StatefulSet, DaemonSet, ReplicaSet, Job or CronJob would make."
                            type: boolean
                          excludeRules:
                            description: Requests to leave out, though the rules match them.
                            maxItems: 100
                            type: array
                            items:
                              type: object
                              properties:
                                apiGroups:
                                  minItems: 1
                                  maxItems: 64
                                  type: array
                                  items:
                                    type: string
                                    maxLength: 253
                                  description: API groups; "" is the core group and "*" is all.
                                apiVersions:
                                  minItems: 1
                                  maxItems: 64
                                  type: array
                                  items:
                                    type: string
                                    minLength: 1
                                    maxLength: 63
                                  description: API versions; "*" is all.
                                operations:
                                  minItems: 1
                                  maxItems: 5
                                  type: array
                                  items:
                                    type: string
                                    enum:
                                      - CREATE
                                      - UPDATE
                                      - DELETE
                                      - CONNECT
                                      - "*"
                                    maxLength: 7
                                  description: Operations; "*" is all.
                                resources:
                                  minItems: 1
                                  maxItems: 256
                                  type: array
                                  items:
                                    type: string
                                    minLength: 1
                                    maxLength: 253
                                  description: Plural names, such as pods or pods/status. "*" leaves out subresources; "*/*" is all.
                                resourceNames:
                                  description: "For a policy: only the objects with these names. Default: all."
                                  maxItems: 256
                                  type: array
                                  items:
                                    type: string
                                    minLength: 1
                                    maxLength: 253
                                    pattern: ^[^/%]+$
                                scope:
                                  description: Limits the rule to one scope.
                                  type: string
                                  enum:
                                    - Cluster
                                    - Namespaced
                                    - "*"
                                  maxLength: 10
                              required:
                                - apiGroups
                                - apiVersions
                                - operations
                                - resources
                          paramKind:
                            description: The kind of object that expressions read as params.
                            type: object
                            properties:
                              apiVersion:
                                type: string
                                minLength: 1
                                maxLength: 317
                                description: Its group and version.
                              kind:
                                type: string
                                minLength: 1
                                maxLength: 63
                                description: Its kind.
                            required:
                              - apiVersion
                              - kind
                          paramRef:
                            description: Which objects of paramKind to use.
                            type: object
                            properties:
                              name:
                                description: The one object to use. Set this or selector.
                                type: string
                                minLength: 1
                                maxLength: 253
                                pattern: ^[^/%,=\\]+$
                              namespace:
                                description: "Where to look. Default: the request's namespace."
                                type: string
                                maxLength: 63
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              selector:
                                description: Use every object with these labels.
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
                              parameterNotFoundAction:
                                description: "What happens to a request when no object is found. Default: Deny."
                                type: string
                                enum:
                                  - Allow
                                  - Deny
                                maxLength: 5
                          validationActions:
                            description: "What a failed validation does. Default: [Deny]."
                            minItems: 1
                            maxItems: 3
                            type: array
                            items:
                              type: string
                              enum:
                                - Deny
                                - Warn
                                - Audit
                              maxLength: 5
                        x-kubernetes-validations:
                          - rule: has(self.validations) || has(self.auditAnnotations) || has(self.mutations)
                            message: set validations or auditAnnotations, or for type Mutating, mutations
                          - rule: "!has(self.mutations) || !has(self.validations)"
                            message: a policy with mutations has no validations; put them in a Validating webhook
                            fieldPath: .validations
                          - rule: "!has(self.mutations) || !has(self.auditAnnotations)"
                            message: a policy with mutations has no auditAnnotations; put them in a Validating webhook
                            fieldPath: .auditAnnotations
                          - rule: "!has(self.mutations) || !has(self.validationActions)"
                            message: a policy with mutations has no validationActions; put them in a Validating webhook
                            fieldPath: .validationActions
                          - rule: "!has(self.paramRef) || has(self.paramKind)"
                            message: paramRef needs paramKind
                            fieldPath: .paramKind
                          - rule: "!has(self.paramRef) || has(self.paramRef.name) != has(self.paramRef.selector)"
                            message: set exactly one of name and selector
                            fieldPath: .paramRef
                      crd:
                        description: "For Conversion: the name of the CustomResourceDefinition."
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      into:
                        description: "For Injection: the objects whose entries call service, and get its caBundle."
                        minItems: 1
                        maxItems: 64
                        type: array
                        items:
                          type: object
                          properties:
                            kind:
                              type: string
                              enum:
                                - MutatingWebhookConfiguration
                                - ValidatingWebhookConfiguration
                                - CustomResourceDefinition
                                - APIService
                              description: The object's kind.
                              maxLength: 30
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: The object's name.
                          required:
                            - kind
                            - name
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys:
                          - kind
                          - name
                      rules:
                        description: The requests that an admission webhook sees.
                        maxItems: 100
                        type: array
                        items:
                          type: object
                          properties:
                            apiGroups:
                              minItems: 1
                              maxItems: 64
                              type: array
                              items:
                                type: string
                                maxLength: 253
                              description: API groups; "" is the core group and "*" is all.
                            apiVersions:
                              minItems: 1
                              maxItems: 64
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 63
                              description: API versions; "*" is all.
                            operations:
                              minItems: 1
                              maxItems: 5
                              type: array
                              items:
                                type: string
                                enum:
                                  - CREATE
                                  - UPDATE
                                  - DELETE
                                  - CONNECT
                                  - "*"
                                maxLength: 7
                              description: Operations; "*" is all.
                            resources:
                              minItems: 1
                              maxItems: 256
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 253
                              description: Plural names, such as pods or pods/status. "*" leaves out subresources; "*/*" is all.
                            resourceNames:
                              description: "For a policy: only the objects with these names. Default: all."
                              maxItems: 256
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 253
                                pattern: ^[^/%]+$
                            scope:
                              description: Limits the rule to one scope.
                              type: string
                              enum:
                                - Cluster
                                - Namespaced
                                - "*"
                              maxLength: 10
                          required:
                            - apiGroups
                            - apiVersions
                            - operations
                            - resources
                      failurePolicy:
                        description: "What a failed call does. Default: Fail."
                        type: string
                        enum:
                          - Fail
                          - Ignore
                        maxLength: 6
                      timeoutSeconds:
                        description: "How long a call may take. Default: 10."
                        type: integer
                        minimum: 1
                        maximum: 30
                      sideEffects:
                        description: "Default: None, or NoneOnDryRun for the plugin unique-ingress-host."
                        type: string
                        enum:
                          - None
                          - NoneOnDryRun
                        maxLength: 12
                      matchPolicy:
                        description: "Whether rules also match other versions of a resource. Default: Equivalent."
                        type: string
                        enum:
                          - Exact
                          - Equivalent
                        maxLength: 10
                      reinvocationPolicy:
                        description: "For Mutating: call again after a later webhook changed the object. Default: Never."
                        type: string
                        enum:
                          - Never
                          - IfNeeded
                        maxLength: 8
                      namespaceSelector:
                        description: Only requests in namespaces with these labels.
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
                      objectSelector:
                        description: Only objects with these labels.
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
                      matchConditions:
                        description: Only requests for which all of these are true.
                        minItems: 0
                        maxItems: 63
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                              minLength: 1
                              maxLength: 317
                              description: Identifies the condition in errors.
                            expression:
                              type: string
                              minLength: 1
                              maxLength: 16384
                              description: CEL that must be true for the webhook to be called.
                          required:
                            - name
                            - expression
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys:
                          - name
                      mode:
                        description: "Shadow sees live requests, and denies, changes and delays none. Default: Enforce."
                        type: string
                        enum:
                          - Enforce
                          - Shadow
                        maxLength: 7
                      enforceIn:
                        description: "With mode Shadow: enforce in the namespaces with this label. Other namespaces and cluster-scoped objects stay in the shadow."
                        type: object
                        properties:
                          key:
                            type: string
                            maxLength: 317
                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            description: The namespace's label.
                          values:
                            minItems: 1
                            maxItems: 256
                            type: array
                            items:
                              type: string
                              maxLength: 63
                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            description: The values of that label for which the webhook is enforced.
                        required:
                          - key
                          - values
                      exceptions:
                        description: Requests that an admission webhook lets past. Each field that an exception has must match.
                        maxItems: 100
                        type: array
                        items:
                          type: object
                          properties:
                            namespaces:
                              description: Requests in these namespaces, and for these Namespaces.
                              minItems: 1
                              maxItems: 100
                              type: array
                              items:
                                type: string
                                maxLength: 63
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            workloads:
                              description: Requests for these workloads, what they own, and the Pods that the control plane creates for them.
                              minItems: 1
                              maxItems: 100
                              type: array
                              items:
                                type: object
                                properties:
                                  kind:
                                    type: string
                                    enum:
                                      - Deployment
                                      - StatefulSet
                                      - DaemonSet
                                      - ReplicaSet
                                      - Job
                                      - CronJob
                                    description: The kind of workload.
                                    maxLength: 11
                                  name:
                                    type: string
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                    description: Its name.
                                required:
                                  - kind
                                  - name
                            resources:
                              description: Requests for these resources.
                              minItems: 1
                              maxItems: 100
                              type: array
                              items:
                                type: object
                                properties:
                                  apiGroup:
                                    type: string
                                    maxLength: 253
                                    pattern: ^[-a-z0-9.]*$
                                    description: The API group; "" is the core group.
                                  resource:
                                    type: string
                                    maxLength: 253
                                    pattern: ^[-a-z0-9]+(\/[-a-zA-Z0-9]+)?$
                                    description: A plural name, which includes its subresources, or one subresource, such as pods/exec.
                                required:
                                  - apiGroup
                                  - resource
                            operations:
                              description: These operations; "*" is all.
                              minItems: 1
                              maxItems: 5
                              type: array
                              items:
                                type: string
                                enum:
                                  - CREATE
                                  - UPDATE
                                  - DELETE
                                  - CONNECT
                                  - "*"
                                maxLength: 7
                            names:
                              description: Requests for objects with exactly these names.
                              minItems: 1
                              maxItems: 100
                              type: array
                              items:
                                type: string
                                maxLength: 253
                                pattern: ^[^/%]+$
                            users:
                              description: Requests by these users.
                              minItems: 1
                              maxItems: 100
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 512
                            groups:
                              description: Requests by a member of one of these groups.
                              minItems: 1
                              maxItems: 100
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 512
                            reason:
                              type: string
                              maxLength: 256
                              pattern: \S
                              description: Why these requests are let past.
                            expires:
                              description: "When it stops acting, in RFC 3339. Default: never."
                              type: string
                              maxLength: 35
                              pattern: ^\d{4}-\d{2}-\d{2}T([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                              format: date-time
                          required:
                            - reason
                          x-kubernetes-validations:
                            - rule: has(self.namespaces) || has(self.workloads) || has(self.resources) || has(self.names) || has(self.operations) || has(self.users) || has(self.groups)
                              message: an exception needs at least one of namespaces, workloads, resources, names, operations, users and groups
                      admissionReviewVersions:
                        description: "What the backend speaks. Default: [v1]."
                        minItems: 1
                        maxItems: 8
                        type: array
                        items:
                          type: string
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      conversionReviewVersions:
                        description: "What the backend speaks. Default: [v1]."
                        minItems: 1
                        maxItems: 8
                        type: array
                        items:
                          type: string
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      qualifiedName:
                        description: "The name in denials and API server metrics. Default: WEBHOOK.SET.webhookset.dev."
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?){2,}$
                      order:
                        description: "Mutating webhooks run by order, then by set and name. Default: 500."
                        type: integer
                        minimum: 0
                        maximum: 999
                      configurationName:
                        description: Replaces the derived name, to keep a place among other people's webhooks.
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      disabled:
                        description: Unregisters an admission webhook, even in a suspended set or beside an invalid edit.
                        type: boolean
                      tls:
                        description: The backend's certificate.
                        type: object
                        properties:
                          source:
                            description: "Where trust comes from. Issued: the set's CA (default). Secret: the ca.crt of a Secret that someone else keeps. Bundle: caBundle. System: the API server's own roots (default for url)."
                            type: string
                            enum:
                              - Issued
                              - Secret
                              - Bundle
                              - System
                            maxLength: 6
                          secretName:
                            description: The TLS Secret, in the Service's namespace or else the operator's. Webhooks of one set that name the same Secret share a certificate.
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          caBundle:
                            description: PEM certificates to trust, for source Bundle.
                            type: string
                            minLength: 1
                            maxLength: 65536
                          keys:
                            description: "For source Issued: further keys that hold the same as tls.crt, tls.key and ca.crt. For source Secret: the keys to read."
                            type: object
                            properties:
                              cert:
                                description: "The key of the certificate. Default: tls.crt."
                                type: string
                                maxLength: 253
                                pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                              key:
                                description: "The key of the private key. Default: tls.key."
                                type: string
                                maxLength: 253
                                pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                              ca:
                                description: "The key of the CA. Default: ca.crt."
                                type: string
                                maxLength: 253
                                pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                          adopt:
                            description: Take over an existing Secret of this name, as a CA rotation would. It keeps its type, and outlives the set.
                            type: boolean
                          restart:
                            description: A workload to restart, once for each certificate that it does not load by itself.
                            type: object
                            properties:
                              kind:
                                type: string
                                enum:
                                  - Deployment
                                  - StatefulSet
                                  - DaemonSet
                                description: The workload's kind.
                                maxLength: 11
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: The workload's name, in the Service's namespace.
                              after:
                                description: "How long it has to load a new certificate by itself. Default: 3m."
                                type: string
                                maxLength: 32
                                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                                x-kubernetes-validations:
                                  - rule: duration(self) >= duration('0s') && duration(self) <= duration('876000h')
                                    message: must be a duration from 0s to 876000h
                            required:
                              - kind
                              - name
                        x-kubernetes-validations:
                          - rule: has(self.caBundle) == (has(self.source) && self.source == 'Bundle')
                            message: source Bundle and caBundle go together
                            fieldPath: .caBundle
                          - rule: "!has(self.adopt) || !self.adopt || has(self.secretName) && (!has(self.source) || self.source == 'Issued')"
                            message: adopt needs secretName, and source Issued
                            fieldPath: .adopt
                          - rule: "!has(self.keys) || (has(self.source) && self.source != 'Issued') || !(has(self.keys.cert) && (self.keys.cert == 'tls.key' || has(self.keys.key) && self.keys.cert == self.keys.key) || has(self.keys.cert) && (self.keys.cert == 'ca.crt' || has(self.keys.ca) && self.keys.cert == self.keys.ca) || has(self.keys.key) && (self.keys.key == 'tls.crt' || has(self.keys.cert) && self.keys.key == self.keys.cert) || has(self.keys.key) && (self.keys.key == 'ca.crt' || has(self.keys.ca) && self.keys.key == self.keys.ca) || has(self.keys.ca) && (self.keys.ca == 'tls.crt' || has(self.keys.cert) && self.keys.ca == self.keys.cert) || has(self.keys.ca) && (self.keys.ca == 'tls.key' || has(self.keys.key) && self.keys.ca == self.keys.key))"
                            message: an issued Secret needs a different key for each of cert, key and ca, and not another's standard key
                            fieldPath: .keys
                      readiness:
                        description: "What registration waits for. Probe: a TLS handshake with every ready endpoint (default). Endpoints: one ready endpoint. None: nothing."
                        type: string
                        enum:
                          - Probe
                          - Endpoints
                          - None
                        maxLength: 9
                      lockoutGuard:
                        description: Exempts the requests that recovery from an outage needs.
                        type: object
                        properties:
                          mode:
                            description: "Default: Enabled."
                            type: string
                            enum:
                              - Enabled
                              - Disabled
                            maxLength: 8
                          backendNamespace:
                            description: "Exempt what the backend needs to restart, in its Service's namespace. Default: true."
                            type: boolean
                          extraNamespaces:
                            description: More namespaces whose objects the webhook never sees. A trailing * matches any ending.
                            maxItems: 32
                            type: array
                            items:
                              type: string
                              maxLength: 63
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?|[a-z0-9][-a-z0-9]*\*)$
                    required:
                      - name
                      - type
                    x-kubernetes-validations:
                      - rule: "(has(self.service) ? 1 : 0) + (has(self.url) ? 1 : 0) + (has(self.defaults) ? 1 : 0) + (has(self.mutations) ? 1 : 0) + (has(self.conversion) ? 1 : 0) + (has(self.plugin) ? 1 : 0) + (has(self.policy) ? 1 : 0) == 1"
                        message: "set exactly one backend: service, url, defaults, mutations, conversion, plugin, policy"
                      - rule: '!has(self.defaults) || self.type in ["Mutating"]'
                        message: defaults needs type Mutating
                        fieldPath: .defaults
                      - rule: '!has(self.mutations) || self.type in ["Mutating"]'
                        message: mutations needs type Mutating
                        fieldPath: .mutations
                      - rule: '!has(self.reinvocationPolicy) || self.type in ["Mutating"]'
                        message: reinvocationPolicy needs type Mutating
                        fieldPath: .reinvocationPolicy
                      - rule: "!has(self.policy) || has(self.policy.mutations) || self.type == 'Validating'"
                        message: policy needs type Validating, or type Mutating and policy.mutations
                        fieldPath: .policy
                      - rule: "!has(self.policy) || !has(self.policy.mutations) || self.type == 'Mutating'"
                        message: policy.mutations needs type Mutating
                        fieldPath: .policy.mutations
                      - rule: has(self.policy) || !has(self.rules) || self.rules.all(rule, !has(rule.resourceNames))
                        message: resourceNames needs a policy; for another backend, test request.name in matchConditions
                        fieldPath: .rules
                      - rule: '!has(self.conversion) || self.type in ["Conversion"]'
                        message: conversion needs type Conversion
                        fieldPath: .conversion
                      - rule: '!has(self.crd) || self.type in ["Conversion"]'
                        message: crd needs type Conversion
                        fieldPath: .crd
                      - rule: '!has(self.conversionReviewVersions) || self.type in ["Conversion"]'
                        message: conversionReviewVersions needs type Conversion
                        fieldPath: .conversionReviewVersions
                      - rule: '!has(self.rules) || self.type in ["Mutating","Validating"]'
                        message: rules needs type Mutating or Validating
                        fieldPath: .rules
                      - rule: '!has(self.namespaceSelector) || self.type in ["Mutating","Validating"]'
                        message: namespaceSelector needs type Mutating or Validating
                        fieldPath: .namespaceSelector
                      - rule: '!has(self.objectSelector) || self.type in ["Mutating","Validating"]'
                        message: objectSelector needs type Mutating or Validating
                        fieldPath: .objectSelector
                      - rule: '!has(self.matchConditions) || self.type in ["Mutating","Validating"]'
                        message: matchConditions needs type Mutating or Validating
                        fieldPath: .matchConditions
                      - rule: '!has(self.configurationName) || self.type in ["Mutating","Validating"]'
                        message: configurationName needs type Mutating or Validating
                        fieldPath: .configurationName
                      - rule: '!has(self.mode) || self.type in ["Mutating","Validating"]'
                        message: mode needs type Mutating or Validating
                        fieldPath: .mode
                      - rule: "!has(self.enforceIn) || has(self.mode) && self.mode == 'Shadow'"
                        message: enforceIn needs mode Shadow; without it the webhook is enforced everywhere
                        fieldPath: .enforceIn
                      - rule: self.type != 'Conversion' || has(self.crd)
                        message: type Conversion needs crd
                        fieldPath: .crd
                      - rule: self.type != 'Conversion' || !has(self.disabled) || !self.disabled
                        message: "a conversion cannot be disabled: its CRD would lose data"
                        fieldPath: .disabled
                      - rule: '!has(self.exceptions) || self.type in ["Mutating","Validating"]'
                        message: exceptions needs type Mutating or Validating
                        fieldPath: .exceptions
                      - rule: '!has(self.into) || self.type in ["Injection"]'
                        message: into needs type Injection
                        fieldPath: .into
                      - rule: self.type != 'Injection' || has(self.into) && has(self.service)
                        message: type Injection needs into and service
                        fieldPath: .into
                      - rule: self.type != 'Injection' || !has(self.disabled) || !self.disabled
                        message: "an injection cannot be disabled: its targets are someone else's. Remove it, and its caBundle stays"
                        fieldPath: .disabled
                      - rule: self.type != 'Injection' || !has(self.tls) || !has(self.tls.source) || self.tls.source != 'System'
                        message: source System has no caBundle to inject
                        fieldPath: .tls.source
                      - rule: "!has(self.tls) || !(has(self.tls.keys) || has(self.tls.restart) || has(self.tls.adopt) && self.tls.adopt) || (has(self.tls.source) ? self.tls.source in ['Issued', 'Secret'] : !has(self.url))"
                        message: "keys, adopt and restart need a Secret: use source Issued or Secret"
                        fieldPath: .tls.source
                      - rule: "!has(self.tls) || !has(self.tls.restart) || has(self.service)"
                        message: restart needs service, whose namespace the workload is in
                        fieldPath: .tls.restart
                      - rule: "!has(self.policy) || !has(self.tls)"
                        message: a policy is run by the API server and has no tls
                        fieldPath: .tls
                      - rule: has(self.service) || has(self.url) || !has(self.tls) || !has(self.tls.source) || self.tls.source in ['Issued', 'Secret']
                        message: "a hosted webhook needs a key to serve: use source Issued or Secret"
                        fieldPath: .tls.source
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                  description: The webhooks, each with exactly one backend.
              required:
                - webhooks
              description: The webhooks that should run.
            status:
              type: object
              properties:
                observedGeneration:
                  default: -1
                  description: The generation that the conditions speak of.
                  type: integer
                  format: int64
                conditions:
                  description: Ready, Reconciling and Stalled.
                  maxItems: 16
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        maxLength: 316
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it holds.
                        maxLength: 7
                      reason:
                        type: string
                        maxLength: 256
                        description: The cause, for programs.
                      message:
                        type: string
                        maxLength: 1024
                        description: The cause and what to do about it, for people.
                      observedGeneration:
                        type: integer
                        format: int64
                        description: The generation of the set that this speaks of.
                      lastTransitionTime:
                        type: string
                        maxLength: 64
                        format: date-time
                        description: When status last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - observedGeneration
                      - lastTransitionTime
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                webhooksReady:
                  description: Ready webhooks out of those enabled, such as 2/3.
                  type: string
                  maxLength: 16
                caSecretName:
                  description: The CA's Secret in the operator's namespace.
                  type: string
                  maxLength: 253
                caExpiry:
                  description: When the CA expires.
                  type: string
                  maxLength: 64
                  format: date-time
                rotation:
                  description: Present while the CA is being rotated.
                  type: object
                  properties:
                    step:
                      type: string
                      enum:
                        - Publishing
                        - Settling
                        - Reissuing
                        - Verifying
                      description: The current step.
                      maxLength: 10
                    message:
                      type: string
                      maxLength: 1024
                      description: What the step waits for.
                  required:
                    - step
                    - message
                lastHandledRotateCA:
                  description: The webhookset.dev/rotate-ca annotation, once the rotation that it asked for is complete.
                  type: string
                  maxLength: 262144
                webhooks:
                  description: Each webhook, and any that is being removed.
                  maxItems: 1000
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        maxLength: 63
                        description: The webhook's name.
                      configurationName:
                        description: Its webhook configuration, its policy and binding, or the configurations that protect a conversion's kept data.
                        type: string
                        maxLength: 253
                      crd:
                        description: The CRD that it converts.
                        type: string
                        maxLength: 253
                      injected:
                        description: The targets whose caBundle it keeps.
                        maxItems: 64
                        type: array
                        items:
                          type: string
                          maxLength: 300
                      secretName:
                        description: Its TLS Secret.
                        type: string
                        maxLength: 253
                      secretNamespace:
                        description: The namespace of that Secret.
                        type: string
                        maxLength: 253
                      serviceName:
                        description: Its Service in the operator's namespace, if hosted.
                        type: string
                        maxLength: 253
                      leaseName:
                        description: Its Lease in the operator's namespace.
                        type: string
                        maxLength: 253
                      holder:
                        description: The identity of the replica that holds its Lease.
                        type: string
                        maxLength: 253
                      certificateExpiry:
                        description: When its certificate, or a CA that it needs, expires.
                        type: string
                        maxLength: 64
                        format: date-time
                      servedCertificateExpiry:
                        description: When the first certificate that its endpoints serve, or a CA that it needs, expires, as probes see them.
                        type: string
                        maxLength: 64
                        format: date-time
                      caBundleExpiry:
                        description: When the CA in use of its Bundle or followed Secret expires, or the last CA if none is known to be in use.
                        type: string
                        maxLength: 64
                        format: date-time
                      revision:
                        description: An opaque id of the spec that BackendReady and Registered speak of.
                        type: string
                        maxLength: 16
                      route:
                        description: An opaque id of the backend and trust that are registered.
                        type: string
                        maxLength: 16
                      exemptions:
                        description: "What the lockout guard lets past. Each line starts with its tier: skipped, or fails open."
                        maxItems: 64
                        type: array
                        items:
                          type: string
                          maxLength: 1024
                      exceptions:
                        description: The exceptions of the version that is registered.
                        maxItems: 100
                        type: array
                        items:
                          type: object
                          properties:
                            requests:
                              type: string
                              maxLength: 256
                              description: Which requests it is for.
                            reason:
                              type: string
                              maxLength: 256
                              description: Why they are let past.
                            expires:
                              description: When it stops acting.
                              type: string
                              maxLength: 35
                              pattern: ^\d{4}-\d{2}-\d{2}T([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                              format: date-time
                            expired:
                              description: It has expired, and lets nothing past.
                              type: boolean
                          required:
                            - requests
                            - reason
                      selectorAdditions:
                        description: namespaceSelector terms that the platform adds, and that are left in place.
                        maxItems: 16
                        type: array
                        items:
                          type: string
                          maxLength: 1024
                      shadow:
                        description: What it would have done in mode Shadow, summed over all replicas.
                        type: object
                        properties:
                          since:
                            type: string
                            maxLength: 64
                            format: date-time
                            description: When the counts started. An edit restarts them.
                          revision:
                            description: An opaque id of the spec that is counted.
                            type: string
                            maxLength: 16
                          calls:
                            type: integer
                            format: int64
                            description: The requests that it saw, without dry runs.
                          denied:
                            type: integer
                            format: int64
                            description: Those that it would have denied.
                          mutated:
                            type: integer
                            format: int64
                            description: Those that it would have changed.
                          failed:
                            type: integer
                            format: int64
                            description: Those for which its backend failed, timed out or answered nonsense.
                          dropped:
                            type: integer
                            format: int64
                            description: Those that its backend was not asked about, because the queue was full.
                          recent:
                            description: The latest requests that were denied, changed or failed, newest first.
                            maxItems: 10
                            type: array
                            items:
                              type: object
                              properties:
                                time:
                                  description: When it was judged.
                                  type: string
                                  maxLength: 64
                                  format: date-time
                                kind:
                                  type: string
                                  maxLength: 63
                                  description: The object's kind.
                                namespace:
                                  description: Its namespace.
                                  type: string
                                  maxLength: 63
                                name:
                                  description: Its name, or the prefix of a generated one.
                                  type: string
                                  maxLength: 253
                                verdict:
                                  type: string
                                  enum:
                                    - Deny
                                    - Mutate
                                    - Error
                                  description: What the webhook would have done.
                                  maxLength: 6
                                message:
                                  description: The denial, the changed paths or the error. Absent for a Secret.
                                  type: string
                                  maxLength: 256
                              required:
                                - kind
                                - verdict
                        required:
                          - since
                          - calls
                          - denied
                          - mutated
                          - failed
                          - dropped
                      typeWarnings:
                        description: What type checking found.
                        maxItems: 10
                        type: array
                        items:
                          type: object
                          properties:
                            fieldRef:
                              type: string
                              maxLength: 256
                              description: The field that holds the expression or path.
                            warning:
                              type: string
                              maxLength: 1024
                              description: What is wrong, for which kind, and where.
                          required:
                            - fieldRef
                            - warning
                      conditions:
                        description: Ready, and where they apply Accepted, CertificateReady, BackendReady, Registered, Answering, TypeChecked and Released.
                        maxItems: 16
                        type: array
                        items:
                          type: object
                          properties:
                            type:
                              type: string
                              maxLength: 316
                              description: What the condition is about.
                            status:
                              type: string
                              enum:
                                - "True"
                                - "False"
                                - Unknown
                              description: Whether it holds.
                              maxLength: 7
                            reason:
                              type: string
                              maxLength: 256
                              description: The cause, for programs.
                            message:
                              type: string
                              maxLength: 1024
                              description: The cause and what to do about it, for people.
                            observedGeneration:
                              type: integer
                              format: int64
                              description: The generation of the set that this speaks of.
                            lastTransitionTime:
                              type: string
                              maxLength: 64
                              format: date-time
                              description: When status last changed.
                          required:
                            - type
                            - status
                            - reason
                            - message
                            - observedGeneration
                            - lastTransitionTime
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys:
                          - type
                    required:
                      - name
              description: What is running, and what is wrong.
              default:
                observedGeneration: -1
