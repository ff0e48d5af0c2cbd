apiVersion: webhookset.dev/v1alpha1
kind: WebhookSet
metadata:
  name: sample-plugin
spec:
  webhooks:
    - name: fast-eviction
      type: Mutating
      namespaceSelector: {matchLabels: {webhookset.dev/demo: "true"}}
      rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
      plugin:
        name: default-toleration-seconds
        config: {notReadySeconds: 60, unreachableSeconds: 60}
