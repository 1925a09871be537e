# An Alertmanager configuration for threadvitals. Prometheus's rules say that there is trouble, and threadvitals,
# given --alertmanager.url, posts the cause. This puts both in one notification. See docs/alerts.md.
route:
  receiver: on-call
  # Both senders agree on these labels. They agree on job and instance only if you give threadvitals those.
  group_by: [alertname, process, pool]
  # The cause comes first, so wait for Prometheus's next scrape and evaluation.
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 4h

receivers:
  # Add your own integration. Each alert's `summary` annotation should be in its text.
  - name: on-call
    # slack_configs:
    #   - api_url_file: /etc/alertmanager/slack-webhook
    #     send_resolved: true
    #     text: "{{ range .Alerts }}{{ .Annotations.summary }}\n{{ .Annotations.description }}\n{{ end }}"
