"""What all pictures share: one size and style, and the way from a figure to inline SVG."""

import io
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from itertools import accumulate
from typing import Any, ParamSpec, cast

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Arguments = ParamSpec("Arguments")

# In points. About a phone's width, so that text stays legible there; wider pages take two abreast.
WIDTH = 400
POINTS_PER_INCH = 72

INK, MUTED, RULE = "#1d2433", "#5b6475", "#e3e6ec"
ACCENT, SECOND, PLAIN = "#2757c4", "#c2610c", "#b4bccb"
PALE_ACCENT = "#c3d3f5"

NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "penchant",
    "text.parse_math": False,
    "text.color": INK,
    "font.size": 13.5,
    "axes.edgecolor": PLAIN,
    "axes.labelcolor": MUTED,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": RULE,
    "legend.columnspacing": 1,
    "legend.frameon": False,
    "legend.handlelength": 1,
    "legend.handletextpad": 0.5,
    "lines.linewidth": 2,
    "xtick.color": PLAIN,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.left": False,
}


@contextmanager
def styled() -> Iterator[None]:
    """Whatever the user's matplotlibrc says. The browser has the glyphs that matplotlib lacks."""
    with matplotlib.style.context(STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def canvas(height: float, left: float = 0, bottom: float = 0, top: float = 0) -> Axes:
    """Margins are given in points, because measuring them would draw everything twice."""
    figure = Figure((WIDTH / POINTS_PER_INCH, height / POINTS_PER_INCH))
    right = 16 if left else 0
    size = 1 - (left + right) / WIDTH, 1 - (bottom + top) / height
    return figure.add_axes((left / WIDTH, bottom / height, *size))


def rendered(axes: Axes, **options: Any) -> bytes:
    file = io.BytesIO()
    cast(Figure, axes.figure).savefig(file, **options)
    return file.getvalue()


def as_svg(draw: Callable[Arguments, Axes]) -> Callable[Arguments, Markup]:
    """Make a drawing function return an element for the page. Matplotlib escapes its text."""

    @wraps(draw)
    def element(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Markup:
        with styled():
            axes = draw(*arguments, **keywords)
            document = rendered(axes, format="svg", transparent=True, metadata=NO_METADATA)
        svg = "<svg" + document.decode().partition("<svg")[2]
        # Every figure numbers its groups from one, and the ids of a page must differ.
        return Markup(re.sub(r'<g id="[^"]*"', "<g", svg))

    return element


def columns_of(text: str) -> list[float]:
    """The running width of a text, in Latin lower-case letters."""
    return list(accumulate(map(_width, text), initial=0))


def shortened(text: str, columns: int) -> str:
    """One printable line of about this width at most."""
    line = "".join(each if each.isprintable() else " " for each in text[: 2 * columns])
    fitting = sum(width <= columns for width in columns_of(line)) - 1
    return line if fitting == len(text) else line[: fitting - 1].rstrip() + "…"


def _width(character: str) -> float:
    if unicodedata.east_asian_width(character) in "WF":
        return 2
    return 1.35 if character.isupper() else 1
