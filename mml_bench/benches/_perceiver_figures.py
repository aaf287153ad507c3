"""The perceivers bench's pictures, after Figures 5 to 9 of the paper."""

from typing import Any

import numpy as np

from mml_analysis.page import Section, colours_of, legend_beside, new_figure
from mml_bench.experiment import Trials
from perception_modules.perceivers.tree import Tree
from world_bridges.embedded.omnidirectional import COLUMNS, ROWS

LEVELS = 4


def top_of(tree: Tree) -> list[Any]:
    """The first levels as JSON values: each perceiver's path, pixels and their weights' signs."""
    return [
        [path, perceiver.pixels.tolist(), np.sign(perceiver.weights).astype(int).tolist()]
        for path, perceiver in tree.paths()
        if len(path) < LEVELS
    ]


def sections(trials: Trials) -> list[Section]:
    details: dict[str, list[Any]] = {}
    for (method, _), trial in trials.items():
        if trial.details:
            details.setdefault(method, []).append(trial.details)
    if not details:
        return []
    trees = [
        _tree_figure(f"{method}, textured world", details[method][0]["textured"]["top"])
        for method in ("paper", "default")
        if method in details
    ]
    return [
        Section(
            "Error and weights against the number of states",
            "Means over seeds, before coalescing, with each state's training majority as its "
            "prediction. A line ends where the first seed stops growing.",
            [_growth_figure(details, world) for world in ("plain", "textured")],
        ),
        Section(
            "The tree, and the pixels that each perceiver reads",
            f"The first {LEVELS} levels on the first seed. A panorama's left edge looks ahead. "
            "Red weights are positive, blue negative, and grey pixels are never read. "
            "Numbers count the pixels read. Yes leads down and no leads up.",
            trees,
        ),
    ]


def _growth_figure(details: dict[str, list[Any]], world: str) -> Any:
    figure = new_figure(11)
    figure.suptitle(f"{world} world")
    panels = figure.subplots(1, 3)
    for method, colour in colours_of(list(details)).items():
        curves = [seed[world]["curve"] for seed in details[method]]
        shortest = min(map(len, curves))
        states, *columns = np.mean([curve[:shortest] for curve in curves], axis=0).T
        for axes, column in zip(panels, columns, strict=True):
            axes.plot(states, column, color=colour, label=method if axes is panels[0] else None)
    for axes, name in zip(panels, ("training E", "held-out E", "nonzero weights"), strict=True):
        axes.set(xlabel="states", ylabel=name)
    panels[2].set_yscale("symlog")
    panels[2].yaxis.set_major_formatter("{x:.0f}")
    legend_beside(figure)
    return figure


def _tree_figure(title: str, top: list[Any]) -> Any:
    figure = new_figure(9, 7)
    axes = figure.subplots()

    def corner(path: list[bool]) -> tuple[float, float]:
        middle = 0.5 + sum((yes - 0.5) / 2**level for level, yes in enumerate(path, start=1))
        return 1.4 * COLUMNS * len(path), middle * 2 ** (LEVELS - 1) * (ROWS + 3)

    for path, pixels, signs in top:
        picture = np.zeros(ROWS * COLUMNS)
        picture[pixels] = signs
        x, y = corner(path)
        extent = (x, x + COLUMNS, y + ROWS / 2, y - ROWS / 2)
        axes.imshow(picture.reshape(ROWS, COLUMNS), "coolwarm", vmin=-1, vmax=1, extent=extent)
        axes.text(x + COLUMNS + 1, y - 4, str(len(pixels)), fontsize=8)
        if path:
            parent_x, parent_y = corner(path[:-1])
            axes.plot([parent_x + COLUMNS, x], [parent_y, y], color="grey", lw=0.8)
    axes.set(
        title=title, xlim=(0, 1.4 * COLUMNS * LEVELS), ylim=(2 ** (LEVELS - 1) * (ROWS + 3), 0)
    )
    axes.axis("off")
    return figure
