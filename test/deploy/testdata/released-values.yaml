# hub: watcher, aggregator and writer.
# member: only watcher and writer, which use a hub's NATS and Postgres.
mode: hub

# This cluster's name in the log: a DNS label that no other cluster has.
cluster: local

# The projections that run here: dnspolicy, firewall, ingress, placement, rollup, or all.
projections: [all]
# Those that are written to the cluster. The others are only compared (shadow mode).
write: []

# Resources whose condition changes are recorded, as plural.group. The watcher is allowed to read them.
conditions: [managedresources.resources.gardener.cloud]
# Condition types for which False is healthy.
negativePolarity: []
# Where node states live. It must exist before firewall is written.
firewallNamespace: ingress-node-firewall-system

# Further kinds, each as {apiGroups: [apps], resources: [deployments]}. Secrets and wildcards are refused.
rbac:
  # The watcher reads these: the children of rollups.
  read: []
  # Watcher and writer read these. With rollup in write, the writer patches their status.
  rollupParents: []

# No image is published: build the Dockerfile, and push it to a registry of yours.
image:
  repository: statusfold
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

logLevel: info

# A connection names the Secret, and the key in it, that holds its URL. filesSecret is mounted at
# /etc/statusfold/nats or /etc/statusfold/postgres. For NATS, files gives its keys for ca, cert, key
# and creds. For Postgres, name them in the URL: ?sslrootcert=/etc/statusfold/postgres/ca.crt.
watcher:
  replicas: 2 # one works, and the others stand by
  nats: {secret: statusfold-watcher, key: nats-url, filesSecret: "", files: {}}
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}

aggregator:
  replicas: 2 # they share the clusters
  nats: {secret: statusfold-aggregator, key: nats-url, filesSecret: "", files: {}}
  postgres: {secret: statusfold-aggregator, key: postgres-url, filesSecret: ""}
  # Copies of each stream: 3 on a NATS cluster.
  streamReplicas: 1
  # How long history is kept, such as 90d. Empty keeps all of it.
  retention: ""
  extraArgs: []
  resources:
    requests: {cpu: 250m, memory: 512Mi}

writer:
  replicas: 2 # one works, and the others stand by
  postgres: {secret: statusfold-writer, key: postgres-url, filesSecret: ""}
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}

# The web pages. They have no login: see networkPolicy.serveFrom.
serve:
  enabled: false
  replicas: 1
  postgres: {secret: statusfold-serve, key: postgres-url, filesSecret: ""}
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 64Mi}

# For every pod.
nodeSelector: {}
tolerations: []
priorityClassName: ""
podLabels: {}
podAnnotations: {}

# One NATS and one Postgres, with no TLS and no backup, in place of the connections above.
trial:
  enabled: false
  storageClassName: "" # the cluster's default
  nats: {image: "nats:2.15.3-alpine", storage: 2Gi}
  postgres: {image: "postgres:18.6-alpine", storage: 10Gi}

networkPolicy:
  enabled: true
  # Peers that may reach /metrics.
  metricsFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  # Peers that may reach the web pages, such as an authenticating proxy. kubectl port-forward needs none.
  serveFrom: []
  # Where pods may connect. With an empty "to", that is any address, on these ports.
  dns: {ports: [53, 5353], to: []}
  kubernetes: {ports: [443, 6443], to: []}
  nats: {ports: [4222], to: []}
  postgres: {ports: [5432], to: []}

monitoring:
  # These two need the Prometheus operator, and the labels that its selectors ask for.
  serviceMonitor: {enabled: false, interval: 30s, labels: {}}
  prometheusRule: {enabled: false, labels: {}}
  # A ConfigMap for Grafana's sidecar.
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}
