# docker compose -f deploy/compose.yaml up
name: tsuyaku

services:
  tsuyaku:
    image: tsuyaku:cpu
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      target: cpu
    environment:
      - TSUYAKU_MODEL # from the shell; the built-in model if it is not set
    ports:
      - 127.0.0.1:50051:50051
      - 127.0.0.1:8080:8080
    volumes:
      - cache:/cache
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 70s # longer than the server's drain
    restart: unless-stopped

  prometheus:
    image: docker.io/prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - prometheus:/prometheus
    restart: unless-stopped

volumes:
  cache:
  prometheus:
