"""What HTML reports share: one self-contained page of text, tables and SVG figures."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.rcsetup import cycler

from stream_hawkes.analysis.table import Table

# Told apart with any colour vision. The first is for our forecast, and grey for doing nothing.
BLUE, ORANGE, GREEN, PURPLE, GREY = "#0b66c3", "#d9660a", "#0a8f6a", "#a85aa0", "#7a828c"
INK = "#1c2430"

_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
# Matplotlib's own font lacks Chinese, Japanese and Korean.
_CJK_FONTS = {"Noto Sans CJK JP", "Noto Sans CJK SC", "PingFang SC", "WenQuanYi Zen Hei"}
_STYLE: Any = {
    "axes.edgecolor": "#b9c0c9",
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.labelcolor": "#4a5462",
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, PURPLE, GREY]),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.hspace": 0.07,
    "figure.constrained_layout.wspace": 0.05,
    "font.family": ["sans-serif", *sorted(_CJK_FONTS.intersection(get_font_names()))],
    "font.size": 9.5,
    "grid.color": "#e9ecf0",
    "legend.frameon": False,
    "lines.linewidth": 1.7,
    "svg.fonttype": "none",  # the browser draws the text, so any script shows
    "svg.hashsalt": "stream-hawkes",
    "text.color": INK,
    "text.parse_math": False,  # ids are users' text
    "xtick.color": "#4a5462",
    "ytick.color": "#4a5462",
}


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    tables: Sequence[Table] = ()
    figures: Sequence[Figure] = ()


@contextmanager
def styled() -> Iterator[None]:
    """Build figures inside this."""
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def save_figure(figure: Figure, path: str | Path) -> None:
    """Write a figure in the format that the path's ending names."""
    with styled():
        figure.savefig(path, dpi=130)


def write_page(path: str | Path, title: str, lead: str, sections: Sequence[Section]) -> None:
    """Every string is escaped, and the page loads nothing."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    page = environment.get_template("report.html")
    html = page.render(title=title, lead=lead, sections=sections, svg=_svg)
    Path(path).write_text(html, "utf-8")


def _svg(figure: Figure) -> str:
    svg = io.StringIO()
    with styled():
        figure.savefig(svg, format="svg", metadata=_NO_METADATA)
    return svg.getvalue()[svg.getvalue().index("<svg") :]
