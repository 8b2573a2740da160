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


class NotFoundError(TsuyakuError, LookupError):
    """No model has the name or the language pair that was asked for."""


class DeviceError(TsuyakuError):
    """The device or precision that was asked for cannot be used."""


class EngineError(TsuyakuError):
    """The engine failed while it ran this request, or was closed first."""
