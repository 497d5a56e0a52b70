apiVersion: 1
providers:
  - {name: statusfold, type: file, options: {path: /etc/statusfold}}
