"""Writes the page, and the tables that go with it."""

import time
from pathlib import Path

from jinja2 import Environment, PackageLoader

from mml_analysis.log_report.digest import Digest
from mml_analysis.log_report.failures import failures
from mml_analysis.log_report.parts import Answer, date, duration, figure
from mml_analysis.log_report.reward import improvement, verdict
from mml_analysis.log_report.usage import costs, guarantees, rates
from mml_analysis.tables import table_writer
from mml_core.errors import printable
from mml_core.files import write_atomically

USAGE_COLUMNS = (
    *("task", "resource", "module", "arm", "seconds", "grants", "rate", "held", "longest_gap"),
    *("cost", "max_wait", "longest_wait", "late", "forced"),
)
FAILURE_COLUMNS = ("task", "reward", "resource", "module", "gap", "grants", "state")


def write_report(digest: Digest, folder: Path) -> list[Answer]:
    """Writes report.html, usage.csv and failures.csv."""
    answers = [each(digest) for each in (rates, costs, guarantees, improvement, verdict, failures)]
    zone = time.strftime("%Z", time.localtime(min(digest.end, 2e11)))
    notes = [
        f"It ran for {duration(digest.seconds)}, between {date(digest.start)} and "
        f"{date(digest.end)} {zone}."
    ]
    if digest.thinned_until:
        notes.append(f"Up to {date(digest.thinned_until)}, the log has only summaries.")
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True
    )
    templates.filters |= {"figure": figure, "kind": lambda part: type(part).__name__}
    page = templates.get_template("report.html").render(
        node=printable(digest.log.node), notes=notes, damage=digest.log.problems, answers=answers
    )
    write_atomically(folder / "report.html", page)
    with table_writer(folder / "usage.csv", USAGE_COLUMNS) as write:
        for row in sorted(digest.usage([]), key=lambda row: (row.task, *row[1:5])):
            write(_rounded(getattr(row, column)) for column in USAGE_COLUMNS)
    with table_writer(folder / "failures.csv", ("time", "failure", *FAILURE_COLUMNS)) as write:
        for number, modules in enumerate(digest.failures, start=1):
            when = date(modules[0].time)
            for module in modules:
                write([when, number, *(_rounded(getattr(module, c)) for c in FAILURE_COLUMNS)])
    return answers


def _rounded(cell: str | float) -> str | float:
    if isinstance(cell, str):
        return printable(cell)
    return int(cell) if cell == int(cell) else round(cell, 6)
