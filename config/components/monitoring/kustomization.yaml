# Needs the Prometheus Operator's CRDs.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - service.yaml
  - service-monitor.yaml
  - alerts.yaml
configMapGenerator:
  - name: webhookset-dashboard
    namespace: webhookset-system
    files: [webhookset.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels:
        app.kubernetes.io/name: webhookset
        # What Grafana's sidecar looks for.
        grafana_dashboard: "1"
