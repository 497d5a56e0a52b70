# Four nodes and three firewalls. statusfold computes a node state for each node
# that a firewall selects: here, all but build-1.
apiVersion: v1
kind: Namespace
metadata:
  name: ingress-node-firewall-system
---
apiVersion: v1
kind: Node
metadata:
  name: worker-1
  labels: {role: worker, zone: east}
---
apiVersion: v1
kind: Node
metadata:
  name: worker-2
  labels: {role: worker, zone: west}
---
apiVersion: v1
kind: Node
metadata:
  name: db-1
  labels: {role: database, zone: east}
---
apiVersion: v1
kind: Node
metadata:
  name: build-1
  labels: {role: build, zone: west}
---
# SSH only from the office network.
apiVersion: ingressnodefirewall.openshift.io/v1alpha1
kind: IngressNodeFirewall
metadata:
  name: ssh
spec:
  nodeSelector:
    matchExpressions:
      - {key: role, operator: In, values: [worker, database]}
  interfaces: [eth0]
  ingress:
    - sourceCIDRs: [198.51.100.0/24]
      rules:
        - order: 10
          action: Allow
          protocolConfig: {protocol: TCP, tcp: {ports: 22}}
    - sourceCIDRs: [0.0.0.0/0]
      rules:
        - order: 10
          action: Deny
          protocolConfig: {protocol: TCP, tcp: {ports: 22}}
---
# Workers serve HTTPS to everyone, and hide their node ports.
apiVersion: ingressnodefirewall.openshift.io/v1alpha1
kind: IngressNodeFirewall
metadata:
  name: web
spec:
  nodeSelector:
    matchLabels: {role: worker}
  interfaces: [eth0]
  ingress:
    - sourceCIDRs: [0.0.0.0/0]
      rules:
        - order: 20
          action: Allow
          protocolConfig: {protocol: TCP, tcp: {ports: 443}}
        - order: 21
          action: Deny
          protocolConfig: {protocol: TCP, tcp: {ports: 30000-32768}}
---
# Postgres only from inside the cluster. A packet meets only the rules of the
# longest prefix that holds its source, so the SSH ban is repeated there.
apiVersion: ingressnodefirewall.openshift.io/v1alpha1
kind: IngressNodeFirewall
metadata:
  name: postgres
spec:
  nodeSelector:
    matchLabels: {role: database}
  interfaces: [eth0]
  ingress:
    - sourceCIDRs: [10.0.0.0/8]
      rules:
        - order: 30
          action: Allow
          protocolConfig: {protocol: TCP, tcp: {ports: 5432}}
        - order: 31
          action: Deny
          protocolConfig: {protocol: TCP, tcp: {ports: 22}}
    - sourceCIDRs: [0.0.0.0/0, 198.51.100.0/24]
      rules:
        - order: 30
          action: Deny
          protocolConfig: {protocol: TCP, tcp: {ports: 5432}}
