# For a target that runs as another user, has called setuid, or is guarded by Yama. The namespace must allow
# privileged pods: the baseline Pod Security Standard forbids these capabilities.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
patches:
  - path: capabilities.yaml
