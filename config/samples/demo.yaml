# Every webhook here is limited to namespaces labelled webhookset.dev/demo=true.
apiVersion: webhookset.dev/v1alpha1
kind: WebhookSet
metadata:
  name: demo
spec:
  webhooks:
    - name: ownership
      type: Mutating
      namespaceSelector: {matchLabels: {webhookset.dev/demo: "true"}}
      rules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [deployments]}]
      defaults:
        - {path: /metadata/labels/team, value: unowned}
        - {path: /metadata/annotations/example.com~1created-by, valueFrom: /userInfo/username, overwrite: true}

    - name: cpu-request
      type: Mutating
      namespaceSelector: {matchLabels: {webhookset.dev/demo: "true"}}
      rules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments]}]
      defaults:
        - {path: /spec/template/spec/containers/*/resources/requests/cpu, value: 100m}

    - name: sidecar
      type: Mutating
      namespaceSelector: {matchLabels: {webhookset.dev/demo: "true"}}
      rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
      mutations:
        - path: /spec/initContainers
          item: {name: log-shipper, image: "fluent/fluent-bit:3.1", restartPolicy: Always}
          where: [{path: /metadata/annotations/example.com~1ship-logs, operator: In, values: ["true"]}]

    - name: replica-limit
      type: Validating
      namespaceSelector: {matchLabels: {webhookset.dev/demo: "true"}}
      rules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, deployments/scale]}]
      policy:
        validations:
          - {expression: "object.spec.?replicas.orValue(0) <= 10", message: a Deployment may have at most 10 replicas}
