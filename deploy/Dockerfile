# docker build -f deploy/Dockerfile --target cpu -t tsuyaku:cpu .
# docker build -f deploy/Dockerfile --target cuda -t tsuyaku:cuda .

# Any glibc image with Python 3.11 or later.
ARG BASE=docker.io/library/python:3.11-slim-bookworm


FROM ${BASE} AS builder
RUN python3 -m venv /opt/uv && /opt/uv/bin/pip install --no-cache-dir uv \
    && python3 -m venv --without-pip /opt/tsuyaku
# Bytecode is compiled now, since a read-only root cannot keep it later.
ENV PATH=/opt/tsuyaku/bin:/opt/uv/bin:$PATH VIRTUAL_ENV=/opt/tsuyaku UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1
WORKDIR /source
COPY pyproject.toml README.md ./


FROM builder AS cpu-packages
# The plain wheel has the same module as onnxruntime-gpu, without the CUDA provider's bulk.
RUN uv pip compile --quiet --extra tracing pyproject.toml -o requirements.txt \
    && sed -i 's/^onnxruntime-gpu==/onnxruntime==/' requirements.txt \
    && uv pip install --no-deps -r requirements.txt
COPY . .
# The wheels' own test suites and model tools take space, and the server never imports them.
RUN uv pip install --no-deps . && cd /opt/tsuyaku/lib/python*/site-packages \
    && rm -rf numpy/tests numpy/*/tests onnx/backend/test onnxruntime/transformers


FROM builder AS cuda-packages
# NVIDIA's libraries come as wheels, and the driver from the host.
RUN uv pip install --extra cuda --extra tracing -r pyproject.toml
COPY . .
RUN uv pip install --no-deps .


FROM cpu-packages AS model
# A hub name to bake in, such as google-t5/t5-small.
ARG MODEL=
RUN mkdir /models && if [ -n "$MODEL" ]; then tsuyaku export "$MODEL" --output "/models/$MODEL"; fi


FROM ${BASE} AS runtime
ARG MODEL=
COPY --from=model /models /models
COPY deploy/healthcheck.py /opt/healthcheck.py
RUN install -d -o 65532 -g 65532 /cache
ENV PATH=/opt/tsuyaku/bin:$PATH \
    XDG_CACHE_HOME=/cache \
    TSUYAKU_MODEL=${MODEL:+/models/$MODEL} \
    TSUYAKU_HOST=0.0.0.0 \
    TSUYAKU_HTTP_PORT=8080 \
    TSUYAKU_HEALTH_PORT=50052 \
    TSUYAKU_METRICS_PORT=9464
USER 65532:65532
EXPOSE 50051 8080
HEALTHCHECK --interval=15s --timeout=5s --start-period=5m CMD ["python", "/opt/healthcheck.py"]
ENTRYPOINT ["tsuyaku"]
CMD ["serve"]


FROM runtime AS cuda
COPY --from=cuda-packages /opt/tsuyaku /opt/tsuyaku
# Not "auto": without a GPU this image must fail, instead of running on the CPU.
ENV TSUYAKU_DEVICE=cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility


# Last, so that it is the default.
FROM runtime AS cpu
COPY --from=cpu-packages /opt/tsuyaku /opt/tsuyaku
