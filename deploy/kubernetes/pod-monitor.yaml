# For the Prometheus Operator: scrapes the port named threadvitals of each labelled pod in this namespace.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: threadvitals
spec:
  selector:
    matchLabels:
      threadvitals: enabled
  podMetricsEndpoints:
    - port: threadvitals
      # threadvitals_process_info then has the watched service's pod and container, not the agent's.
      honorLabels: true
      relabelings:
        # Alerts and dashboards then name the pod, which is what kubectl port-forward takes.
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_name]
          targetLabel: instance
