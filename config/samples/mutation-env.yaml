# Gives every container an environment variable, unless its env has one of that name. It hides one from envFrom.
apiVersion: webhookset.dev/v1alpha1
kind: WebhookSet
metadata:
  name: sample-env
spec:
  webhooks:
    - name: pods
      type: Mutating
      namespaceSelector: {matchLabels: {webhookset.dev/demo: "true"}}
      rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
      mutations:
        - {path: /spec/containers/*/env, item: {name: REGION, value: eu}}
        - {path: /spec/initContainers/*/env, item: {name: REGION, value: eu}}
