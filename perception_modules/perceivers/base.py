"""What the two learners share: scikit-learn's interface, on a tree and a table of values."""

import inspect
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mml_core.errors import unknown
from perception_modules.perceivers import storage
from perception_modules.perceivers.checks import (
    DataError,
    as_actions,
    as_experience,
    as_readings,
    column_names,
    require_columns,
    require_range,
)
from perception_modules.perceivers.planning import Experience
from perception_modules.perceivers.tree import Floats, Indices, Readings, Tree

MOST_STATES = 4096


class StateSpace(ABC):
    """Divides sensor vectors into states, and learns each action's reward in each state.

    After fitting, `tree_` holds the perceivers, `state_of_leaf_` the state of each of its leaves,
    and `values_[state, action]` the expected reward. `columns_` has a data frame's names.
    """

    max_states: int
    discount: float

    @abstractmethod
    def _learn(self, experience: Experience, incremental: bool) -> tuple[Indices, Floats]:
        """Grow `tree_`. Returns each leaf's state, and the values."""

    def fit(
        self,
        X: ArrayLike,  # noqa: N803 - scikit-learn's name
        y: ArrayLike,
        actions: ArrayLike | None = None,
        next_readings: ArrayLike | None = None,
        ended: ArrayLike | None = None,
    ) -> Self:
        """Learn from readings X, the action taken after each (0, 1, ...), and its reward y.

        Without `actions` this is plain regression. With `next_readings` rewards are delayed: values
        are discounted sums, up to a step that is marked in `ended`.
        """
        experience = as_experience(X, y, actions, next_readings, ended)
        return self._grow(Tree(), experience, column_names(X), False)

    def partial_fit(
        self,
        X: ArrayLike,  # noqa: N803
        y: ArrayLike,
        actions: ArrayLike | None = None,
        next_readings: ArrayLike | None = None,
        ended: ArrayLike | None = None,
    ) -> Self:
        """Add samples to all those given so far, and grow on."""
        fresh = as_experience(X, y, actions, next_readings, ended)
        if not hasattr(self, "tree_"):
            return self._grow(Tree(), fresh, column_names(X), True)
        self._readings(X)
        if not hasattr(self, "_experience"):
            raise DataError("Loaded perceivers hold no samples to add to. Use fit")
        if (fresh.next_readings is None) != (self._experience.next_readings is None):
            raise DataError("Give next_readings in every call to partial_fit, or in none")
        return self._grow(self.tree_, self._experience.joined(fresh), self.columns_, True)

    def states(self, X: ArrayLike) -> Indices:  # noqa: N803
        leaves = self._leaves(X)
        return self.state_of_leaf_[leaves]

    def predict(self, X: ArrayLike, actions: ArrayLike | None = None) -> Floats:  # noqa: N803
        """The value of the given actions; without them, a column for each, if there are several."""
        states = self.states(X)
        if actions is not None:
            return self.values_[states, as_actions(actions, len(states), self.values_.shape[1])]
        return self.values_[states, 0] if self.values_.shape[1] == 1 else self.values_[states]

    def act(self, X: ArrayLike) -> Indices:  # noqa: N803
        """The best action for each reading."""
        states = self.states(X)
        return self.values_[states].argmax(axis=1)

    def score(self, X: ArrayLike, y: ArrayLike, actions: ArrayLike | None = None) -> float:  # noqa: N803
        """R² of the predicted rewards."""
        given = as_experience(X, y, actions, None, None)
        predicted = self.predict(X, actions)
        if predicted.ndim > 1:
            raise DataError("Give the actions that earned these rewards")
        misses = np.mean((given.rewards - predicted) ** 2)
        return float(1 - misses / spread if (spread := given.rewards.var()) else misses == 0)

    def pixels_per_decision(self, X: ArrayLike) -> float:  # noqa: N803
        """How many different values of a reading are read to find its state, on average."""
        leaves = self._leaves(X)
        if not len(leaves):
            raise DataError("X has no samples to average over")
        read = np.array([len(pixels) for pixels in self.tree_.pixels_of_leaves()])
        return float(read[leaves].mean())

    def save(self, path: str | Path) -> None:
        self._require_fitted()
        storage.save(Path(path), self)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Ready to predict. Either class reads the other's files."""
        loaded = cls()
        storage.restore(Path(path), loaded)
        return loaded

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **parameters: Any) -> Self:
        for name, value in parameters.items():
            if name not in self.get_params():
                raise unknown("parameter", name, self.get_params())
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({listed})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags, Tags, TargetTags

        return Tags("regressor", TargetTags(required=True), regressor_tags=RegressorTags())

    def get_metadata_routing(self) -> Any:
        """Lets scikit-learn's searches hand each fold its actions, in `score` too."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request: Any = MetadataRequest(owner=type(self).__name__)
        for name in ("actions", "next_readings", "ended"):
            for method in (request.fit, request.partial_fit):
                method.add_request(param=name, alias=True)
        for method in (request.predict, request.score):
            method.add_request(param="actions", alias=True)
        return request

    def _require_fitted(self) -> None:
        if not hasattr(self, "tree_"):
            raise DataError(f"This {type(self).__name__} is not fitted yet. Call fit first")

    def _readings(self, table: ArrayLike) -> Readings:
        self._require_fitted()
        require_columns(table, "X", self.columns_)
        return as_readings(table, self.n_features_in_, type(self).__name__)

    def _leaves(self, table: ArrayLike) -> Indices:
        readings = self._readings(table)
        try:
            return self.tree_.leaves(readings)
        except FloatingPointError as error:
            raise DataError(f"Cannot use X: {error}") from error

    def _check_parameters(self) -> None:
        require_range("max_states", self.max_states, 1, MOST_STATES, whole=True)
        require_range("discount", self.discount, 0, 0.999)

    def _grow(
        self, tree: Tree, experience: Experience, columns: list[str] | None, incremental: bool
    ) -> Self:
        self._check_parameters()
        self.columns_: list[str] | None = columns
        self.tree_: Tree = tree
        self.n_features_in_: int = experience.readings.shape[1]
        self._experience: Experience = experience
        self.state_of_leaf_, self.values_ = self._learn(experience, incremental)
        never_tried = np.bincount(experience.actions) == 0
        self.values_[:, never_tried] = np.nextafter(self.values_.min(), -np.inf)
        return self
