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
          # Undoes whatever the base calls its CPU image, so that this overlay's own name applies.
          image: tsuyaku
          env:
            - { name: TSUYAKU_DEVICE, value: cuda } # an image without CUDA then fails to start
          resources:
            requests: { memory: 4Gi }
            limits: { memory: 8Gi, nvidia.com/gpu: 1 }
