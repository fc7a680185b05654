# A Prometheus rule file. docs/operating/observability.md says what to do about each alert.
groups:
  - name: holdfast
    rules:
      - alert: HoldfastWebhookDown
        expr: absent(holdfast_hold_limit)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No webhook replica is running, so gated requests fail.
      - alert: HoldfastWebhookUnreachable
        expr: sum(rate(apiserver_admission_webhook_rejection_count{name=~".+\\.holdfast\\.dev", error_type="calling_webhook_error"}[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: The API server's calls to the webhook fail.
      - alert: HoldfastNoLeader
        expr: absent(holdfast_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No controller leads, so no Job starts and no certificate is renewed.
      - alert: HoldfastCertificateExpiring
        expr: min(holdfast_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The serving certificate expires in {{ $value | humanizeDuration }}.
      - alert: HoldfastGatesDisabled
        expr: max(holdfast_gates_disabled) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: All gates are lifted. `holdfast enable` puts them back.
      - alert: HoldfastPolicyNotReady
        expr: min by (policy) (holdfast_policy_ready) == 0 unless on () max(holdfast_gates_disabled) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Policy {{ $labels.policy }} is not Ready.
      - alert: HoldfastChecksCannotRun
        expr: max by (policy) (holdfast_policy_failed_clusters) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The checks of policy {{ $labels.policy }} cannot run. Its status.failedClusters says why.
      - alert: HoldfastWatchUnhealthy
        expr: min by (resource) (holdfast_watch_healthy) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A watch of {{ $labels.resource }} keeps failing.
      - alert: HoldfastReconcileErrors
        expr: sum by (loop) (rate(holdfast_reconcile_errors_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The controller's {{ $labels.loop }} loop keeps failing.
      - alert: HoldfastReviewsRefused
        expr: sum by (reason) (rate(holdfast_refused_reviews_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The webhook keeps refusing calls without judging them: {{ $labels.reason }}."
      - alert: HoldfastJobsQueued
        expr: max(holdfast_jobs{state="queued"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Job checks have been queueing for 15 minutes.
      - alert: HoldfastSlowDecisions
        expr: histogram_quantile(0.99, sum by (le) (rate(holdfast_decision_duration_seconds_bucket[5m]))) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One review in a hundred takes over a second to decide.
      # A policy's series begins at 1, which `increase` does not see. Hence the second half of the next two.
      - alert: HoldfastWaiverUsed
        expr: >-
          sum by (policy) (increase(holdfast_findings_total{effect="Waived"}[15m]) > 0
          or (holdfast_findings_total{effect="Waived"} unless holdfast_findings_total offset 15m))
        labels: {severity: info}
        annotations:
          summary: A waiver has let a request past policy {{ $labels.policy }}.
      - alert: HoldfastCheckFailedAfterTheFact
        expr: >-
          sum by (policy, phase) (increase(holdfast_runs_finished_total{phase=~"Post.+", result=~"Failed|Error"}[1h]) > 0
          or (holdfast_runs_finished_total{phase=~"Post.+", result=~"Failed|Error"} unless holdfast_runs_finished_total offset 1h))
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.phase }} check of policy {{ $labels.policy }} has failed, and no request was there to be told.
      - alert: HoldfastDenialsPersist
        expr: sum by (policy) (increase(holdfast_findings_total{effect="Denied"}[20m])) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Policy {{ $labels.policy }} has kept denying requests for an hour.
      - alert: HoldfastApprovalWaiting
        expr: max by (policy) (holdfast_approval_wait_seconds) > 3600
        labels: {severity: info}
        annotations:
          summary: A change has waited {{ $value | humanizeDuration }} for an approval under policy {{ $labels.policy }}.
      # A team's receiver is the team's to mend, and its Gate has an Event that says so.
      - alert: HoldfastNotificationsFailing
        expr: >-
          sum by (destination) (rate(holdfast_notification_failures_total{destination!="gate"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A receiver keeps failing: {{ $labels.destination }}. The log says why."
      - alert: HoldfastNotificationsDropped
        expr: sum by (destination, reason) (increase(holdfast_notifications_dropped_total{destination!="gate"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Notifications were dropped: {{ $labels.destination }}, {{ $labels.reason }}."
