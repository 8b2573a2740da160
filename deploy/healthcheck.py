"""The image's health check: exits with 0 if the server in this container is serving."""

import os
import sys

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

address = f"localhost:{os.environ['TSUYAKU_HEALTH_PORT']}"
with grpc.insecure_channel(address, [("grpc.enable_http_proxy", False)]) as channel:
    try:
        status = HealthStub(channel).Check(HealthCheckRequest(), timeout=3).status
    except grpc.RpcError as error:
        sys.exit(f"{address}: {error.code().name}")
sys.exit(0 if status == HealthCheckResponse.SERVING else f"{address}: NOT_SERVING")
