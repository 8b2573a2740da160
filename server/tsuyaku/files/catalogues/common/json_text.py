"""JSON as people write it, with comments and trailing commas, for Python's parser."""

import json
import re
from typing import Any

from tsuyaku.errors import InvalidRequestError

STRING = r'"(?:[^"\\]|\\.)*+"'

_COMMENT = re.compile(rf'({STRING}|".*+)|//[^\r\n]*+|/\*.*?\*/|(/\*.*+)', re.DOTALL)
_TRAILING_COMMA = re.compile(rf'({STRING}|".*+)|,(?=\s*+[\]}}])', re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")


def strict_json(text: str) -> str:
    """The text with spaces for its comments and trailing commas, so that every offset stays."""

    def blank(match: re.Match[str]) -> str:
        return match[0] if match.lastindex else re.sub(r"[^\n]", " ", match[0])

    return _TRAILING_COMMA.sub(blank, _COMMENT.sub(blank, text))


def load_json(text: str, **options: Any) -> Any:
    try:
        return json.loads(text, **options)
    except json.JSONDecodeError as error:
        raise InvalidRequestError(f"this is not JSON: {error.msg}", line=error.lineno) from error
    except (RecursionError, ValueError) as error:
        raise InvalidRequestError("the JSON is nested too deeply, or has a huge number") from error


def dump_json(value: Any, **options: Any) -> str:
    """Half a surrogate pair, which an escape can hold and UTF-8 cannot, stays an escape."""
    text = json.dumps(value, **{"ensure_ascii": False, **options})
    return _SURROGATE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
