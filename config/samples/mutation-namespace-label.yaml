# Copies the label team from a Pod's namespace, unless the Pod's controller selects by it.
apiVersion: webhookset.dev/v1alpha1
kind: WebhookSet
metadata:
  name: sample-namespace-label
spec:
  webhooks:
    - name: pods
      type: Mutating
      namespaceSelector: {matchLabels: {webhookset.dev/demo: "true"}}
      rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
      mutations:
        - {path: /metadata/labels/team, valueFrom: /namespaceObject/metadata/labels/team, overwrite: true}
