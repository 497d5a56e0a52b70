{{/* (list KINDS VERBS SUBRESOURCE) gives a rule for each of KINDS. */}}
{{- define "statusfold.rules" -}}
{{- $verbs := index . 1 }}
{{- $subresource := index . 2 }}
{{- range first . }}
  - apiGroups: {{ toJson .apiGroups }}
    resources: [{{ range $i, $resource := .resources }}{{ if $i }}, {{ end }}{{ $resource }}{{ $subresource }}{{ end }}]
    verbs: [{{ $verbs }}]
{{- end }}
{{- end }}

{{/*
(list $ COMPONENT NAMESPACE SUFFIX) starts a role and its binding, and ends where the rules go.
With no namespace they are cluster-wide. Their names keep releases in several namespaces apart.
*/}}
{{- define "statusfold.role" -}}
{{- $release := (first .).Release }}
{{- $it := slice . 0 2 }}
{{- $namespace := index . 2 }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- $name := print $release.Namespace ":" (include "statusfold.name" $it) (index . 3) }}
{{- $metadata := dict "name" $name "labels" (include "statusfold.selector" $it | fromYaml) }}
{{- if $namespace }}{{ $_ := set $metadata "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote $release.Namespace }}, name: {{ include "statusfold.name" $it }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules:
{{- end }}
