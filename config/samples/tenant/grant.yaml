# For an administrator: lets each namespace with this label run webhooks on its own Pods.
apiVersion: webhookset.dev/v1alpha1
kind: WebhookGrant
metadata:
  name: sample-teams
spec:
  namespaceSelector: {matchLabels: {webhookset.dev/demo: "true"}}
  resources: [{apiGroups: [""], resources: [pods]}]
