apiVersion: v2
name: statusfold
description: Computes the status of Kubernetes objects from a log of their changes, and keeps its history.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
