"""One self-contained HTML page of sections with text, figures and tables."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from mml_core.files import write_atomically

# Names come from users, and a dollar sign in one is no formula.
matplotlib.rcParams.update(
    {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
)

COLOUR_WORDS = {
    "red": "#d62728",
    "green": "#2ca02c",
    "blue": "#1f77b4",
    "orange": "#f28500",
    "yellow": "#c9b200",
    "lime": "#7cc200",
    "mint": "#12c47f",
    "cyan": "#00b8c4",
    "azure": "#2b95f0",
    "violet": "#7a1fd6",
    "magenta": "#d416c8",
    "rose": "#e0207c",
}
PRIMARIES = [COLOUR_WORDS[word] for word in ("red", "green", "blue")]
PALETTE = (
    "#ff7f0e",
    "#9467bd",
    "#17becf",
    "#8c564b",
    "#e377c2",
    "#bcbd22",
    "#393b79",
    "#7f7f7f",
    "#000000",
)


@dataclass
class Section:
    title: str
    text: str = ""
    figures: Sequence[Figure] = ()
    table: Sequence[Sequence[object]] = ()  # the header first
    film: dict[str, Any] | None = None


def new_figure(width: float = 9.0, height: float = 3.2) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def legend_beside(figure: Figure, **options: Any) -> None:
    """As `loc="outside right upper"`, which Jazzy's Matplotlib 3.6 does not know."""
    legend = figure.legend(loc="upper right", frameon=False, **options)
    share = legend.get_window_extent().width / figure.bbox.width
    figure.set_layout_engine("constrained", rect=(0, 0, max(0.3, 0.99 - share), 1))


def colours_of(names: Sequence[str]) -> dict[str, str]:
    """A colour for each name; a module called "red" is drawn red."""
    others = [name for name in names if name not in COLOUR_WORDS]
    palette = PALETTE if len(others) < len(names) else (*PRIMARIES, *PALETTE)
    drawn = {name: palette[place % len(palette)] for place, name in enumerate(others)}
    return {name: COLOUR_WORDS.get(name) or drawn[name] for name in names}


def _as_png(figure: Figure) -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=110)
    return base64.b64encode(png.getvalue()).decode()


def write_page(path: Path, title: str, summary: str, sections: Sequence[Section]) -> Path:
    templates = Environment(loader=PackageLoader("mml_analysis", "."), autoescape=True)
    templates.filters["as_png"] = _as_png
    page = templates.get_template("page.html")
    write_atomically(path, page.render(title=title, summary=summary, sections=sections))
    return path
