"""CSV files that spreadsheets open safely."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from mml_core.records import EpochResult

PEER_FOLDER = "beside"  # in a run's folder: the same epochs under another learner
EPOCH_COLUMNS = ("epoch", "outcome", "reward", "steps")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def as_text(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula, so that gets an apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


@contextmanager
def table_writer(
    path: Path, header: Sequence[str], live: bool = False
) -> Iterator[Callable[[Iterable[object]], None]]:
    """Gives a function that writes one row. If `live`, each row reaches the file at once."""
    with path.open("w", newline="", encoding="utf-8", buffering=1 if live else -1) as file:
        writer = csv.writer(file, lineterminator="\n")

        def write(row: Iterable[object]) -> None:
            writer.writerow(map(as_text, row))

        write(header)
        yield write


def read_table(path: Path) -> list[list[str]]:
    """The rows that `table_writer` wrote, the header first."""
    with path.open(newline="", encoding="utf-8") as file:
        return [[cell.removeprefix("'") for cell in row] for row in csv.reader(file)]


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
