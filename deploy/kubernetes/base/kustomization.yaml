apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
images:
  # Build deploy/Dockerfile, push it, and name it here with newName.
  - name: threadvitals
    newTag: 0.3.0
