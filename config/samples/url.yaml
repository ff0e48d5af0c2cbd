# Put your own host here. Until it answers, nothing is registered.
apiVersion: webhookset.dev/v1alpha1
kind: WebhookSet
metadata:
  name: sample-url
spec:
  webhooks:
    - name: audit
      type: Validating
      namespaceSelector: {matchLabels: {webhookset.dev/demo: "true"}}
      rules: [{apiGroups: [apps], apiVersions: [v1], operations: [DELETE], resources: [deployments]}]
      url: https://audit.example.com/validate
      failurePolicy: Ignore
