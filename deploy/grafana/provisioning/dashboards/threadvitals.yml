apiVersion: 1
providers:
  - name: threadvitals
    folder: threadvitals
    type: file
    options:
      path: /etc/grafana/dashboards
