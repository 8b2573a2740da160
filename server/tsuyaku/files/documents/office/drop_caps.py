"""Word stores a drop cap as a paragraph of its own, before the paragraph that it begins."""

from typing import NamedTuple

from tsuyaku.files.documents.archives import Element
from tsuyaku.files.documents.office.runs import qualified


class DropCap(NamedTuple):
    letter: Element
    paragraph: Element

    def restore(self) -> None:
        """Takes the paragraph's first letter, whichever it is by now."""
        if (first := self.paragraph.find(".//{*}t")) is not None and first.text:
            self.letter.text, first.text = first.text[0], first.text[1:]


def join_drop_caps(root: Element) -> list[DropCap]:
    """Moves each one's letter into its word, so that the word can be translated."""
    drop_caps = []
    for frame in root.iterfind(".//{*}p/{*}pPr/{*}framePr"):
        holder = next(frame.iterancestors("{*}p"))
        letter, paragraph = holder.find(".//{*}t"), next(holder.itersiblings("{*}p"), None)
        if frame.get(qualified("dropCap", frame), "none") == "none" or paragraph is None:
            continue
        first = paragraph.find(".//{*}t")
        if letter is not None and first is not None and len(letter.text or "") == 1:
            letter.text, first.text = "", letter.text + (first.text or "")
            drop_caps.append(DropCap(letter, paragraph))
    return drop_caps
