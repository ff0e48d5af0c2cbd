# Takes away the cluster-wide grant on Secrets. The binding is emptied, not left out, because
# `kubectl apply` deletes nothing and an earlier install's grant would stay.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: ClusterRoleBinding, name: webhookset-secrets}
    patch: |
      - {op: replace, path: /subjects, value: []}
