# pitcrew token create prometheus --role viewer > /etc/prometheus/pitcrew.token
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: pitcrew
    authorization:
      credentials_file: /etc/prometheus/pitcrew.token
    static_configs:
      - targets: ["127.0.0.1:7465"]
