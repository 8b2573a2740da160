"""Divides texts into runs of one language each, as a reply above a quoted mail needs.

Each paragraph or line is evidence for some languages, and each change of language has a cost. The
best sequence is found by the Viterbi algorithm, so a short paragraph leans on its neighbours.
"""

import re
from collections.abc import Callable, Sequence
from heapq import nlargest
from math import log
from typing import NamedTuple

from tsuyaku.concurrency.threads import raise_if_cancelled
from tsuyaku.messages import Detection
from tsuyaku.pipeline.detection import UNDETERMINED, likelihoods_of
from tsuyaku.text.languages import UNSPACED_LETTER
from tsuyaku.text.markup.passages import read_passages
from tsuyaku.text.passage import Passage

# In nats: the cost of a change of language in front of a line.
AT_PARAGRAPH, AT_SENTENCE, INSIDE_SENTENCE = 1.5, 3.0, 12.0
# A line's evidence is bounded by its length. In Latin letters it may be a name, in any language.
EVIDENCE_PER_WORD, MAX_EVIDENCE = 1.5, 30.0
CANDIDATES = 4  # languages that each paragraph puts forward

_LINE = re.compile(r"(?P<quote>[> \t]*+)(?P<words>[^\r\n]*+)(?:\r\n?|\n)?")
_SENTENCE_END = re.compile(r"""[.!?:。！？؟।]["”»)\s]*$""")
_ATTRIBUTE_START = re.compile(r"""(?:=\s?|[=\s]["'])\Z""")
_LATIN_LETTER = re.compile("[A-Za-z]")
# What is translated inside an element that is not cannot be read apart from it.
_TRANSLATE_YES = re.compile(r"""translate\s*=\s*["']?yes""", re.IGNORECASE)


class Paragraph(NamedTuple):
    start: int  # where its text can be cut
    prose: str
    change_cost: float


class Run(NamedTuple):
    start: int
    detection: Detection


def find_paragraphs(source: str, format: str, max_depth: int) -> list[Paragraph]:
    """At least one. XML stays whole, since a part of it would not be well formed."""
    passages = [each for each in read_passages(source, format, max_depth) if each.text.strip()]
    # An attribute goes with the text around it, since a cut there would lie inside a tag.
    outer = [
        each
        for each in passages
        if not _ATTRIBUTE_START.search(source, max(each.starts[0] - 2, 0), each.starts[0])
    ]
    if outer and format == "text":
        found = [line for each in outer for line in _lines(each)]
    elif outer and format == "html" and not _TRANSLATE_YES.search(source):
        found = [_block(each) for each in outer]
    else:
        found = [Paragraph(0, " ".join(each.text.strip() for each in passages), AT_PARAGRAPH)]
    found.sort()
    return [Paragraph(0, found[0].prose if found else "", AT_PARAGRAPH), *found[1:]]


def _lines(passage: Passage) -> list[Paragraph]:
    lines, cost, depth = [], AT_PARAGRAPH, 0
    for match in _LINE.finditer(passage.text):
        if not match["words"].strip():
            cost = AT_PARAGRAPH
            continue
        if depth != (depth := match["quote"].count(">")):
            cost = AT_PARAGRAPH
        start = passage.starts[match.start()]
        previous_end = passage.ends[match.start() - 1] if match.start() else 0
        tags = passage.tags_between(previous_end, start)  # those that open the line
        lines.append(Paragraph(tags[0].start if tags else start, match["words"], cost))
        cost = AT_SENTENCE if _SENTENCE_END.search(match["words"][-10:]) else INSIDE_SENTENCE
    return lines


def _block(passage: Passage) -> Paragraph:
    start = min([passage.starts[0], *(tag.start for tag in passage.tags[:1])])
    return Paragraph(start, passage.text, AT_PARAGRAPH)


def detect_runs(
    texts: Sequence[Sequence[Paragraph]], prior: Callable[[str], float]
) -> list[list[Run]]:
    """The runs of each of these consecutive texts."""
    paragraphs = [each for text in texts for each in text]
    evidence = [_evidence(each.prose, prior) for each in paragraphs]
    chosen = iter(zip(_best_languages(paragraphs, evidence, prior), evidence, strict=True))
    found = []
    for text in texts:
        runs: list[Run] = []
        for paragraph, (language, seen) in zip(text, chosen, strict=False):
            if not seen.likelihoods:
                continue
            if not runs or runs[-1].detection.language != language:
                runs.append(Run(paragraph.start if runs else 0, Detection(language, 0.0)))
            confidence = prior(language) * seen.likelihoods.get(language, 0.0) / seen.total_weight
            if confidence > runs[-1].detection.confidence:
                runs[-1] = Run(runs[-1].start, Detection(language, confidence))
        found.append(runs or [Run(0, Detection(UNDETERMINED, 0.0))])
    return found


class _Evidence(NamedTuple):
    likelihoods: dict[str, float]  # of the candidates; empty if it has no letters
    total_weight: float  # of all languages, with their priors
    by_length: float  # the most that it may count against a candidate
    is_latin: bool

    def against(self, language: str) -> float:
        if language not in self.likelihoods:
            return self.by_length if self.is_latin or not self.likelihoods else MAX_EVIDENCE
        return min(log(max(self.likelihoods.values()) / self.likelihoods[language]), self.by_length)


def _evidence(prose: str, prior: Callable[[str], float]) -> _Evidence:
    raise_if_cancelled()
    likelihoods = {each: share for each, share in likelihoods_of(prose).items() if share}
    weights = {each: prior(each) * share for each, share in likelihoods.items()}
    candidates = nlargest(CANDIDATES, weights, key=weights.__getitem__)
    words = len(prose[:200].split()) + len(UNSPACED_LETTER.findall(prose, 0, 40)) // 2
    return _Evidence(
        {each: likelihoods[each] for each in candidates},
        sum(weights.values()),
        min(EVIDENCE_PER_WORD * words, MAX_EVIDENCE),
        _LATIN_LETTER.match(prose.lstrip()) is not None,
    )


def _best_languages(
    paragraphs: Sequence[Paragraph], evidence: Sequence[_Evidence], prior: Callable[[str], float]
) -> list[str]:
    languages = list(dict.fromkeys(each for seen in evidence for each in seen.likelihoods))
    if len(paragraphs) == 1 or not languages:
        [*best] = evidence[0].likelihoods or [UNDETERMINED]
        return best[:1] * len(paragraphs)
    highest = max(map(prior, languages))
    rarity = {each: log(highest / prior(each)) for each in languages}  # paid once for each run
    costs, steps = dict(rarity), []
    for paragraph, seen in zip(paragraphs, evidence, strict=True):
        raise_if_cancelled()
        cheapest = min(costs, key=costs.__getitem__)
        change = costs[cheapest] + paragraph.change_cost
        changed = {each for each in seen.likelihoods if change + rarity[each] < costs[each]}
        costs |= {each: change + rarity[each] for each in changed}
        costs = {each: cost + seen.against(each) for each, cost in costs.items()}
        steps.append((cheapest, changed))
    language, path = min(costs, key=costs.__getitem__), []
    for cheapest, changed in reversed(steps):
        path.append(language)
        language = cheapest if language in changed else language
    return path[::-1]
