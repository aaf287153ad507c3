"""What a bench is: trials of each method on each seed, and what to show of them."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple
from unittest.mock import patch

from mml_analysis.results import Published, Row
from mml_core.supervisor import node_environment
from mml_ros.network import private_environment

if TYPE_CHECKING:
    from mml_analysis.page import Section

ALL_SEEDS = -1  # in results.csv, the seed of a figure that is computed across seeds


class Measured(NamedTuple):
    """What one trial found. Both fields hold JSON values, so that a bench can resume."""

    rows: list[Row]
    details: Any = None  # for `Experiment.compare` and `Experiment.sections`


Trials = Mapping[tuple[str, int], Measured]  # by method and seed


@contextmanager
def private_folder() -> Iterator[Path]:
    """A trial's scratch folder, which is also ROS's home. Meanwhile DDS is on a private domain."""
    with (
        TemporaryDirectory() as folder,
        patch.dict(os.environ, private_environment() | node_environment(), ROS_HOME=folder),
    ):
        yield Path(folder)


def rows_of(bench: str, method: str, seed: int, metrics: Mapping[str, float]) -> list[Row]:
    return [Row(bench, method, seed, metric, float(value)) for metric, value in metrics.items()]


def published_table(
    bench: str, metrics: Sequence[str], table: Mapping[str, Sequence[float]]
) -> dict[tuple[str, str, str], float]:
    """From a row of figures for each method, in the order of `metrics`. A row may stop early."""
    return {
        (bench, method, metric): figure
        for method, figures in table.items()
        for metric, figure in zip(metrics, figures, strict=False)
    }


def leads_over(baseline: str, trials: Trials, metric: str = "") -> list[Row]:
    """For each seed, by how many points each method's success exceeds the baseline's."""
    rows = (row for trial in trials.values() for row in trial.rows)
    success = {(row.method, row.seed): row for row in rows if row.metric == "success"}
    return [
        row._replace(metric=metric or f"lead_over_{baseline}", value=row.value - peer.value)
        for (method, seed), row in success.items()
        if method != baseline and (peer := success.get((baseline, seed)))
    ]


@dataclass(frozen=True)
class Experiment:
    about: str
    run: Callable[[str, int], Measured]  # one trial, from the method and the seed alone
    methods: Sequence[str]
    seeds: range
    other_methods: Sequence[str] = ()  # run only when named with --methods
    published: Published = field(default_factory=dict)
    compare: Callable[[Trials], list[Row]] = lambda trials: []  # rows that need several trials
    sections: Callable[[Trials], list["Section"]] = lambda trials: []  # beyond tables and curves
    timed: bool = False  # its trials measure time, so they run one after another
    problem: Callable[[], str | None] = lambda: None  # why it cannot run on this machine
