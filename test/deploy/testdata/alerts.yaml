# Cases for "promtool test rules". Each lists every alert that fires, so it also shows that no other does.
rule_files: [../../../deploy/chart/files/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: all is well, with one replica down and one aggregator cut off
    interval: 1m
    input_series:
      - {series: 'up{job="statusfold-writer", instance="a"}', values: 1x130}
      - {series: 'up{job="statusfold-writer", instance="b"}', values: 0x130}
      - {series: 'statusfold_database_up{instance="a"}', values: 1x130}
      - {series: 'statusfold_database_up{instance="b"}', values: 0x130}
      - {series: statusfold_database_size_bytes, values: 0+1000000x130}
      - {series: 'statusfold_watermark_age_seconds{cluster="paris"}', values: 2x130}
      - {series: 'statusfold_writer_age_seconds{cluster="paris"}', values: 5x130}
      - {series: 'statusfold_stream_backlog{cluster="paris"}', values: 3x130}
      - {series: 'statusfold_kind_known{cluster="paris", kind="Node"}', values: 1x130}
      - {series: 'statusfold_outputs{cluster="paris", kind="Policy", sync="synced"}', values: 9x130}
      - {series: 'statusfold_objects{cluster="paris", kind="Pod", namespace="shop", state="healthy"}', values: 9x130}
      - {series: 'statusfold_open_incidents{cluster="paris"}', values: 0x130}
      - {series: 'statusfold_notifications_total{cluster="paris", target="slack", outcome="sent"}', values: 0+1x130}
      - {series: 'statusfold_notifications_total{cluster="paris", target="slack", outcome="failed"}', values: 4x130}
      - {series: 'statusfold_notifications_total{cluster="paris", target="slack", outcome="dropped"}', values: 4x130}
      - {series: 'statusfold_refused_messages_total{cluster="paris"}', values: 4x130}
      - {series: 'statusfold_refused_objects_total{cluster="paris"}', values: 4x130}
      - {series: 'statusfold_watcher_publish_failures_total{cluster="paris"}', values: 4x130}
      - {series: 'statusfold_write_lag_seconds_bucket{cluster="paris", le="0.08"}', values: 0+9x130}
      - {series: 'statusfold_write_lag_seconds_bucket{cluster="paris", le="+Inf"}', values: 0+9x130}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 125m, exp_samples: []}

  - name: no aggregator is scraped
    interval: 1m
    promql_expr_test:
      - expr: &firing count by (alertname, cluster, name) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="StatusfoldDatabaseDown"}', value: 1}

  - name: a stale cluster is one alert, although its writer stands still too
    interval: 1m
    input_series:
      - {series: statusfold_database_up, values: 1x20}
      - {series: 'statusfold_watermark_age_seconds{cluster="paris", instance="a"}', values: 0+60x20}
      - {series: 'statusfold_watermark_age_seconds{cluster="paris", instance="b"}', values: 0+60x20}
      - {series: 'statusfold_writer_age_seconds{cluster="paris"}', values: 0+60x20}
      - {series: 'statusfold_watermark_age_seconds{cluster="osaka"}', values: 2x20}
      - {series: 'statusfold_writer_age_seconds{cluster="osaka"}', values: 0+60x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="StatusfoldClusterStale", cluster="paris"}', value: 1}
          - {labels: '{alertname="StatusfoldWriterAbsent", cluster="osaka"}', value: 1}

  - name: the rest
    interval: 1m
    input_series:
      - {series: statusfold_database_up, values: 1x130}
      - {series: 'up{job="statusfold-watcher"}', values: 0x130}
      - {series: statusfold_database_size_bytes, values: 0+50000000x130}
      - {series: 'statusfold_stream_backlog{cluster="paris"}', values: 20000x130}
      - {series: 'statusfold_kind_known{cluster="paris", kind="Node"}', values: 0x130}
      - {series: 'statusfold_outputs{cluster="paris", kind="Policy", sync="contested"}', values: 1x130}
      - {series: 'statusfold_outputs{cluster="paris", kind="Policy", sync="drifted"}', values: 1x130}
      - {series: 'statusfold_objects{cluster="paris", kind="Pod", namespace="shop", state="unknown"}', values: 1x130}
      - {series: 'statusfold_open_incidents{cluster="paris"}', values: 1x130}
      - {series: 'statusfold_notifications_total{cluster="paris", target="slack", outcome="failed"}', values: 0+2x130}
      - {series: 'statusfold_notifications_total{cluster="paris", target="transitions", outcome="shortened"}', values: 0x120 1x10}
      - {series: 'statusfold_refused_messages_total{cluster="paris"}', values: 0+1x130}
      - {series: 'statusfold_refused_objects_total{cluster="paris"}', values: 0+1x130}
      - {series: 'statusfold_watcher_publish_failures_total{cluster="paris"}', values: 0+9x130}
      - {series: 'statusfold_write_lag_seconds_bucket{cluster="paris", le="10.24"}', values: 0x130}
      - {series: 'statusfold_write_lag_seconds_bucket{cluster="paris", le="20.48"}', values: 0+9x130}
      - {series: 'statusfold_write_lag_seconds_bucket{cluster="paris", le="+Inf"}', values: 0+9x130}
      - {series: 'statusfold_unhealthy{cluster="paris", kind="DNSPolicy", namespace="shop", name="api", health="bad"}', values: 1x130}
      - {series: 'statusfold_unhealthy_objects{cluster="paris", kind="DNSPolicy", health="bad"}', values: 2x130}
    promql_expr_test:
      - expr: *firing
        eval_time: 125m
        exp_samples:
          - {labels: '{alertname="StatusfoldServiceDown"}', value: 1}
          - {labels: '{alertname="StatusfoldDatabaseGrowing"}', value: 1}
          - {labels: '{alertname="StatusfoldPublishFailing", cluster="paris"}', value: 1}
          - {labels: '{alertname="StatusfoldWritesSlow", cluster="paris"}', value: 1}
          - {labels: '{alertname="StatusfoldBacklog", cluster="paris"}', value: 1}
          - {labels: '{alertname="StatusfoldKindUnknown", cluster="paris"}', value: 1}
          - {labels: '{alertname="StatusfoldOutputsNotSynced", cluster="paris"}', value: 1}
          - {labels: '{alertname="StatusfoldDrift", cluster="paris"}', value: 1}
          - {labels: '{alertname="StatusfoldMessagesRefused", cluster="paris"}', value: 1}
          - {labels: '{alertname="StatusfoldObjectsRefused", cluster="paris"}', value: 1}
          - {labels: '{alertname="StatusfoldNotificationsFailing", cluster="paris"}', value: 1}
          - {labels: '{alertname="StatusfoldNotificationsDropped", cluster="paris"}', value: 1}
          - {labels: '{alertname="StatusfoldIncidentsOpen", cluster="paris"}', value: 1}
          - {labels: '{alertname="StatusfoldStateUnknown", cluster="paris"}', value: 1}
          - {labels: '{alertname="StatusfoldManyUnhealthy", cluster="paris"}', value: 1}
          - {labels: '{alertname="StatusfoldObjectUnhealthy", cluster="paris", name="api"}', value: 1}
    alert_rule_test:
      - alertname: StatusfoldObjectUnhealthy
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: paris, kind: DNSPolicy, namespace: shop, name: api}
            exp_annotations: {summary: DNSPolicy shop/api on paris is unhealthy.}
