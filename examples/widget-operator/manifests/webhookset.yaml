# One process serves all four, so they name one Secret and share its certificate.
apiVersion: webhookset.dev/v1alpha1
kind: WebhookSet
metadata:
  name: widgets
spec:
  webhooks:
    - name: fill-spec
      type: Mutating
      rules:
        - { apiGroups: [example.com], apiVersions: [v2], operations: [CREATE, UPDATE], resources: [widgets] }
      service: { namespace: widget-system, name: widget-operator, port: 443, path: /fill-spec }
      tls: { secretName: widget-operator-tls }
    - name: record-owner
      type: Mutating
      rules:
        - { apiGroups: [example.com], apiVersions: [v2], operations: [CREATE, UPDATE], resources: [widgets] }
      service: { namespace: widget-system, name: widget-operator, port: 443, path: /record-owner }
      tls: { secretName: widget-operator-tls }
    - name: check-spec
      type: Validating
      rules:
        - { apiGroups: [example.com], apiVersions: [v2], operations: [CREATE, UPDATE], resources: [widgets] }
      service: { namespace: widget-system, name: widget-operator, port: 443, path: /check-spec }
      tls: { secretName: widget-operator-tls }
    - name: convert
      type: Conversion
      crd: widgets.example.com
      service: { namespace: widget-system, name: widget-operator, port: 443, path: /convert }
      tls: { secretName: widget-operator-tls }
