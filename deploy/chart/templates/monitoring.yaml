{{- $it := list . "monitoring" }}
{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "statusfold.metadata" $it | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  jobLabel: statusfold.io/job
  selector:
    matchLabels:
      app.kubernetes.io/instance: {{ quote $.Release.Name }}
    matchExpressions:
      - {key: statusfold.io/job, operator: Exists}
  endpoints:
    - port: http
      interval: {{ .interval }}
      # The namespace of statusfold_unhealthy is the object's, not the pod's.
      honorLabels: true
{{- end }}
{{- end }}

{{- with .Values.monitoring.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "statusfold.metadata" $it | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  groups:
    {{- range ($.Files.Get "files/alerts.yaml" | fromYaml).groups }}
    {{- /* A member's Prometheus sees no aggregator. */}}
    {{- if or (ne $.Values.mode "member") (ne .name "statusfold-hub") }}
    {{- list . | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "statusfold.metadata" $it | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  statusfold.json: {{ $.Files.Get "files/dashboard.json" | quote }}
{{- end }}
{{- end }}
