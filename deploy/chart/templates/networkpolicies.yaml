{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $destinations := dict
  "watcher" (list "dns" "kubernetes" "nats")
  "aggregator" (list "dns" "nats" "postgres")
  "writer" (list "dns" "kubernetes" "postgres")
  "serve" (list "dns" "postgres") }}
{{- range $component := include "statusfold.components" . | fromJsonArray }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "statusfold.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "statusfold.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- /* A rule with no peers would let everybody in. */}}
  {{- with eq $component "serve" | ternary $policy.serveFrom $policy.metricsFrom }}
  ingress:
    - ports: [{port: http}]
      from: {{- toYaml . | nindent 8 }}
  {{- end }}
  egress:
    {{- range $name := get $destinations $component }}
    {{- $destination := get $policy $name }}
    - ports: # {{ $name }}
        {{- range $destination.ports }}
        - {port: {{ . }}, protocol: TCP}
        {{- if eq $name "dns" }}
        - {port: {{ . }}, protocol: UDP}
        {{- end }}
        {{- end }}
      {{- if and $.Values.trial.enabled (has $name (list "nats" "postgres")) }}
      to:
        - podSelector:
            matchLabels:
              {{- include "statusfold.selector" (list $ $name) | nindent 14 }}
      {{- else if $destination.to }}
      to: {{- toYaml $destination.to | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}

{{- if .Values.trial.enabled }}
{{- range $server := list "nats" "postgres" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "statusfold.metadata" (list $ $server) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "statusfold.selector" (list $ $server) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: client}]
      from:
        {{- range $component, $needs := $destinations }}
        {{- if has $server $needs }}
        - podSelector:
            matchLabels:
              {{- include "statusfold.selector" (list $ $component) | nindent 14 }}
        {{- end }}
        {{- end }}
{{- end }}
{{- end }}
{{- end }}
