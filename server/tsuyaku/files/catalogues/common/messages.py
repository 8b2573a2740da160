"""The messages that a catalogue needs translated, and what must hold of each translation."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from tsuyaku.files.extract import Extract, Segment, splice
from tsuyaku.text.markup.icu import with_plural_forms
from tsuyaku.text.passage import Edit
from tsuyaku.text.plurals import with_count, without_count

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

    def to_segment(self, target_language: str) -> Segment:
        text = self.text
        if self.format == "text":
            text = with_plural_forms(text, target_language)
        if self.count is not None:
            text = with_count(text, self.count)
        # Most line breaks in a message are escapes in the file.
        return Segment(text, self.format, self.line, self.key, spans_lines=False)

    def finish(self, translation: str) -> str:
        if self.count is not None:
            translation = without_count(translation)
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


def extract_rewrites(
    text: str, rewrites: Sequence[Rewrite], target_language: str, edits: Sequence[Edit] = ()
) -> Extract:
    """`edits` are the changes that depend on no translation."""
    messages = [message for rewrite in rewrites for message in rewrite.messages]

    def rebuild(translations: Sequence[str]) -> str:
        finished = map(Message.finish, messages, translations)
        written = [
            (each.start, each.end, each.write(*islice(finished, len(each.messages))))
            for each in rewrites
        ]
        return splice(text, [*edits, *written])

    return Extract([message.to_segment(target_language) for message in messages], rebuild)
