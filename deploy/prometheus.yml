# A Prometheus for a gateway with its defaults: prometheus --config.file deploy/prometheus.yml
global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: halfway
    # With a login, give it a token that has "viewer": true.
    # authorization: {credentials_file: halfway.token}
    static_configs:
      - targets: ['127.0.0.1:8080']
