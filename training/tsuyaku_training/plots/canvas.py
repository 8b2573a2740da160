"""The style of all pictures, and writing one to a file. No window or display is needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib_fontja  # noqa: F401  (registers IPAexGothic)
from matplotlib.figure import Figure

from tsuyaku.errors import InvalidRequestError
from tsuyaku_export.atomic import atomic_file

FORMATS = (".png", ".svg", ".pdf")
STYLE: dict[Any, Any] = {
    "font.family": ["DejaVu Sans", "IPAexGothic"],  # the second is for Japanese
    "font.size": 9,
    "text.parse_math": False,  # a user's $ is a dollar sign
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "savefig.dpi": 110,
}


@contextmanager
def figure(output: Path) -> Iterator[Figure]:
    """Yields an empty figure, and writes it if the block succeeds."""
    if output.suffix.lower() not in FORMATS:
        raise InvalidRequestError(f"{output} must end in one of {', '.join(FORMATS)}")
    with matplotlib.rc_context(STYLE):
        drawing = Figure(layout="constrained")
        yield drawing
        output.parent.mkdir(parents=True, exist_ok=True)
        with atomic_file(output) as draft:
            drawing.savefig(draft)
    print(f"Wrote {output}")
