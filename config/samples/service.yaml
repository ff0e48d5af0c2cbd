# Waits, unregistered, until a server behind Service default/guard answers with the Secret guard-tls.
apiVersion: webhookset.dev/v1alpha1
kind: WebhookSet
metadata:
  name: sample-service
spec:
  webhooks:
    - name: guard
      type: Validating
      namespaceSelector: {matchLabels: {webhookset.dev/demo: "true"}}
      rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [services]}]
      service: {namespace: default, name: guard, path: /validate}
      tls: {secretName: guard-tls}
