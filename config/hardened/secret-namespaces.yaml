# One binding for each namespace that holds a backend's Service.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: webhookset-secrets
  namespace: default
  labels:
    app.kubernetes.io/name: webhookset
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: webhookset-secrets
subjects:
  - kind: ServiceAccount
    name: webhookset
    namespace: webhookset-system
