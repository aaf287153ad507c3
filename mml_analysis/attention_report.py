"""The sections of a replay's report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from matplotlib.figure import Figure

from mml_analysis.attention_log import AttentionLog
from mml_analysis.comparison import Comparison, ModuleRow, VariantRow
from mml_analysis.failures import STEPS_SHOWN, THUMBNAIL_WIDTH, Failure
from mml_analysis.page import Section, new_figure
from mml_analysis.waits import STARVED_SECONDS, WaitRow

MOST_ROWS_NAMED = 60
LONGEST_LABEL = 28
FAILURES_IN_A_FIGURE = 6
MOST_TIMELINES = 12


def attention_sections(log: AttentionLog, reward_is: str) -> list[Section]:
    """`reward_is` says, in a sentence, where the reward came from."""
    sections = [_grants(log), _waits(log), _memory(log), _reward(log, reward_is)]
    return [*sections, _failures(log)] if log.outcomes else sections


def comparison_sections(comparison: Comparison) -> list[Section]:
    scored = [row for row in comparison.rows() if row.recall is not None]
    figure = new_figure(height=1.0 + 0.3 * len(scored))
    axes = figure.subplots()
    axes.barh(range(len(scored)), [row.recall or 0.0 for row in scored])
    axes.set_yticks(range(len(scored)), [_label(row.variant) for row in scored])
    axes.set(xlabel="recall", xlim=(0, 1), ylim=(len(scored) - 0.4, -0.6))
    cells = [["" if cell is None else cell for cell in row[:-1]] for row in comparison.rows()]
    return [
        Section(
            "Side by side",
            "Recall is the share of what the modules would have reported for each frame that was "
            "held, near enough. Precision is the share of what was held that was such a thing. "
            "Waits are in seconds. This table is whatif.csv.",
            [figure] if scored else [],
            [_heading(VariantRow._fields[:-1]), *cells],
        ),
        *_modules(comparison.module_rows()),
        *(Section(f"No figures for {name}", f"{why}.") for name, why in comparison.unsound.items()),
        *(
            replace(_grants(log), title=name, text=f"{log.folder.name}/ has the CSV files.")
            for name, log in list(comparison.logs.items())[:MOST_TIMELINES]
        ),
    ]


def _modules(by_variant: Mapping[str, Sequence[ModuleRow]]) -> list[Section]:
    by_module: dict[str, dict[str, ModuleRow]] = {}
    for variant, rows in by_variant.items():
        for row in rows:
            by_module.setdefault(row.module, {})[variant] = row
    if not by_module:
        return []
    table = [
        [
            module,
            variant,
            *("" if cell is None else cell for cell in row.figures().values()),
            row.frames,
        ]
        for module, own in by_module.items()
        for variant, row in own.items()
    ]
    heading = _heading(["module", "variant", *row.figures(), "frames scored"])
    return [
        Section(
            "Each module",
            "What was held when a frame came, against the module's own answer for that frame. For "
            "a tracked module, that is what its tracked topic would have said. The rate is in runs "
            "a second, and the gap between runs in seconds. This table is modules.csv.",
            table=[heading, *table],
        )
    ]


def _timeline(log: AttentionLog, rows: Sequence[str], values: Any, **style: Any) -> Figure:
    """A row for each name and a column for each bin. NaN is left white."""
    figure = new_figure(height=1.4 + 0.2 * min(len(rows), MOST_ROWS_NAMED))
    axes = figure.subplots()
    starts = [stretch.time for stretch in log.bins]
    step = log.seconds / (log.steps - 1) if log.seconds else 1.0
    label = style.pop("label")
    cells = axes.pcolormesh(
        [*starts, log.seconds + step], np.arange(len(rows) + 1) - 0.5, values, vmin=0, **style
    )
    axes.set(xlabel="seconds", ylim=(len(rows) - 0.5, -0.5))
    if len(rows) <= MOST_ROWS_NAMED:
        axes.set_yticks(range(len(rows)), [_label(row) for row in rows])
    figure.colorbar(cells, label=label)
    return figure


def _heading(columns: Sequence[str]) -> list[str]:
    return [name.replace("_", " ") for name in columns]


def _label(name: str) -> str:
    return name if len(name) <= LONGEST_LABEL else f"…{name[1 - LONGEST_LABEL :]}"


def _grants(log: AttentionLog) -> Section:
    figures = []
    for resource in dict.fromkeys(claim.resource for claim in log.claims):
        claims = [claim for claim in log.claims if claim.resource == resource]
        shares = [[100 * b.grants[claim] / b.steps for b in log.bins] for claim in claims]
        names = [claim.module for claim in claims]
        figures.append(_timeline(log, names, shares, label="% of steps", cmap="Blues", vmax=100))
        figures[-1].suptitle(_label(resource))
    return Section("Who held each resource when", "grants.csv has every grant.", figures)


def _waits(log: AttentionLog) -> Section:
    return Section(
        "Waits and starvation",
        "A wait lasts while a module asks and is not granted. Times are in seconds, and a wait of "
        f"over {STARVED_SECONDS:.0f} s counts as starved. This table is waits.csv.",
        table=[_heading(WaitRow._fields), *log.waits.rows()],
    )


def _memory(log: AttentionLog) -> Section:
    title = "The age of memory"
    sources = sorted({source for stretch in log.bins for source in stretch.oldest})
    if not sources:
        return Section(title, "No module reported anything, so the memory stayed empty.")
    ages = [[stretch.oldest.get(source, np.nan) for stretch in log.bins] for source in sources]
    names = [log.sources[source] for source in sources]
    return Section(
        title,
        "The oldest entry that each module last saw; white where memory held none. "
        "memory.csv has every entry at every step.",
        [_timeline(log, names, ages, label="age in steps", vmax=max(1, np.nanmax(ages)))],
    )


def _reward(log: AttentionLog, reward_is: str) -> Section:
    figure = new_figure(height=2.4)
    axes = figure.subplots()
    totals = np.cumsum([0.0, *(stretch.reward for stretch in log.bins)])
    axes.plot([*(stretch.time for stretch in log.bins), log.seconds], totals, color="black")
    axes.set(xlabel="seconds", ylabel="reward so far")
    outcomes = [["outcome", "epochs"], *log.outcomes.most_common()] if log.outcomes else []
    return Section("Reward", f"{reward_is} rewards.csv has each one.", [figure], outcomes)


def _failures(log: AttentionLog) -> Section:
    title, kept, count = "What led to each failure", log.failures.kept, log.failures.count
    if not count:
        return Section(title, "No epoch failed.")
    sample = f"These are {len(kept)} of {count}, evenly spread. " if len(kept) < count else ""
    return Section(
        title,
        f"The last frames of the epoch, each with its time and who was then granted. {sample}"
        "failures.csv and the folder failures/ have every failure.",
        [
            _strips(kept[first : first + FAILURES_IN_A_FIGURE])
            for first in range(0, len(kept), FAILURES_IN_A_FIGURE)
        ],
    )


def _strips(failures: Sequence[Failure]) -> Figure:
    figure = new_figure(height=1.55 * len(failures))
    panels = figure.subplots(len(failures), squeeze=False)[:, 0]
    for axes, failure in zip(panels, failures, strict=True):
        axes.imshow(cv2.imdecode(np.fromfile(failure.picture, np.uint8), 1)[..., ::-1])
        axes.set_title(f"epoch {failure.epoch}: {_label(failure.outcome)}", loc="left", size=10)
        centres = (np.arange(len(failure.decisions)) + 0.5) * THUMBNAIL_WIDTH
        labels = [f"{time:.1f} s\n{_label(names) or '-'}" for time, names in failure.decisions]
        axes.set_xticks(centres, labels, size=8)
        axes.set(xlim=(0, STEPS_SHOWN * THUMBNAIL_WIDTH), yticks=[], frame_on=False)
    return figure
