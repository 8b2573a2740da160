apiVersion: apps/v1
kind: Deployment
metadata:
  name: tsuyaku
spec:
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      # Otherwise the Service "tsuyaku" would set TSUYAKU_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 75 # the sleep before stopping, the drain, and some to spare
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532 # so that the server may write to its volume
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: tsuyaku
      containers:
        - name: tsuyaku
          image: tsuyaku
          envFrom:
            - configMapRef:
                name: tsuyaku
            - secretRef: # for TSUYAKU_API_KEY
                name: tsuyaku
                optional: true
          ports:
            - { name: grpc, containerPort: 50051 }
            - { name: health, containerPort: 50052 }
            - { name: http, containerPort: 8080 }
            - { name: metrics, containerPort: 9464 }
          # The kubelet's probes cannot speak TLS, so they use the health port.
          startupProbe:
            grpc: { port: 50052 }
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            grpc: { port: 50052 }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            grpc: { port: 50052, service: liveness }
            timeoutSeconds: 5
          lifecycle:
            preStop: # lets the Services drop this pod before it stops listening
              sleep: { seconds: 5 }
          resources:
            requests: { cpu: "2", memory: 1Gi }
            limits: { cpu: "2", memory: 3Gi } # the engine's threads follow the CPU limit
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: cache, mountPath: /cache }
            - { name: tmp, mountPath: /tmp }
      volumes:
        # The models. A claim that many pods may mount, in its place, saves each its downloads.
        - name: cache
          ephemeral:
            volumeClaimTemplate:
              spec:
                accessModes: [ReadWriteOnce]
                resources:
                  requests: { storage: 20Gi }
        - { name: tmp, emptyDir: {} }
