apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pools.samples.example.com
spec:
  group: samples.example.com
  scope: Namespaced
  names: {kind: Pool, plural: pools}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {size: {type: integer}}}
    - name: v2
      served: false # until the set is Ready
      storage: false
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {replicas: {type: integer}}}
---
apiVersion: webhookset.dev/v1alpha1
kind: WebhookSet
metadata:
  name: sample-conversion
spec:
  webhooks:
    - name: pools
      type: Conversion
      crd: pools.samples.example.com
      conversion:
        hub: v2
        versions:
          - name: v1
            fields: [{from: /spec/size, to: /spec/replicas}]
