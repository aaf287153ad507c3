"""The file in which learned perceivers are kept."""

from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, NonNegativeInt, model_validator

from mml_core.errors import blaming
from mml_core.files import load_versioned, save_versioned
from mml_core.models import Strict
from perception_modules.perceivers.tree import Perceiver, Tree

KIND, VERSION = "perceivers", 1


class _StoredPerceiver(Strict):
    pixels: list[NonNegativeInt] = Field(min_length=1)
    weights: list[float]
    bias: float


class _Stored(Strict):
    version: int
    features: int = Field(gt=0, lt=2**31)
    columns: list[str] | None = None
    perceivers: list[_StoredPerceiver]
    splits: list[tuple[NonNegativeInt, NonNegativeInt]]
    state_of_leaf: list[NonNegativeInt]
    values: list[list[float]] = Field(min_length=1)

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if self.columns is not None and len(self.columns) != self.features:
            raise ValueError("each feature needs one column name")
        for perceiver in self.perceivers:
            if len(perceiver.pixels) != len(perceiver.weights):
                raise ValueError("a perceiver needs one weight for each pixel")
            if max(perceiver.pixels) >= self.features:
                raise ValueError("a perceiver reads past the last feature")
        for number, (leaf, used) in enumerate(self.splits):
            if leaf > number or used >= len(self.perceivers):
                raise ValueError(f"split {number} names a missing leaf or perceiver")
        leaves = len(self.splits) + 1
        if len(self.state_of_leaf) != leaves or max(self.state_of_leaf) >= len(self.values):
            raise ValueError("each leaf needs a state that has values")
        if not self.values[0] or len(set(map(len, self.values))) > 1:
            raise ValueError("each state needs one value for each action")
        return self


def save(path: Path, space: Any) -> None:
    content = {
        "features": space.n_features_in_,
        "columns": space.columns_,
        "perceivers": [
            {"pixels": pixels.tolist(), "weights": weights.tolist(), "bias": bias}
            for pixels, weights, bias in space.tree_.perceivers
        ],
        "splits": space.tree_.splits,
        "state_of_leaf": space.state_of_leaf_.tolist(),
        "values": space.values_.tolist(),
    }
    save_versioned(path, KIND, VERSION, content)


def restore(path: Path, space: Any) -> None:
    content = load_versioned(path, KIND, VERSION)
    with blaming(path):
        stored = _Stored.model_validate(content)
    perceivers = [
        Perceiver(np.array(p.pixels), np.array(p.weights), p.bias) for p in stored.perceivers
    ]
    space.tree_ = Tree()
    for leaf, number in stored.splits:
        space.tree_.split(leaf, perceivers[number])
    space.n_features_in_, space.columns_ = stored.features, stored.columns
    space.state_of_leaf_ = np.array(stored.state_of_leaf)
    space.values_ = np.array(stored.values)
