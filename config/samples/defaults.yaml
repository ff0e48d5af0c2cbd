apiVersion: webhookset.dev/v1alpha1
kind: WebhookSet
metadata:
  name: sample-defaults
spec:
  webhooks:
    - name: pull-policy
      type: Mutating
      namespaceSelector: {matchLabels: {webhookset.dev/demo: "true"}}
      rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
      defaults:
        - {path: /spec/containers/*/imagePullPolicy, value: Always, overwrite: true}
