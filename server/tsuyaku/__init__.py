"""Machine translation that you host yourself."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tsuyaku.client import AsyncClient, Client
    from tsuyaku.errors import TsuyakuError
    from tsuyaku.translator import Translator

__all__ = ["AsyncClient", "Client", "Translator", "TsuyakuError"]

# Imported on first use: a client need not load ONNX Runtime, nor a translator gRPC.
_MODULES = {
    "AsyncClient": "client",
    "Client": "client",
    "Translator": "translator",
    "TsuyakuError": "errors",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
