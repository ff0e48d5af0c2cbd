# Needs the MutatingAdmissionPolicy API. On a cluster without it, the webhook reports APIUnavailable.
apiVersion: webhookset.dev/v1alpha1
kind: WebhookSet
metadata:
  name: sample-mutating-policy
spec:
  webhooks:
    - name: region
      type: Mutating
      namespaceSelector: {matchLabels: {webhookset.dev/demo: "true"}}
      rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
      policy:
        mutations:
          - patchType: JSONPatch
            jsonPatch:
              expression: >-
                object.spec.containers.transformList(i, c, !c.?env.orValue([]).exists(v, v.name == "REGION"), has(c.env)
                  ? JSONPatch{op: "add", path: "/spec/containers/%d/env/0".format([i]), value: {"name": "REGION", "value": "eu"}}
                  : JSONPatch{op: "add", path: "/spec/containers/%d/env".format([i]), value: [{"name": "REGION", "value": "eu"}]})
