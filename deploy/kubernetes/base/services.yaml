# One address, balanced by connection: for HTTP, and for gRPC behind a proxy or a mesh.
apiVersion: v1
kind: Service
metadata:
  name: tsuyaku
spec:
  ports:
    - { name: grpc, port: 50051, targetPort: grpc, appProtocol: kubernetes.io/h2c }
    - { name: http, port: 8080, targetPort: http }
---
# Every ready pod's address, for gRPC clients that balance each call themselves.
apiVersion: v1
kind: Service
metadata:
  name: tsuyaku-headless
spec:
  clusterIP: None
  ports:
    - { name: grpc, port: 50051, targetPort: grpc }
