apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - webhookset.dev_webhooksets.yaml
  - webhookset.dev_namespacedwebhooksets.yaml
  - webhookset.dev_webhookgrants.yaml
