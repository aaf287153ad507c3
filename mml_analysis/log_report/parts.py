"""What the page is made of, and how it words numbers.

Its charts are HTML and SVG, so that they stay legible on a phone and names stay text in any script.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mml_core.errors import printable

MOST_NAMES_LISTED = 4
NBSP = "\N{NO-BREAK SPACE}"


class Bar(NamedTuple):
    """A cell that shows a share, from 0 to 1."""

    share: float


class Course(NamedTuple):
    """A cell with a small bar for each part of the time: from 0 to 1, or None for no figure."""

    heights: Sequence[float | None]


class Timeline(NamedTuple):
    """A cell with marks, each from a start to an end within 0 to 1."""

    marks: Sequence[tuple[float, float]]


class Grid(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | Bar | Course | Timeline]]
    is_prose: bool = False  # its last column holds sentences


class Chart(NamedTuple):
    """A bar for each value, on a scale that includes 0."""

    title: str
    values: Sequence[float]
    low: float
    high: float
    start: str
    end: str


class Fold(NamedTuple):
    """A line that opens to show a table."""

    line: str
    grid: Grid
    is_open: bool = False


@dataclass
class Answer:
    question: str
    short: str
    tone: str = ""  # "good" or "bad"
    parts: list[str | Grid | Chart | Fold] = field(default_factory=list)


def figure(value: float) -> str:
    """Three significant digits, and no exponent for the usual sizes."""
    if abs(value) < 1e-9:
        return "0"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 or abs(value) // 1 == 999 else f"{value:.3g}"


def duration(seconds: float) -> str:
    if 0.0005 <= seconds < 0.1:
        return f"{figure(round(seconds * 1000, 1))}{NBSP}ms"
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{figure(seconds / size)}{NBSP}{unit}"
    return f"{figure(round(seconds, 2))}{NBSP}s"


def hertz(rate: float) -> str:
    return f"{figure(rate)}{NBSP}Hz"


def date(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(min(max(seconds, 0), 2e11)))


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def task_title(task: str) -> str:
    return f"“{printable(task)}”" if task else "no task"


def during(task: str, has_tasks: bool) -> str:
    """To follow a name or a clause. A log without tasks never speaks of them."""
    return f" in task {task_title(task)}" if task else " outside any task" * has_tasks


def listed(names: Sequence[str]) -> str:
    rest = len(names) - MOST_NAMES_LISTED
    *first, last = [*names[:MOST_NAMES_LISTED], *([f"{rest:,} more"] if rest > 0 else [])]
    return f"{', '.join(first)} and {last}" if first else last


def ratio(part: float, whole: float) -> float:
    return part / whole if whole and math.isfinite(part / whole) else 0.0
