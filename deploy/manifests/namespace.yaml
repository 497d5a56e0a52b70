apiVersion: v1
kind: Namespace
metadata:
  name: statusfold
  labels:
    pod-security.kubernetes.io/enforce: restricted
