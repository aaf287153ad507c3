"""Tabular Q-learning (thesis 3.1.2), and the file in which a policy keeps its tables."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from mml_core.errors import MmlError
from mml_core.files import load_versioned, save_versioned
from mml_core.geometry import clamp

State = tuple[int, ...]
VERSION = 1
RATE, DISCOUNT = 0.01, 0.99


def discretise(value: float, low: float, high: float, levels: int) -> int:
    """Eq 4.8: a level from 1 to `levels`, which leaves 0 for "not known"."""
    return int(1 + (clamp(value, low, high) - low) * (levels - 1) / (high - low))


class QTable:
    """The value Q(s, a) of each of `actions` actions in each state. It starts at 0.

        Q(s, a) ← Q(s, a) + α (r + γ max_a′ Q(s′, a′) − Q(s, a))        (Karaoguz 2012, Eq 3.5)

    α is `RATE`, and γ is `DISCOUNT`. After an epoch's terminal reward there is no s′.
    """

    def __init__(self, actions: int) -> None:
        self.rows: dict[State, list[float]] = {}
        self.actions = actions

    def values(self, state: State) -> list[float]:
        row = self.rows.get(state)
        if row is None:
            row = self.rows[state] = [0.0] * self.actions
        return row

    def update(self, state: State, action: int, reward: float, following: State | None) -> None:
        """`following` is None at the end of an epoch."""
        future = 0.0 if following is None else DISCOUNT * max(self.values(following))
        row = self.values(state)
        row[action] += RATE * (reward + future - row[action])


def save_tables(path: Path, tables: Mapping[str, QTable]) -> None:
    rows = {name: list(table.rows.items()) for name, table in tables.items()}
    save_versioned(path, "policy", VERSION, {"tables": rows})


def load_tables(path: Path, tables: Mapping[str, QTable]) -> None:
    stored = load_versioned(path, "policy", VERSION).get("tables")
    if not isinstance(stored, dict) or stored.keys() != tables.keys():
        raise MmlError(f"{path} was learned by another policy or scenario")
    try:
        for name, table in tables.items():
            table.rows = {
                tuple(state): np.asarray_chkfinite(row, dtype=float).reshape(table.actions).tolist()
                for state, row in stored[name]
            }
    except (TypeError, ValueError, OverflowError) as error:
        raise MmlError(f"{path} is damaged, or was learned with other actions: {error}") from error
