# One agent for each node. The namespace must allow privileged pods: the baseline Pod Security Standard
# forbids hostPID, hostPath and these capabilities.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - daemonset.yaml
images:
  # Build deploy/Dockerfile, push it, and name it here with newName.
  - name: threadvitals
    newTag: 0.3.0
