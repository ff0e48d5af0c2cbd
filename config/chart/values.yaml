# With these defaults the chart installs what config/default does. docs/install.md describes each value.

image:
  # No image is published. Build one with `make image`, and name it here.
  repository: localhost/webhookset
  tag: dev
  # sha256:..., which pins the tag.
  digest: ""
  # Empty leaves the choice to Kubernetes.
  pullPolicy: ""
# [{name: registry-credentials}]
imagePullSecrets: []

replicaCount: 2
resources:
  requests: {cpu: 100m, memory: 384Mi}
  limits: {memory: 1Gi}
# How long a stopping pod keeps answering. Its grace period is 30 s longer.
drainSeconds: 30

# The chart creates the class `webhookset`. Any other must exist.
priorityClassName: webhookset
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    matchLabelKeys: [pod-template-hash]
    labelSelector:
      matchLabels:
        app.kubernetes.io/name: webhookset
  - topologyKey: topology.kubernetes.io/zone
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    matchLabelKeys: [pod-template-hash]
    labelSelector:
      matchLabels:
        app.kubernetes.io/name: webhookset

podLabels: {}
podAnnotations: {}
# Further flags of `webhookset run`, such as --log-level=debug.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# For a control plane that can reach nodes but not pods. Each replica needs a node of its own.
hostNetwork: false
ports:
  # 10250 on a private GKE cluster.
  webhook: 9443
  health: 8081

# Limits the operator's access to Secrets to its own namespace and these, which must exist.
hardened:
  enabled: false
  secretNamespaces: []

# Lets only namespaces labelled metrics=enabled reach the health port.
networkPolicy:
  enabled: false

# A ServiceMonitor, alerts and a dashboard. Needs the Prometheus Operator's CRDs.
monitoring:
  enabled: false
  # For a Prometheus that selects monitors and rules by label.
  labels: {}

# The read access to Ingresses that the plugin unique-ingress-host needs.
uniqueIngressHost:
  enabled: false

# The access to Deployments, StatefulSets and DaemonSets that tls.restart needs.
restart:
  enabled: false

# Runs plugin.code. Whoever may write a WebhookSet can then run any code with the operator's rights.
pluginCode:
  enabled: false
