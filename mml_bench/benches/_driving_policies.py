"""Compares and draws the policies that the rover learned (thesis 5.3.4)."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from mml_analysis.page import new_figure
from task_policies.navigation import ACTIONS, FARTHEST, LEVELS
from task_policies.q_table import QTable

# By Q-function, one row for each state that it has learned in: the state, then the best action.
BestActions = dict[str, list[list[int]]]

# Each action's speed and steering, as 0, 0.5 or 1 from the least to the most.
RANKS = np.column_stack([np.unique(v, return_inverse=True)[1] for v in np.array(ACTIONS).T]) / 2


def best_actions(tables: Mapping[str, QTable]) -> BestActions:
    return {
        name: [[*state, int(np.argmax(row))] for state, row in table.rows.items() if any(row)]
        for name, table in tables.items()
    }


def similarities(policy: BestActions, reference: BestActions) -> dict[str, float]:
    """Eq 5.1, over the states in which both have learned something."""
    metrics: dict[str, float] = {}
    for name, rows in policy.items():
        theirs = {tuple(state): action for *state, action in reference[name]}
        pairs = [(a, theirs[tuple(state)]) for *state, a in rows if tuple(state) in theirs]
        if pairs:
            ours, others = RANKS[np.array(pairs).T]
            speed, steering = 1 - np.abs(ours - others).mean(axis=0)
            metrics |= {f"similarity_{name}_speed": speed, f"similarity_{name}_steering": steering}
    return metrics


def arrows(policies: Mapping[str, BestActions]) -> Figure:
    figure = new_figure(height=6.0)
    grid = figure.subplots(2, len(policies), sharex=True, sharey=True, squeeze=False)
    for column, (method, policy) in zip(grid.T, policies.items(), strict=True):
        for axes, (name, rows) in zip(column, policy.items(), strict=True):
            distance, bearing, moving, action = np.array(rows).T
            shown = (distance > 0) & (moving == 0)
            speed, steering = RANKS[action[shown]].T
            length, lean = 0.3 + 0.7 * speed, (steering - 0.5) * math.pi / 2
            axes.quiver(
                (bearing[shown] - 0.5) * 360 / (LEVELS - 1) - 180,
                (distance[shown] - 0.5) * FARTHEST / (LEVELS - 1),
                -length * np.sin(lean),
                length * np.cos(lean),
                pivot="middle",
                scale=11,
            )
            axes.set(title=f"{method}: {name}", xlim=(180, -180), xticks=(180, 90, 0, -90, -180))
    figure.supxlabel("bearing in degrees, positive to the left")
    figure.supylabel("distance in metres")
    return figure
