"""OpenTelemetry traces, one span a request. Imported only where a collector is named."""

from collections.abc import Mapping
from typing import Any

from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator


class Tracing:
    def __init__(self, endpoint: str) -> None:
        self._provider = TracerProvider(resource=Resource.create({"service.name": "tsuyaku"}))
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(endpoint)))
        self._tracer = self._provider.get_tracer("tsuyaku")
        self._propagator = TraceContextTextMapPropagator()

    def start(self, method: str, headers: Mapping[str, str]) -> Span:
        """A child of the caller's span, if the headers name one."""
        return self._tracer.start_span(method, self._propagator.extract(headers), SpanKind.SERVER)

    def end(self, span: Span, fields: Mapping[str, Any]) -> str:
        """Records what the log records, and returns the trace's id."""
        span.set_attributes({f"tsuyaku.{name}": value for name, value in fields.items()})
        if fields["status"] != "OK":
            span.set_status(StatusCode.ERROR)
        span.end()
        return f"{span.get_span_context().trace_id:032x}"

    def close(self) -> None:
        self._provider.shutdown()
