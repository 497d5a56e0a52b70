# Each alert has an entry under its name in docs/operations.md.
# The services' jobs must be statusfold-watcher, statusfold-aggregator and statusfold-writer, or statusfold-compact.
groups:
  # From the watcher's and the writer's metrics, wherever they run.
  - name: statusfold-cluster
    rules:
      - alert: StatusfoldServiceDown
        expr: max by (job) (up{job=~"statusfold-(watcher|aggregator|writer|compact)"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No replica of {{ $labels.job }} answers."
      - alert: StatusfoldPublishFailing
        expr: sum by (cluster) (rate(statusfold_watcher_publish_failures_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The watcher of {{ $labels.cluster }} cannot publish to NATS."
      - alert: StatusfoldWritesSlow
        expr: histogram_quantile(0.99, sum by (cluster, le) (rate(statusfold_write_lag_seconds_bucket[5m]))) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Changes on {{ $labels.cluster }} take up to {{ $value | humanizeDuration }} to be written."

  # From the aggregators' metrics, for every cluster.
  - name: statusfold-hub
    rules:
      - alert: StatusfoldDatabaseDown
        # With no aggregator at all, nothing below can fire.
        expr: absent(statusfold_database_up == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No aggregator can read and write the database.
      - alert: StatusfoldClusterStale
        expr: max by (cluster) (statusfold_watermark_age_seconds) > 60
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "What is known of {{ $labels.cluster }} is {{ $value | humanizeDuration }} old, so no incident opens and nothing is written."
      - alert: StatusfoldWriterAbsent
        expr: max by (cluster) (statusfold_writer_age_seconds) > 120 unless max by (cluster) (statusfold_watermark_age_seconds) > 30
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "No writer has compared {{ $labels.cluster }} for {{ $value | humanizeDuration }}."
      - alert: StatusfoldBacklog
        expr: max by (cluster) (statusfold_stream_backlog) > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} messages of {{ $labels.cluster }} wait in NATS."
      - alert: StatusfoldKindUnknown
        expr: min by (cluster, api_group, kind) (statusfold_kind_known) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} on {{ $labels.cluster }} is not fully known, so what reads it stands still."
      - alert: StatusfoldOutputsNotSynced
        expr: sum by (cluster, kind, sync) (statusfold_outputs{sync=~"failed|contested"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of kind {{ $labels.kind }} on {{ $labels.cluster }} are {{ $labels.sync }}."
      - alert: StatusfoldDrift
        expr: sum by (cluster, kind) (statusfold_outputs{sync="drifted"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} of kind {{ $labels.kind }} on {{ $labels.cluster }} differ from what statusfold would write."
      - alert: StatusfoldMessagesRefused
        expr: sum by (cluster) (increase(statusfold_refused_messages_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Messages for {{ $labels.cluster }} could not enter the log."
      - alert: StatusfoldObjectsRefused
        expr: sum by (cluster) (increase(statusfold_refused_objects_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "An object on {{ $labels.cluster }} is invalid or too large, and its last good version stays in force."
      - alert: StatusfoldDatabaseGrowing
        expr: max(delta(statusfold_database_size_bytes[1h])) > 1e9
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The database grows by {{ $value | humanize1024 }}B an hour."
      - alert: StatusfoldNotificationsFailing
        expr: sum by (cluster, target) (rate(statusfold_notifications_total{outcome="failed"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "News of {{ $labels.cluster }} does not reach the target {{ $labels.target }}."
      - alert: StatusfoldNotificationsDropped
        expr: sum by (cluster, target, outcome) (increase(statusfold_notifications_total{outcome=~"shortened|dropped"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A message about {{ $labels.cluster }} for the target {{ $labels.target }} was {{ $labels.outcome }}."
      - alert: StatusfoldIncidentsOpen
        expr: max by (cluster) (statusfold_open_incidents) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.cluster }} has open incidents: {{ $value }}."
      - alert: StatusfoldStateUnknown
        expr: sum by (cluster, kind) (statusfold_objects{state="unknown"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} of kind {{ $labels.kind }} on {{ $labels.cluster }} are in an unknown state."
      - alert: StatusfoldObjectUnhealthy
        # The label health is left out, so that going from unknown to bad does not start the wait again.
        expr: max by (cluster, api_group, kind, namespace, name) (statusfold_unhealthy)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.name }} on {{ $labels.cluster }} is unhealthy."
      - alert: StatusfoldManyUnhealthy
        expr: sum by (cluster) (statusfold_unhealthy_objects) > count by (cluster) (statusfold_unhealthy)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} objects on {{ $labels.cluster }} are unhealthy, which is more than alerts can name."
