apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [deployment.yaml, services.yaml, scaling.yaml]

labels:
  - pairs:
      app.kubernetes.io/name: tsuyaku
    includeSelectors: true

# Point this at your registry: kustomize edit set image tsuyaku=REGISTRY/tsuyaku:cpu
images:
  - name: tsuyaku
    newTag: cpu

# Any TSUYAKU_* variables. A change here rolls the pods.
configMapGenerator:
  - name: tsuyaku
    literals:
      - TSUYAKU_DRAIN_SECONDS=60
