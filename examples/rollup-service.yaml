# Tells each Service that has a selector whether a Deployment with those labels
# is available. The Deployment's status is given here, so that "plan" has one.
apiVersion: statusfold.io/v1alpha1
kind: StatusRollup
metadata:
  name: service-backed
spec:
  parent: {apiVersion: v1, kind: Service}
  children:
    - name: deployments
      apiVersion: apps/v1
      kind: Deployment
      join: {selectorPath: spec.selector}
  conditions:
    - type: Backed
      status: '!has(parent.spec.selector) || deployments.exists(d, d.condition("Available") == "True")'
      reason: '!has(parent.spec.selector) ? "NoSelector" : size(deployments) == 0 ? "NoDeployment" : "Checked"'
      message: >-
        "%d of %d Deployments available".format([size(deployments.filter(d, d.condition("Available") == "True")), size(deployments)])
---
apiVersion: v1
kind: Namespace
metadata:
  name: web
---
apiVersion: v1
kind: Service
metadata:
  name: api
  namespace: web
spec:
  selector: {app: api}
  ports:
    - {name: http, port: 8080}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  namespace: web
  labels: {app: api}
spec:
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
        - {name: api, image: registry.example/shop/api:1.4}
status:
  conditions:
    - type: Available
      status: "True"
      reason: MinimumReplicasAvailable
      message: Enough replicas are up
      lastTransitionTime: "2026-01-05T03:12:00Z"
