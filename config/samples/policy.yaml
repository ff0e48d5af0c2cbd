apiVersion: webhookset.dev/v1alpha1
kind: WebhookSet
metadata:
  name: sample-policy
spec:
  webhooks:
    - name: no-latest
      type: Validating
      namespaceSelector: {matchLabels: {webhookset.dev/demo: "true"}}
      rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, pods/ephemeralcontainers]}]
      policy:
        variables:
          - name: images
            expression: >-
              object.spec.containers.map(c, c.image) +
              object.spec.?initContainers.orValue([]).map(c, c.image) +
              object.spec.?ephemeralContainers.orValue([]).map(c, c.image)
        validations:
          # An image with no tag or digest is latest too.
          - expression: variables.images.all(i, i.matches(':[^/]+$') && !i.endsWith(':latest'))
            message: pin the image to a version
