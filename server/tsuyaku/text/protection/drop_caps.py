"""A pair of tags around a sentence's first letter alone. It stays on the first letter."""

from dataclasses import replace

from tsuyaku.text.passage import Passage, Role


def with_drop_cap(sentence: Passage) -> Passage:
    # In a script without capitals, one letter can be a whole word: <b>犬</b>が好きです。
    text = sentence.text
    if len(sentence.tags) < 2 or not (text[:1].isupper() and text[1:2].isalpha()):
        return sentence
    opening, closing, *others = sentence.tags
    places = sentence.position(opening.start), sentence.position(closing.start)
    if opening.role is not Role.OPEN or opening.partner != closing.start or places != (0, 1):
        return sentence
    pair = (tag._replace(role=Role.DROP_CAP, partner=-1) for tag in (opening, closing))
    return replace(sentence, tags=[*pair, *others])
