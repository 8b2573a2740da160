"""Says which language each text is in."""

from collections.abc import Coroutine, Iterable
from functools import partial
from typing import Any

from tsuyaku.concurrency.threads import map_in_sections
from tsuyaku.messages import Detection, as_strings
from tsuyaku.pipeline.detection import detect, detection_size
from tsuyaku.pipeline.model_set import ModelSet


def detect_languages(
    models: ModelSet, texts: Iterable[str]
) -> Coroutine[Any, Any, list[Detection]]:
    detect_one = partial(detect, is_served=models.router.base_languages.__contains__)
    return map_in_sections(detect_one, as_strings("texts", texts), detection_size)
