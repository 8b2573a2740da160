# CPU use says little about a GPU's load, so this follows the queue. It needs an adapter, such as
# prometheus-adapter, that publishes the server's metric to the custom metrics API.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: tsuyaku
spec:
  maxReplicas: 4
  metrics:
    - type: Pods
      pods:
        metric: { name: tsuyaku_waiting_sentences }
        target: { type: AverageValue, averageValue: "256" }
