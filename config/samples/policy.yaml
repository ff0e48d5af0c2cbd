apiVersion: webhookset.dev/v1alpha1
kind: WebhookSet
metadata:
  name: sample-policy
spec:
  webhooks:
    - name: no-latest
      type: Validating
      namespaceSelector: {matchLabels: {webhookset.dev/demo: "true"}}
      rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
      policy:
        validations:
          - expression: object.spec.containers.all(c, !c.image.endsWith(':latest'))
            message: pin the image to a version
