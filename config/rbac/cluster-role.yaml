apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: webhookset
rules:
  - apiGroups: [webhookset.dev]
    resources: [webhooksets]
    # A tenant's set runs as a WebhookSet that the operator writes.
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [webhookset.dev]
    resources: [namespacedwebhooksets, webhookgrants]
    verbs: [get, list, watch]
  - apiGroups: [webhookset.dev]
    resources: [webhooksets/status, namespacedwebhooksets/status]
    verbs: [patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingwebhookconfigurations
      - validatingwebhookconfigurations
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
    verbs: [get, list, watch, create, update, patch, delete]
  # A conversion webhook is registered in its CRD.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch, patch]
  # An injection writes the caBundle of an APIService.
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [namespaces, services]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch]
  # Some API servers route by these, so those of a tenant's Service must be its pods.
  - apiGroups: [""]
    resources: [endpoints]
    verbs: [get]
  # Steps yield to these, and leave alone the labels by which a workload selects its Pods.
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, replicasets, statefulsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  # The API server demands that the author of a policy can read its params.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create]
  # The API server counts the calls to each webhook that fail.
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: webhookset
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: webhookset
subjects:
  - kind: ServiceAccount
    name: webhookset
    namespace: webhookset-system
