"""Text to token ids and back."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from sentencepiece import SentencePieceProcessor

WORD_START = "▁"


class Vocabulary:
    """A SentencePiece model, and the ids that a translation model gives to its pieces.

    `pieces` lists the pieces by id where the model numbers them in its own way, as Marian does.
    """

    def __init__(self, sentencepiece_model: bytes, pieces: Sequence[str] | None = None) -> None:
        self.sentencepiece_model = sentencepiece_model
        self.renumbered_pieces = pieces
        self.processor = SentencePieceProcessor()
        self.processor.load_from_serialized_proto(sentencepiece_model)

    def __len__(self) -> int:
        return len(self.renumbered_pieces or self.processor)

    @cached_property
    def pieces(self) -> Sequence[str]:
        return self.renumbered_pieces or self.processor.id_to_piece(list(range(len(self))))

    @cached_property
    def ids(self) -> dict[str, int]:
        return {piece: index for index, piece in enumerate(self.pieces)}

    @cached_property
    def unknown_id(self) -> int:
        own_id = self.processor.unk_id()
        return self.ids[self.processor.id_to_piece(own_id)] if self.renumbered_pieces else own_id

    def encode(self, text: str) -> list[int]:
        """The ids of the text alone: no prefix and no end token."""
        if not self.renumbered_pieces:
            return self.processor.encode(text)
        pieces = self.processor.encode(text, out_type=str)
        return [self.ids.get(piece, self.unknown_id) for piece in pieces]

    def decode(self, ids: Iterable[int]) -> str:
        if not self.renumbered_pieces:
            return self.processor.decode(list(ids))
        # A piece of the other language is unknown to this processor, which leaves its mark in.
        text = self.processor.decode_pieces([self.pieces[index] for index in ids])
        return text.replace(WORD_START, " ").strip()
