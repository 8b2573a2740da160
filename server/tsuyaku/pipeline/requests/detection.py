"""Says which language each text is in."""

from collections.abc import Iterable

from tsuyaku.messages import (
    Detection,
)
from tsuyaku.pipeline.detection import detect
from tsuyaku.pipeline.futures import RequestFuture
from tsuyaku.pipeline.requests.arguments import as_strings
from tsuyaku.pipeline.routing import Router


def start_detection(router: Router, texts: Iterable[str]) -> RequestFuture[list[Detection]]:
    strings = as_strings("texts", texts)
    future: RequestFuture[list[Detection]] = RequestFuture()

    async def detect_each() -> list[Detection]:
        await future.leave_worker()
        detections = []
        for text in strings:
            future.check_cancelled()
            detections.append(detect(text, router.base_languages.__contains__))
        return detections

    return future.start(detect_each())
