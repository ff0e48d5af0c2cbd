# Every replica exports the gauges that come from status, so those are aggregated with max and never summed.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: webhookset
  namespace: webhookset-system
  labels:
    app.kubernetes.io/name: webhookset
spec:
  groups:
    - name: webhookset
      rules:
        - alert: WebhookSetOperatorDown
          expr: absent(up{job="webhookset"} == 1)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No replica of the WebhookSet operator can be scraped.
            description: Hosted webhooks may be failing, and no certificate is renewed. Check the operator's pods.

        - alert: WebhookSetNoLeasesHeld
          expr: sum(webhookset_leases_held) == 0 and count(webhookset_set_ready) > 0
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: The WebhookSet operator runs, but holds no Lease.
            description: No edit is applied, no certificate is renewed, and status is stale. Check that it can write Leases.

        - alert: WebhookSetCallsFailing
          expr: |
            sum by (set, webhook) (rate(webhookset_calls_total{outcome=~"error|timeout"}[5m]))
              / sum by (set, webhook) (rate(webhookset_calls_total[5m])) > 0.05
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: A hosted webhook fails more than 5% of its calls.
            description: "{{ $labels.set }}/{{ $labels.webhook }} fails {{ $value | humanizePercentage }} of its calls. The operator's log says why."

        - alert: WebhookSetNotAnswering
          expr: max by (set, webhook) (webhookset_calls_failing) == 1
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: Most of the API server's calls to a webhook fail.
            description: "Requests that {{ $labels.set }}/{{ $labels.webhook }} matches fail or go unchecked. Run `webhookset status {{ $labels.set }}`."

        - alert: WebhookSetBackendDown
          expr: max by (set, webhook) (webhookset_backend_ready) == 0
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: A webhook's backend does not answer.
            description: "Requests that {{ $labels.set }}/{{ $labels.webhook }} matches may fail or go unchecked. Run `webhookset status {{ $labels.set }}`."

        - alert: WebhookSetCertificateExpiring
          expr: max by (set, webhook) (webhookset_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
          for: 15m
          labels: {severity: critical}
          annotations:
            summary: A webhook's certificate has less than a week left.
            description: "The certificate of {{ $labels.set }}/{{ $labels.webhook }} was not renewed. Run `webhookset status {{ $labels.set }}`."

        - alert: WebhookSetServedCertificateExpiring
          expr: |
            max by (set, webhook) (webhookset_served_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
              unless max by (set, webhook) (webhookset_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
          for: 15m
          labels: {severity: critical}
          annotations:
            summary: A webhook serves a certificate with less than a week left.
            description: "An endpoint of {{ $labels.set }}/{{ $labels.webhook }} needs a new certificate, or has to load it. Run `webhookset status {{ $labels.set }}`."

        - alert: WebhookSetCertificateStale
          expr: max by (set, webhook) (webhookset_certificate_stale) == 1
          for: 1m
          labels: {severity: critical}
          annotations:
            summary: A webhook is running out of time to load its renewed certificate.
            description: "Calls to {{ $labels.set }}/{{ $labels.webhook }} fail once its old certificate expires. Run `webhookset status {{ $labels.set }}` for the endpoint, and restart it."

        - alert: WebhookSetReloadPending
          expr: max by (set, webhook) (webhookset_certificate_reload_pending) == 1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: A webhook has not been seen to load its renewed certificate for ten minutes.
            description: "Make the server of {{ $labels.set }}/{{ $labels.webhook }} reload, or restart it. Run `webhookset status {{ $labels.set }}` for the endpoint."

        - alert: WebhookSetCABundleExpiring
          expr: max by (set, webhook) (webhookset_ca_bundle_expiry_timestamp_seconds) - time() < 30 * 86400
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The CA that was provided for a webhook has less than 30 days left.
            description: "The operator cannot renew it. Put a new CA in the tls.caBundle of {{ $labels.set }}/{{ $labels.webhook }}, or in its Secret's ca.crt, and serve a certificate from it."

        - alert: WebhookSetCAExpiring
          expr: max by (set) (webhookset_ca_expiry_timestamp_seconds) - time() < 30 * 86400
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: A set's CA has less than 30 days left.
            description: "The CA of {{ $labels.set }} was not rotated. Run `webhookset status {{ $labels.set }}`."

        - alert: WebhookSetRotationStuck
          expr: max by (set) (webhookset_ca_rotating) == 1
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: A CA rotation has lasted an hour.
            description: "status.rotation of {{ $labels.set }} says what it waits for, often a backend that has not reloaded its certificate."

        - alert: WebhookSetNotReady
          expr: max by (set) (webhookset_set_ready) == 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: A set has not been Ready for 30 minutes.
            description: "Run `webhookset status {{ $labels.set }}`."

        - alert: WebhookSetPluginCrashing
          expr: sum by (cause) (increase(webhookset_plugin_crashes_total[15m])) > 0
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: A plugin module has crashed.
            description: "The cause is {{ $labels.cause }}. The operator's log names the module, and so do the PluginCrashed Events of the sets that use it."

        - alert: WebhookSetWebhookDisabled
          expr: max by (set, webhook) (webhookset_webhook_disabled) == 1
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: A webhook has been disabled for an hour.
            description: "Requests skip {{ $labels.set }}/{{ $labels.webhook }}, though its set can be Ready. Remove disabled from the webhook, or the webhook from its set."

        - alert: WebhookSetExceptionExpiring
          expr: max by (set, webhook) (webhookset_exception_expiry_timestamp_seconds) - time() < 7 * 86400
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: An exception has less than a week left.
            description: "{{ $labels.set }}/{{ $labels.webhook }} will then judge the requests that it lets past now. Run `webhookset status {{ $labels.set }}`, and fix the objects or extend the exception."

        - alert: WebhookSetCallsSlow
          expr: histogram_quantile(0.99, sum by (set, webhook, le) (rate(webhookset_call_duration_seconds_bucket[5m]))) > 0.5
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: A hosted webhook takes over half a second for more than 1% of its calls.
            description: "Every request that {{ $labels.set }}/{{ $labels.webhook }} matches waits for it. Check its plugin and the operator's CPU."

        - alert: WebhookSetReconcileFailing
          expr: sum by (controller, set, webhook) (rate(webhookset_reconcile_retries_total[5m])) > 0.02
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: A reconciler keeps failing.
            description: "{{ $labels.controller }} keeps retrying {{ $labels.set }} {{ $labels.webhook }}. The operator's log says why."
