"""The rows of results.csv, and the report that puts them beside the published figures."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mml_analysis.statistics import estimate
from mml_analysis.tables import table_writer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mml_analysis.page import Section

# A metric named "success@150" is the point at epoch 150 of the curve "success".
CURVE_MARK = "@"

Published = Mapping[tuple[str, str, str], float]  # by bench, method and metric
Samples = dict[str, dict[str, list[float]]]  # by metric, then by method


class Row(NamedTuple):
    bench: str
    method: str
    seed: int
    metric: str
    value: float


def write_results(path: Path, rows: Iterable[Row]) -> None:
    with table_writer(path, Row._fields) as write:
        for row in rows:
            write(row)


def samples_by_bench(rows: Iterable[Row]) -> dict[str, Samples]:
    benches: dict[str, Samples] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for row in rows:
        benches[row.bench][row.metric][row.method].append(row.value)
    return benches


def result_table(bench: str, samples: Samples, published: Published) -> list[list[str]]:
    """A row for each metric and a column for each method."""
    metrics = {metric: values for metric, values in samples.items() if CURVE_MARK not in metric}
    methods = list(dict.fromkeys(method for values in metrics.values() for method in values))

    def cell(metric: str, method: str) -> str:
        ours = str(estimate(metrics[metric][method])) if method in metrics[metric] else ""
        theirs = published.get((bench, method, metric))
        return ours if theirs is None else f"{ours} ({theirs:g})"

    return [[bench, *methods], *([m, *(cell(m, method) for method in methods)] for m in metrics)]


def result_sections(rows: Sequence[Row], published: Published) -> list["Section"]:
    from mml_analysis.page import Section

    return [
        Section(bench, figures=_curves(samples), table=result_table(bench, samples, published))
        for bench, samples in samples_by_bench(rows).items()
    ]


def _curves(samples: Samples) -> list["Figure"]:
    from mml_analysis.page import colours_of, legend_beside, new_figure

    curves: dict[str, dict[str, list[tuple[float, ...]]]] = defaultdict(lambda: defaultdict(list))
    for metric, by_method in samples.items():
        name, _, epoch = metric.partition(CURVE_MARK)
        for method, values in by_method.items() if epoch else ():
            curves[name][method].append((float(epoch), *estimate(values)))
    figures = []
    for name, lines in curves.items():
        figures.append(new_figure(height=3.8))
        axes = figures[-1].subplots()
        for method, colour in colours_of(list(lines)).items():
            epochs, means, margins = np.array(sorted(lines[method])).T
            axes.plot(epochs, means, color=colour, label=method)
            axes.fill_between(
                epochs, means - margins, means + margins, color=colour, alpha=0.1, lw=0
            )
        axes.set(xlabel="epoch", ylabel=name)
        legend_beside(figures[-1])
    return figures
