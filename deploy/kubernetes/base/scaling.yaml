apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: tsuyaku
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: tsuyaku }
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 75 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tsuyaku
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: tsuyaku
