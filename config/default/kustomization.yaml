apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: webhookset-system
labels:
  - pairs:
      app.kubernetes.io/name: webhookset
resources:
  - ../crd
  - ../rbac
  - ../manager
