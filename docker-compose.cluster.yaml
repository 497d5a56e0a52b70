# Follows a cluster of yours in place of the trial cluster. It installs nothing there, takes
# no Lease, and writes only the projections that STATUSFOLD_WRITE names.
#
#   CLUSTER_KUBECONFIG=$HOME/.kube/config docker compose -f docker-compose.yaml -f docker-compose.cluster.yaml up --build

# Its own volumes, as one log cannot hold two clusters under one name.
name: statusfold-cluster

x-kubeconfig: &kubeconfig
  type: bind
  source: ${CLUSTER_KUBECONFIG:?set it to the path of a kubeconfig}
  target: /credentials/kubeconfig
  read_only: true
  bind: {create_host_path: false}

# A kubeconfig is readable by its owner alone, and a container does not know who that is.
x-reads-kubeconfig: &reads-kubeconfig
  user: "0"
  cap_add: [DAC_OVERRIDE]

services:
  credentials: !reset null
  etcd: !reset null
  kube-apiserver: !reset null
  kube-controller-manager: !reset null
  kube-scheduler: !reset null
  kubelets: !reset null
  examples: !reset null

  watcher:
    <<: *reads-kubeconfig
    volumes: !override [*kubeconfig, "key:/key:ro"]
    depends_on: !override
      digest-key: {condition: service_completed_successfully}
      aggregator: {condition: service_healthy}

  writer:
    <<: *reads-kubeconfig
    environment:
      STATUSFOLD_WRITE: ${STATUSFOLD_WRITE-}
    volumes: !override [*kubeconfig]
    depends_on: !override
      grant-writer: {condition: service_completed_successfully}
