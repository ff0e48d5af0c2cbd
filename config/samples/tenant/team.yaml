# For the admin of a namespace that grant.yaml selects: a server that refuses unpinned images, and its webhook.
# Replace `blue` with the namespace's name.
apiVersion: webhookset.dev/v1alpha1
kind: NamespacedWebhookSet
metadata: {name: pinned-images, namespace: blue}
spec:
  webhooks:
    - name: pods
      type: Validating
      rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
      service: {namespace: blue, name: pinned-images}
      tls: {secretName: pinned-images-tls}
---
apiVersion: v1
kind: Service
metadata: {name: pinned-images, namespace: blue}
spec:
  selector: {app: pinned-images}
  ports: [{port: 443, targetPort: https}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: pinned-images, namespace: blue}
data:
  server.mjs: |
    import { readFileSync, watchFile } from 'node:fs';
    import { createServer } from 'node:https';
    import { json } from 'node:stream/consumers';

    function judge({ uid, object: { spec } }) {
      const containers = [...(spec.initContainers ?? []), ...spec.containers];
      const loose = containers.find(({ image }) => !/:[^/]+$/.test(image) || image.endsWith(':latest'));
      return { uid, allowed: !loose, status: loose && { message: 'pin the image ' + loose.image } };
    }

    const certificate = () => ({ cert: readFileSync('/tls/tls.crt'), key: readFileSync('/tls/tls.key') });
    // The API server keeps an idle connection for 90 s, and does not retry a call.
    const server = createServer({ ...certificate(), keepAliveTimeout: 120_000 }, (request, response) =>
      json(request)
        .then(({ apiVersion, kind, request }) => JSON.stringify({ apiVersion, kind, response: judge(request) }))
        .then((review) => response.setHeader('content-type', 'application/json').end(review))
        .catch(() => response.writeHead(400).end()),
    ).listen(8443);
    watchFile('/tls/tls.crt', () => server.setSecureContext(certificate()));
    // Calls still arrive until every node has seen the pod go. Each answer tells the API server to connect anew.
    process.on('SIGTERM', () => {
      server.prependListener('request', (_, response) => response.setHeader('connection', 'close'));
      setTimeout(() => process.exit(), 10_000);
    });
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: pinned-images, namespace: blue}
spec:
  replicas: 2
  selector: {matchLabels: {app: pinned-images}}
  template:
    metadata: {labels: {app: pinned-images}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: server
          image: node:24-slim
          command: [node, /code/server.mjs]
          ports: [{name: https, containerPort: 8443}]
          readinessProbe: {tcpSocket: {port: https}, periodSeconds: 2}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: code, mountPath: /code}, {name: tls, mountPath: /tls}]
      volumes:
        - {name: code, configMap: {name: pinned-images}}
        - {name: tls, secret: {secretName: pinned-images-tls}}
