# The Prometheus of compose.yaml. To watch your own services, add their addresses to `targets`.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: threadvitals
    static_configs:
      # The agent listens on 10075, and a Monitor on 10074.
      - targets: ["threadvitals:10075"]
