apiVersion: apps/v1
kind: Deployment
metadata:
  name: tsuyaku
spec:
  # A rollout must not wait for a spare GPU.
  strategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
  template:
    spec:
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
      containers:
        - name: tsuyaku
          resources:
            requests: { memory: 4Gi }
            limits: { memory: 8Gi, nvidia.com/gpu: 1 }
