{{- /*
The sets go with the CRD, whoever applied them. So a set stops the uninstall before anything is deleted: the pre-delete
hook creates a ConfigMap, which this policy denies for each set. It runs no pod, so it works when no pod can start.

The operator makes this policy the owner of its system webhook, which therefore goes with the release. No hook may have
the name of a live object: Argo CD would take that object for one to prune.
*/ -}}
{{- $keep := printf "To keep the operator instead, run: helm rollback %s %d --namespace %s" .Release.Name .Release.Revision .Release.Namespace }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: webhookset-uninstall
  labels:
    {{- include "webhookset.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: webhookset.dev/v1alpha1, kind: WebhookSet}
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ quote .Release.Namespace }}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [configmaps]
        resourceNames: [webhookset-uninstall]
  validations:
    - expression: "!has(params.metadata.finalizers) || !('webhookset.dev/conversion' in params.metadata.finalizers)"
      reason: Forbidden
      messageExpression: >-
        'WebhookSet ' + params.metadata.name + ' has a conversion that needs the operator, so nothing was
        uninstalled. Delete the set, do what its condition Released says until it is gone, and uninstall again.
        {{ $keep }}'
    - expression: "false"
      reason: Forbidden
      messageExpression: >-
        'WebhookSet ' + params.metadata.name + ' exists and would stop working, so nothing was uninstalled.
        Delete every grant and set (kubectl delete webhookgrants,webhooksets --all), and uninstall again. {{ $keep }}'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: webhookset-uninstall
  labels:
    {{- include "webhookset.labels" . | nindent 4 }}
spec:
  policyName: webhookset-uninstall
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: webhookset-uninstall
  namespace: {{ quote .Release.Namespace }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
