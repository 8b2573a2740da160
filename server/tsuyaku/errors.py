"""What can be wrong with a request or a machine. The service maps each class to a status."""

from tsuyaku_export.errors import ModelError, TsuyakuError

__all__ = [
    "DeviceError",
    "EngineError",
    "InvalidRequestError",
    "ModelError",
    "NotFoundError",
    "TsuyakuError",
]


class InvalidRequestError(TsuyakuError, ValueError):
    """An option is out of range, or the input is malformed or past a limit.

    The message puts what is known of the place before the `reason`: "en.po, line 12, title: ...".
    """

    text_index: int | None = None  # which of the request's texts is the cause, if one is
    columns: tuple[str, ...] = ()  # those that a table has, if none of them was named
    is_among_texts = False  # whether there are several, so that the message gives its number

    def __init__(
        self, reason: str, line: int | None = None, key: str | None = None, file: object = None
    ) -> None:
        super().__init__(reason)
        self.reason, self.line, self.key = reason, line, key
        self.file = None if file is None else str(file)

    def __str__(self) -> str:
        text = f"text {self.text_index + 1}" if self.text_index is not None else None
        place = ", ".join(filter(None, [self.file, describe_place(self.line, self.key)]))
        return ": ".join(filter(None, [text if self.is_among_texts else None, place, self.reason]))

    def in_text(self, index: int, texts: int) -> "InvalidRequestError":
        """The same error, caused by that one of so many texts."""
        error = InvalidRequestError(self.reason, self.line, self.key)
        error.text_index, error.is_among_texts = index, texts > 1
        return error


class NotFoundError(TsuyakuError, LookupError):
    """No model has the name or the language pair that was asked for."""


class DeviceError(TsuyakuError):
    """The device or precision that was asked for cannot be used."""


class EngineError(TsuyakuError):
    """The engine failed while it ran this request, or was closed first."""


def describe_place(line: int | None, key: str | None) -> str:
    """Such as "line 12, title". It is empty if neither is known."""
    return ", ".join(part for part in (line and f"line {line}", key) if part)
