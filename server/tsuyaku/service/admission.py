"""Which requests the server takes: none too large, and no more than it can hold."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from grpc import StatusCode

from tsuyaku.messages import TranslationOptions
from tsuyaku.service.settings import Limits
from tsuyaku.service.statuses import CallError

TEXT_OVERHEAD = 32  # what a text costs to queue besides its own characters, in characters


class Admission:
    """Counts the work in hand. Only the event loop uses it, so it needs no lock."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.requests = 0
        self.characters = 0
        self.streams = 0

    def check(self, limit: str, found: int, what: str) -> None:
        allowed = getattr(self._limits, limit)
        if found > allowed:
            message = f"{what}: {found:,}, but this server allows at most {allowed:,} ({limit})"
            raise CallError(StatusCode.INVALID_ARGUMENT, message, (limit, allowed))

    def measure(self, options: TranslationOptions, *lists: Sequence[str]) -> int:
        """The room that a request needs, in characters. Refuses one that is past a limit."""
        self.check("max_texts", max(map(len, lists)), "texts")
        self.check("max_beam_size", options.beam_size or 0, "beam_size")
        self.check("max_alternatives", options.alternatives, "alternatives")
        self.check("max_glossary_terms", len(options.glossary), "glossary terms")
        texts = [*options.glossary, *options.glossary.values()]
        for each in lists:
            texts += each
        characters = sum(map(len, texts))
        self.check("max_characters", characters, "characters")
        return characters + TEXT_OVERHEAD * len(texts)

    @property
    def is_full(self) -> bool:
        return self.requests >= self._limits.max_queued_requests

    def is_half_empty(self, size: int) -> bool:
        """Whether the queue would stay half empty with one more request of this size."""
        return (
            2 * (self.requests + 1) <= self._limits.max_queued_requests
            and 2 * (self.characters + size) <= self._limits.max_queued_characters
        )

    @contextmanager
    def request(self, size: int) -> Iterator[None]:
        if self.is_full:
            raise self.busy("max_queued_requests")
        # No request takes over half of the room left, so large ones cannot shut small ones out.
        if self.requests and self.characters + 2 * size > self._limits.max_queued_characters:
            raise self.busy("max_queued_characters")
        self.requests += 1
        self.characters += size
        try:
            yield
        finally:
            self.requests -= 1
            self.characters -= size

    @contextmanager
    def stream(self) -> Iterator[None]:
        if self.streams >= self._limits.max_streams:
            raise self.busy("max_streams")
        self.streams += 1
        try:
            yield
        finally:
            self.streams -= 1

    def busy(self, limit: str) -> CallError:
        allowed = getattr(self._limits, limit)
        message = f"the server is full ({limit} is {allowed:,}): try again shortly"
        return CallError(StatusCode.RESOURCE_EXHAUSTED, message, (limit, allowed))
