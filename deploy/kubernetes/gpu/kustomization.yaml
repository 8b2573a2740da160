apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [../base]

images:
  - name: tsuyaku
    newTag: cuda

patches:
  - path: deployment.yaml
  - path: scaling.yaml
