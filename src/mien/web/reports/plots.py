"""Matplotlib figures in one style, without its global state."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

_STYLE: Any = {
    "axes.grid": True,
    "grid.alpha": 0.25,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.hashsalt": "mien",
}
_NO_DATE = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def new_figure(width: float, height: float, *, rows: int = 1, columns: int = 1) -> tuple[Figure, list[Axes]]:
    """Return a figure of this size in inches, and its axes."""
    with _styled():
        figure = Figure((width, height), layout="constrained")
        return figure, list(figure.subplots(rows, columns, squeeze=False).ravel())


def encode_figure(figure: Figure, ending: str) -> bytes:
    with _styled():
        for text in figure.findobj(Text):
            text.set_parse_math(False)  # labels come from users, so $ must not start a formula
        figure.savefig(buffer := io.BytesIO(), format=ending[1:], dpi=110, metadata=_NO_DATE.get(ending))
    return buffer.getvalue()
