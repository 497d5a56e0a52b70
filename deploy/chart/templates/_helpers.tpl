{{/* Templates that take a pair want (list $ COMPONENT). */}}

{{- define "statusfold.name" -}}
{{- $release := (first .).Release.Name -}}
{{- contains "statusfold" $release | ternary $release (print $release "-statusfold") | trunc 40 | trimSuffix "-" }}-{{ last . }}
{{- end }}

{{- define "statusfold.selector" -}}
app.kubernetes.io/name: statusfold
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* It ends with the labels, so that more can follow. */}}
{{- define "statusfold.metadata" -}}
name: {{ include "statusfold.name" . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "statusfold.selector" . | nindent 2 }}
{{- end }}

{{/* The Deployments of this release, as a JSON list. */}}
{{- define "statusfold.components" -}}
{{- $components := list "watcher" "writer" -}}
{{- if eq .Values.mode "hub" }}{{ $components = append $components "aggregator" }}{{ end -}}
{{- if .Values.serve.enabled }}{{ $components = append $components "serve" }}{{ end -}}
{{- toJson $components -}}
{{- end }}

{{/* The projections that run, or are written, with "all" spelt out, as a JSON list. */}}
{{- define "statusfold.running" -}}
{{- has "all" .Values.projections | ternary (.Files.Get "files/kinds.yaml" | fromYaml | keys) .Values.projections | uniq | sortAlpha | toJson -}}
{{- end }}

{{- define "statusfold.written" -}}
{{- has "all" .Values.write | ternary (include "statusfold.running" . | fromJsonArray) .Values.write | uniq | sortAlpha | toJson -}}
{{- end }}

{{- define "statusfold.secretEnv" -}}
- name: {{ index . 0 }}
  valueFrom:
    secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ index . 2 | quote }}}
{{- end }}

{{- define "statusfold.image" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "statusfold.restricted" -}}
securityContext:
  runAsNonRoot: true
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "statusfold.podMetadata" -}}
labels:
  {{- merge (include "statusfold.selector" . | fromYaml) (first .).Values.podLabels | toYaml | nindent 2 }}
{{- with (first .).Values.podAnnotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "statusfold.podSpec" -}}
# Every flag is a STATUSFOLD_ variable, and Services of that name would add their own.
enableServiceLinks: false
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "priorityClassName" }}
{{- with get $.Values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}
