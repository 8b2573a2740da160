apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [../base]

# Point this at your registry: kustomize edit set image tsuyaku=REGISTRY/tsuyaku:cuda
images:
  - name: tsuyaku
    newTag: cuda

patches:
  - path: deployment.yaml
  - path: scaling.yaml
