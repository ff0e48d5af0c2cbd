apiVersion: v1
kind: ServiceAccount
metadata:
  name: webhookset
  namespace: webhookset-system
