"""CSV files that spreadsheets open safely."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import StringIO
from pathlib import Path

from mml_core.records import EpochResult

PEER_FOLDER = "beside"  # in a run's folder: the same epochs under another learner
EPOCH_COLUMNS = ("epoch", "outcome", "reward", "steps")
# In many countries a spreadsheet also starts a new cell after a semicolon.
FORMULA_START = re.compile(r"(?:^|(?<=;))(?=[-=+@\t\r'])")
APOSTROPHE = re.compile(r"(?:^|(?<=;))'")


def as_text(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula, so that gets an apostrophe."""
    return FORMULA_START.sub("'", cell) if isinstance(cell, str) else cell


@contextmanager
def table_writer(
    path: Path, header: Sequence[str], live: bool = False
) -> Iterator[Callable[[Iterable[object]], None]]:
    """Gives a function that writes one row. If `live`, each row reaches the file at once."""
    with path.open("w", newline="", encoding="utf-8", buffering=1 if live else -1) as file:

        def write(row: Iterable[object]) -> None:
            # Before Python 3.13, csv quotes a carriage return only if it ends its lines with one.
            csv.writer(line := StringIO()).writerow(map(as_text, row))
            file.write(line.getvalue().removesuffix("\r\n") + "\n")

        write(header)
        yield write


def read_table(path: Path) -> list[list[str]]:
    """The rows that `table_writer` wrote, the header first."""
    with path.open(newline="", encoding="utf-8") as file:
        return [[APOSTROPHE.sub("", cell) for cell in row] for row in csv.reader(file)]


@contextmanager
def epochs_writer(path: Path, modules: Sequence[str]) -> Iterator[Callable[[EpochResult], None]]:
    with table_writer(path, [*EPOCH_COLUMNS, *modules], live=True) as write:
        yield lambda result: write([*result[:4], *result.grants.values()])


def read_epochs(path: Path) -> list[EpochResult]:
    header, *rows = read_table(path) or [[]]
    modules = header[len(EPOCH_COLUMNS) :]
    return [
        EpochResult(
            int(epoch),
            outcome,
            float(reward),
            int(steps),
            dict(zip(modules, map(int, grants), strict=True)),
        )
        for epoch, outcome, reward, steps, *grants in rows
    ]
