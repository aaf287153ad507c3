"""The figures of one run."""

import colorsys
from collections.abc import Sequence
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from mml_analysis.page import legend_beside, new_figure
from mml_core.records import NO_HUE, SUCCESS, EpochResult

MOST_POINTS = 400
FIRST_POINT = 5  # epochs; a whole window would hide how soon a learner gains
MOST_IN_A_LEGEND = 14
Reel = list[dict[str, Any]]


def _trailing_means(series: Any, window: int) -> tuple[Any, Any]:
    """Epoch numbers, and the mean of each column over the last `window` epochs, or all so far."""
    totals = np.cumsum(np.insert(np.asarray(series, dtype=float), 0, 0, axis=0), axis=0)
    ends = np.unique(np.linspace(min(FIRST_POINT, window), len(series), MOST_POINTS).astype(int))
    starts = np.maximum(0, ends - window)
    return ends - 1, ((totals[ends] - totals[starts]).T / (ends - starts)).T


def _marker(epochs: Sequence[EpochResult], window: int) -> str:
    """A line through one point would not show."""
    return "o" if len(epochs) <= min(FIRST_POINT, window) else ""


def outcomes_of(epochs: Sequence[EpochResult]) -> list[str]:
    return sorted({result.outcome for result in epochs}, key=lambda o: (o != SUCCESS, o))


def learning_curve(runs: Sequence[tuple[str, Sequence[EpochResult]]], window: int) -> Figure:
    """One learner's outcomes and reward, or the success and reward of several."""
    figure = new_figure()
    outcomes, rewards = figure.subplots(1, 2)
    for learner, epochs in runs:
        marker = _marker(epochs, window)
        shown = {o: o for o in outcomes_of(epochs)} if len(runs) == 1 else {learner: SUCCESS}
        for label, outcome in shown.items():
            series = [100 * (result.outcome == outcome) for result in epochs]
            outcomes.plot(*_trailing_means(series, window), label=label, marker=marker)
        rewards.plot(*_trailing_means([result.reward for result in epochs], window), marker=marker)
    measure = "% of epochs" if len(runs) == 1 else "success, % of epochs"
    outcomes.set(xlabel="epoch", ylabel=measure, ylim=(-2, 102))
    outcomes.legend(frameon=False)
    rewards.set(xlabel="epoch", ylabel="reward")
    return figure


def shares(epochs: Sequence[EpochResult], window: int, colours: dict[str, str]) -> Figure:
    figure = new_figure()
    axes = figure.subplots()
    ends, grants = _trailing_means([list(result.grants.values()) for result in epochs], window)
    percent = 100 * grants / np.maximum(grants.sum(axis=1, keepdims=True), 1e-9)
    areas = axes.stackplot(ends, percent.T, colors=list(colours.values()))
    axes.set(xlabel="epoch", ylabel="% of grants", ylim=(0, 100))
    axes.margins(x=0)
    largest = np.sort(np.argsort(-percent[-1])[:MOST_IN_A_LEGEND])[::-1]
    names = list(colours)
    legend_beside(figure, handles=[areas[i] for i in largest], labels=[names[i] for i in largest])
    return figure


def grant_timeline(reels: dict[str, Reel], colours: dict[str, str]) -> Figure:
    figure = new_figure(height=1.3 + 0.22 * len(colours))
    panels = figure.subplots(1, len(reels), sharey=True, squeeze=False)[0]
    for axes, (title, reel) in zip(panels, reels.items(), strict=True):
        steps = [step for epoch in reel for step in epoch["steps"]]
        for row, (name, colour) in enumerate(colours.items()):
            held = [(time, 1) for time, step in enumerate(steps) if step["grant"] == name]
            axes.broken_barh(held, (row - 0.4, 0.8), color=colour)
        for time, step in enumerate(steps):
            if step["outcome"]:
                axes.axvline(
                    time + 0.5, color="grey", ls="-" if step["outcome"] == SUCCESS else ":"
                )
        axes.set(title=title, xlabel="step", ylim=(len(colours) - 0.5, -0.5))
        axes.set_yticks(range(len(colours)), list(colours))
    return figure


def _colour_of(thing: dict[str, Any]) -> tuple[float, float, float]:
    hue = thing["hue"]
    return (0.45, 0.35, 0.28) if hue == NO_HUE else colorsys.hsv_to_rgb(hue / 360, 0.85, 0.8)


def paths_from_above(reels: dict[str, Reel]) -> Figure:
    columns = max(map(len, reels.values()))
    figure = new_figure(height=2.5 * len(reels))
    panels = figure.subplots(len(reels), columns, squeeze=False, sharex=True, sharey=True)
    for row, (title, reel) in zip(panels, reels.items(), strict=True):
        row[0].set_ylabel(fill(title, 20))
        for axes in row[len(reel) :]:
            axes.set_visible(False)
        for axes, epoch in zip(row, reel, strict=False):
            steps = epoch["steps"]
            for key, style in (("truth", {"s": 12}), ("memory", {"s": 60, "facecolors": "none"})):
                things = [thing for step in steps for thing in step[key]]
                colours = [_colour_of(thing) for thing in things]
                places = [-thing["y"] for thing in things], [thing["x"] for thing in things]
                axes.scatter(
                    *places, **{"facecolors": colours, **style}, edgecolors=colours, lw=0.5
                )
            path = np.array([step["body"][:2] for step in steps])
            axes.plot(-path[:, 1], path[:, 0], color="black", marker="s", markevery=[0], ms=4)
            axes.set_title(f"epoch {epoch['epoch']}: {steps[-1]['outcome']}", fontsize=10)
            axes.set_aspect("equal")
    return figure


def strategy_picture(
    worth: dict[str, float],
    epochs: Sequence[EpochResult],
    state: dict[str, Any],
    colours: dict[str, str],
) -> Figure:
    """What each module is worth, its share, and the thesis's inhibition where there is one."""
    names, inhibition = list(worth), state.get("time_constants")
    figure = new_figure(height=1.6 + 0.25 * len(names))
    panels = figure.subplots(1, 3 if inhibition else 2, sharey=True)
    grants = np.array([sum(result.grants.get(name, 0) for result in epochs) for name in names])
    rows, bars = range(len(names)), [colours.get(name, "grey") for name in names]
    panels[0].barh(rows, list(worth.values()), color=bars)
    panels[0].set(title="worth", ylim=(len(names) - 0.5, -0.5))
    panels[0].set_yticks(rows, names)
    panels[1].barh(rows, 100 * grants / max(1, grants.sum()), color=bars)
    panels[1].set(title=f"% of grants, last {len(epochs)} epochs")
    if inhibition:
        cells = panels[2].imshow(inhibition, aspect="auto", cmap="viridis_r", vmin=0, vmax=1)
        panels[2].set(title="τ, from row to column")
        panels[2].set_xticks(rows, names, rotation=90)
        figure.colorbar(cells, label="low: follows soon")
    return figure
