apiVersion: v1
kind: Service
metadata:
  name: widget-operator
  namespace: widget-system
spec:
  selector: { app: widget-operator }
  ports:
    - { name: https, port: 443, targetPort: https }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: widget-operator
  namespace: widget-system
spec:
  # The controller elects no leader. In a rollout the new pod is ready before the old one drains.
  replicas: 1
  selector:
    matchLabels: { app: widget-operator }
  template:
    metadata:
      labels: { app: widget-operator }
    spec:
      serviceAccountName: widget-operator
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: operator
          image: widget-operator:dev
          ports:
            - { name: https, containerPort: 8443 }
          readinessProbe:
            httpGet: { scheme: HTTPS, port: https, path: /revision/convert }
            periodSeconds: 2
          resources:
            requests: { cpu: 50m, memory: 128Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tls, mountPath: /tls, readOnly: true }
      volumes:
        - name: tls
          secret: { secretName: widget-operator-tls }
