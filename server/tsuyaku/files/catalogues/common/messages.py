"""The messages that a catalogue needs translated, and what must hold of each translation."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

from tsuyaku.files.catalogues.common.choices import Choices, Wording, find_choices
from tsuyaku.files.catalogues.common.plurals import everyday_categories
from tsuyaku.files.extract import Extract, Segment, splice
from tsuyaku.text.markup.icu import with_plural_forms
from tsuyaku.text.passage import Edit

# A directive of printf, as C, Python, Java and Apple write them, or else a lone percent sign.
_PERCENT = re.compile(
    r"%(?:%|(?:\d+\$)?#@\w+@|arg|<\w+>"
    r"|(?:\d+\$|\([\w.]+\))?[-+#0',]*+[\d*]*+(?:\.[\d*]++)?(?:hh|ll|[hlLqzjt])?[A-Za-z@])?"
)


@dataclass(frozen=True, slots=True)
class Message:
    text: str
    key: str
    line: int | None = None
    format: str = "text"
    count: int | None = None  # for a plural form, a number that selects it in the target language
    is_printf: bool = False
    may_repeat_elements: bool = True  # False where each inline element's id must be unique

    def split(self, language: str) -> Choices:
        choices = find_choices(self.text, language) if self.format == "text" else None
        return choices or Choices([Wording(self.text, self.count)], itemgetter(0))

    def to_segment(self, wording: Wording, language: str) -> Segment:
        text = wording.text
        # ICU falls back on `other`, so inline elements are copied only where that would be wrong.
        if self.format == "text" or (
            self.may_repeat_elements and everyday_categories(language) > {"one", "other"}
        ):
            text = with_plural_forms(text, language)
        # Most line breaks in a message are escapes in the file.
        return Segment(
            text, self.format, self.line, self.key, spans_lines=False, plural_count=wording.count
        )

    def finish(self, translations: Iterator[str], language: str) -> str:
        """Takes one translation for each of the message's wordings, and joins them."""
        choices = self.split(language)
        translation = choices.join(list(islice(translations, len(choices.wordings))))
        return self._escape_percent_signs(translation) if self.is_printf else translation

    def _escape_percent_signs(self, translation: str) -> str:
        """In a format string, a model's "%" for "percent" would be read as one more directive."""
        directives = set(_PERCENT.findall(self.text))
        if "%" not in directives and (directives or self.count is not None):
            directives.add("%%")
            return _PERCENT.sub(
                lambda match: match[0] if match[0] in directives else "%" + match[0], translation
            )
        # This is no format string, but aapt2 takes any with two percent signs for a faulty one.
        allowed = max(self.text.count("%"), 1)
        return translation.replace("%", "％") if translation.count("%") > allowed else translation


class Rewrite(NamedTuple):
    """A range of the file, and its new text once the messages are translated."""

    start: int
    end: int
    messages: Sequence[Message]
    write: Callable[..., str]  # takes one argument for each message


def extract_messages(
    messages: Sequence[Message], language: str, write: Callable[[Iterator[str]], str]
) -> Extract:
    """`write` takes the translation of each message, and returns the file."""
    segments = [
        message.to_segment(wording, language)
        for message in messages
        for wording in message.split(language).wordings
    ]

    def rebuild(translations: Sequence[str]) -> str:
        remaining = iter(translations)
        return write(message.finish(remaining, language) for message in messages)

    return Extract(segments, rebuild)


def extract_rewrites(
    text: str, rewrites: Sequence[Rewrite], language: str, edits: Sequence[Edit] = ()
) -> Extract:
    """`edits` are the changes that depend on no translation."""

    def write(translations: Iterator[str]) -> str:
        written = [
            (each.start, each.end, each.write(*islice(translations, len(each.messages))))
            for each in rewrites
        ]
        return splice(text, [*edits, *written])

    messages = [message for rewrite in rewrites for message in rewrite.messages]
    return extract_messages(messages, language, write)
