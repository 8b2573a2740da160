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
    """An option is out of range, or the input is malformed or past a limit."""

    text_index: int | None = None  # which of the request's texts, if one is the cause

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason  # the message, without the text's number

    def in_text(self, index: int, texts: int) -> "InvalidRequestError":
        """The same error, naming the text that caused it if there are several."""
        error = InvalidRequestError(f"text {index + 1}: {self.reason}" if texts > 1 else str(self))
        error.text_index, error.reason = index, self.reason
        return error


class NotFoundError(TsuyakuError, LookupError):
    """No model has the name or the language pair that was asked for."""


class DeviceError(TsuyakuError):
    """The device or precision that was asked for cannot be used."""


class EngineError(TsuyakuError):
    """The engine failed while it ran this request, or was closed first."""
