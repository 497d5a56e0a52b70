{{- $running := include "statusfold.running" . | fromJsonArray }}
{{- $written := include "statusfold.written" . | fromJsonArray }}
{{- range $component := include "statusfold.components" . | fromJsonArray }}
{{- $it := list $ $component }}
{{- $own := get $.Values $component }}
{{- $inCluster := has $component (list "watcher" "writer") }}
{{- $connections := pick $own "nats" "postgres" }}
{{- $mounted := dict }}
{{- range $server, $connection := $connections }}
  {{- if $connection.filesSecret }}{{ $_ := set $mounted $server $connection.filesSecret }}{{ end }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "statusfold.metadata" $it | nindent 2 }}
automountServiceAccountToken: {{ $inCluster }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "statusfold.metadata" $it | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  selector:
    matchLabels:
      {{- include "statusfold.selector" $it | nindent 6 }}
  template:
    metadata:
      {{- include "statusfold.podMetadata" $it | nindent 6 }}
    spec:
      serviceAccountName: {{ include "statusfold.name" $it }}
      {{- include "statusfold.podSpec" $ | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "statusfold.selector" $it | nindent 14 }}
      {{- if and $.Values.trial.enabled (eq $component "aggregator") }}
      initContainers:
        {{- include "statusfold.trialGrants" $ | trim | nindent 8 }}
      {{- end }}
      containers:
        - name: {{ $component }}
          {{- include "statusfold.image" $ | nindent 10 }}
          command: {{ eq $component "serve" | ternary "[statusfold, serve]" (printf "[%s]" $component) }}
          args:
            - --listen=:8080
            {{- if ne $component "serve" }}
            - --log-level={{ $.Values.logLevel }}
            {{- end }}
            {{- if $inCluster }}
            - --cluster={{ $.Values.cluster }}
            {{- end }}
            {{- if eq $component "watcher" }}
            - --projections={{ join "," $running }}
            - --conditions={{ join "," $.Values.conditions }}
            - {{ print "--negative-polarity=" (join "," $.Values.negativePolarity) | quote }}
            - --firewall-namespace={{ $.Values.firewallNamespace }}
            {{- else if eq $component "writer" }}
            - --write={{ join "," $written }}
            {{- else if eq $component "aggregator" }}
            - --stream-replicas={{ $own.streamReplicas }}
            {{- with $own.retention }}
            - {{ print "--retention=" . | quote }}
            {{- end }}
            {{- end }}
            {{- range $flag, $key := dig "nats" "files" dict $own }}
            - --nats-{{ $flag }}=/etc/statusfold/nats/{{ $key }}
            {{- end }}
            {{- range $own.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- range $server, $connection := $connections }}
            {{- $source := list $connection.secret $connection.key }}
            {{- if $.Values.trial.enabled }}
            {{- $source = list (include "statusfold.name" (list $ "trial")) (printf "%s-%s-url" $component $server) }}
            {{- end }}
            {{- include "statusfold.secretEnv" (prepend $source (printf "STATUSFOLD_%s_URL" (upper $server))) | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
            periodSeconds: 5
          resources:
            {{- toYaml $own.resources | nindent 12 }}
          {{- include "statusfold.restricted" $ | nindent 10 }}
      {{- with $mounted }}
          volumeMounts:
            {{- range $server, $_ := . }}
            - {name: {{ $server }}, mountPath: /etc/statusfold/{{ $server }}, readOnly: true}
            {{- end }}
      volumes:
        {{- range $server, $secret := . }}
        - name: {{ $server }}
          secret: {secretName: {{ quote $secret }}}
        {{- end }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "statusfold.metadata" $it | nindent 2 }}
spec:
  maxUnavailable: 1
  # Pods are unready while NATS or Postgres is away, which must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "statusfold.selector" $it | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "statusfold.metadata" $it | nindent 2 }}
    {{- if ne $component "serve" }}
    statusfold.io/job: statusfold-{{ $component }}
    {{- end }}
spec:
  {{- if ne $component "serve" }}
  # It is only for finding pods to scrape, and unready ones have the most to say.
  clusterIP: None
  publishNotReadyAddresses: true
  {{- end }}
  ports:
    - {name: http, port: 8080, targetPort: http}
  selector:
    {{- include "statusfold.selector" $it | nindent 4 }}
{{- end }}
