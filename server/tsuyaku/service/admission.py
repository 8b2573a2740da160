"""Which requests the server takes: none too large, and no more than it can hold."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from grpc import StatusCode

from tsuyaku.errors import NotFoundError
from tsuyaku.messages import TranslationOptions
from tsuyaku.pipeline.requests.arguments import TEXT_OVERHEAD
from tsuyaku.service.settings import Limits
from tsuyaku.service.statuses import CallError
from tsuyaku.service.uploads import UploadBudget
from tsuyaku.text.glossary import MAX_GROWTH, MAX_TERM_LENGTH

MAX_NAME_CHARACTERS = 1000  # of a language or a model, which the router keeps in its cache
QUEUED_FILES = 16  # of the largest size would fill the queue


class Admission:
    """Counts the work in hand. Only the event loop uses it, so it needs no lock."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.requests = 0
        self.characters = 0
        self.streams = 0
        # Fields, strings and separators that a parser may meet in a request within the limits.
        self.max_values = 4 * (limits.max_texts + limits.max_glossary_terms) + 10_000

        def budget(messages: int) -> UploadBudget:
            return UploadBudget(messages * limits.max_message_bytes, limits.max_transfer_seconds)

        self.uploads = budget(16)
        # Health checks, and HTTP bodies that may hold the key. They cannot crowd out the others.
        self.anonymous_uploads = budget(2)

    def check(self, limit: str, found: int, what: str) -> None:
        allowed = getattr(self._limits, limit)
        if found > allowed:
            message = f"{what}: {found:,}, but this server allows at most {allowed:,} ({limit})"
            raise CallError(StatusCode.INVALID_ARGUMENT, message, (limit, allowed))

    def check_values(self, found: int) -> None:
        """For a parser, before it builds them."""
        if found > self.max_values:
            allowed = self._limits.max_texts
            message = (
                f"the request has too many values: this server allows {allowed:,} texts "
                f"(max_texts) and {self._limits.max_glossary_terms:,} glossary terms"
            )
            raise CallError(StatusCode.INVALID_ARGUMENT, message, ("max_texts", allowed))

    def measure(self, options: TranslationOptions, *lists: Sequence[str]) -> int:
        """The room that a request needs, in characters. Refuses one that is past a limit."""
        self.check("max_texts", max(map(len, lists)), "texts")
        self.check("max_beam_size", options.beam_size or 0, "beam_size")
        self.check("max_alternatives", options.alternatives, "alternatives")
        self.check("max_glossary_terms", len(options.glossary), "glossary terms")
        for name in (options.source_language, options.target_language, options.model):
            if name and len(name) > MAX_NAME_CHARACTERS:
                raise NotFoundError(f"no language or model has a name of {len(name):,} characters")
        texts = sum(map(len, lists))
        characters = translated = sum(sum(map(len, each)) for each in lists)
        if options.glossary:
            terms = [(len(source), len(target)) for source, target in options.glossary.items()]
            # At worst the texts are nothing but the term that grows most, as far as is allowed.
            added = characters * max(target // max(source, 1) for source, target in terms)
            translated += min(added, MAX_GROWTH * characters + 2 * MAX_TERM_LENGTH * texts)
            characters += sum(map(sum, terms))
        self.check("max_characters", characters, "characters")
        response = translated * (1 + options.alternatives)
        self.check("max_response_characters", response, "characters that the response could have")

        request = characters + TEXT_OVERHEAD * (texts + 2 * len(options.glossary))
        # A third at most, or the largest response would need an empty queue and then fill it.
        return max(request, min(response, self._limits.max_queued_characters // 3))

    def measure_file(self, size: int) -> int:
        """The room that a file of so many bytes needs. Most of them may be pictures, not text."""
        limits = self._limits
        return size * limits.max_queued_characters // (QUEUED_FILES * limits.max_message_bytes)

    @property
    def is_idle(self) -> bool:
        return not (self.requests or self.streams or self.uploads.bytes)

    @property
    def is_full(self) -> bool:
        return self.requests >= self._limits.max_queued_requests

    def is_half_empty(self, size: int) -> bool:
        """Whether the queue would stay half empty with one more request of this size."""
        return (
            2 * (self.requests + 1) <= self._limits.max_queued_requests
            and 2 * (self.characters + size) <= self._limits.max_queued_characters
        )

    def admit(self, size: int) -> Callable[[], None]:
        """Takes room in the queue, and returns the function that gives it back."""
        if self.is_full:
            raise self.busy("max_queued_requests")
        # No request takes over half of the room left, so large ones cannot shut small ones out.
        if self.requests and self.characters + 2 * size > self._limits.max_queued_characters:
            raise self.busy("max_queued_characters")
        self.requests += 1
        self.characters += size
        return partial(self._release, size)

    def _release(self, size: int) -> None:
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
