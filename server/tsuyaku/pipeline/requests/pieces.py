"""Cuts a long plain text into pieces that translate just as they do within the whole."""

import re
from itertools import pairwise
from typing import NamedTuple

from tsuyaku.concurrency.threads import run_text_work
from tsuyaku.messages import AUTO, TranslationOptions
from tsuyaku.pipeline.model_set import ModelSet
from tsuyaku.pipeline.requests.translation import TranslationRequest
from tsuyaku.text.markup.tags import Kind, read_tokens
from tsuyaku.text.wrapping.line_ends import mark_wraps

MIN_CHARACTERS = 300  # of a piece, whose sentences make one batch

_LINE_START = re.compile(r"\n(?=\S)")


class TextPiece(NamedTuple):
    text: str
    source_language: str | None  # None if no model reads it


async def cut_into_pieces(
    models: ModelSet, text: str, options: TranslationOptions
) -> list[TextPiece]:
    parts = await TranslationRequest(models, [text], options).divide()
    if not any(part.route and part.route.legs for part in parts):
        return [TextPiece(text, options.source_language or AUTO)]
    pieces = []
    for part in parts:
        if not (part.route and part.route.legs):
            pieces.append(TextPiece(part.source, part.route.source if part.route else None))
            continue
        language, depth = part.route.legs[0].source_tag, models.limits.max_markup_depth
        cut = await run_text_work(_cut, part.source, language, depth, size=len(part.source))
        pieces += [TextPiece(each, language) for each in cut]
    return pieces


def _cut(text: str, language: str, max_depth: int) -> list[str]:
    """At line ends that lie in no sentence, code block, pair of tags or pair of braces."""
    marked = mark_wraps(text, language)
    is_enclosed = bytearray(len(text) + 1)
    tokens = read_tokens(marked, "text", max_depth)
    for token in tokens:
        end = tokens[token.partner].end if token.partner and token.kind is Kind.OPEN else token.end
        is_enclosed[token.start + 1 : end] = b"\1" * (end - token.start - 1)
    cuts, open_braces, counted = [0], 0, 0
    for place in (match.end() for match in _LINE_START.finditer(marked)):
        open_braces += text.count("{", counted, place) - text.count("}", counted, place)
        counted = place
        if place - cuts[-1] >= MIN_CHARACTERS and open_braces <= 0 and not is_enclosed[place]:
            cuts.append(place)
    pieces = [text[start:end] for start, end in pairwise([*cuts, len(text)])]
    # Whether lines are wrapped is judged by their neighbours too, which a cut takes away.
    is_same = "".join(mark_wraps(each, language) for each in pieces) == marked
    return pieces if is_same else [text]
