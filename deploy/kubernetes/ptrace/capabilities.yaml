apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  template:
    spec:
      initContainers:
        - name: threadvitals
          securityContext:
            # Kubernetes sets no ambient capabilities, so only root keeps the added ones past exec.
            runAsNonRoot: false
            runAsUser: 0
            capabilities:
              add: [SYS_PTRACE, DAC_READ_SEARCH]
