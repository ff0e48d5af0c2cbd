# The operator reaches Secrets only in its own namespace and in those of secret-namespaces.yaml.
# A `namespace:` here or above would move those bindings too: set it in an overlay below this one.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../default
  - secret-namespaces.yaml
components:
  - ../components/namespaced-secrets
