global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: statusfold-watcher
    static_configs: [{targets: ["watcher:8080"]}]
  - job_name: statusfold-aggregator
    static_configs: [{targets: ["aggregator:8080"]}]
  - job_name: statusfold-writer
    static_configs: [{targets: ["writer:8080"]}]
