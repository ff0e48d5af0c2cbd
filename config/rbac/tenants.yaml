# A NamespacedWebhookSet does nothing until a WebhookGrant selects its namespace. Only the operator writes its status.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: webhookset-tenant-admin
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [webhookset.dev]
    resources: [namespacedwebhooksets]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: webhookset-tenant-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [webhookset.dev]
    resources: [namespacedwebhooksets, namespacedwebhooksets/status]
    verbs: [get, list, watch]
