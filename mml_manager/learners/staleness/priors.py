"""How much each module is thought to matter before reward has spoken."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mml_core.arrays import checked_array
from mml_manager.learners.base import Floats, Situation
from mml_manager.learners.staleness import hyperparameters as hyper

GRANTS, STEPS, CONTEXT, HINT = range(4)  # the rows of `Priors.sums`
REMEMBERED_GRANTS = 30
IMPORTANCES = (1e-50, 1e50)  # between which their products stay finite and positive


class Weights(NamedTuple):
    turns: Floats  # each module's grants a step
    odds: Floats  # that it matters, with a mean of 1
    timing: Floats | float  # how much more than usual it is wanted now
    costs: Floats  # of a grant, with a mean of 1
    lap: float  # the steps of one round


class Priors:
    """Turns go by importance × the policy's hints × what a module leaves in memory in a step.

    None of this depends on reward, so noise in reward cannot erode it.
    """

    def __init__(self, modules: int, importance: Sequence[float] | None) -> None:
        stated = list(importance or ())
        if len(stated) > modules:
            raise TypeError(f"importance has {len(stated)} numbers for {modules} modules")
        # A stored list is short by the modules that have joined since.
        self.importance = np.array(stated + [1.0] * (modules - len(stated)), float)
        self.sums = np.zeros((4, modules))  # over each module's latest grants
        self._holder: int | None = None
        self._steps = 0
        self._weights: Weights | None = None
        self._present: Floats | None = None  # the importance in the latest situation

    def observe(self, situation: Situation, granted: int | None, held: bool) -> None:
        """One step passed with this grant."""
        sums, last = self.sums, self._holder
        if situation.hints is not None:
            np.maximum(0.995 * sums[HINT], situation.hints, out=sums[HINT])
        if last is not None and not held:
            grants, steps, contexts = (sums[:HINT, last] * (1 - 1 / REMEMBERED_GRANTS)).tolist()
            usual = contexts / (grants or 1)
            context = usual if situation.context is None else situation.context.item(last)
            sums[:HINT, last] = grants + 1, steps + self._steps, contexts + context
            if self._steps > 1 or situation.context is not None or situation.hints is not None:
                self._weights = None
        self._holder, self._steps = granted, self._steps * held + 1

    def weights(self, situation: Situation) -> Weights:
        given = situation.importance
        if given is not self._present and not np.array_equal(given, self._present):  # type: ignore[arg-type]
            self._present, self._weights = given, None
        weights = self._weights = self._weights or self._standing()
        if situation.hints is None and situation.context is None:
            return weights
        timing: Floats | float = 1.0
        if situation.hints is not None:
            # Hints share out the turns of the modules that the policy speaks of.
            usual, spoken_of = self.sums[HINT] + hyper.LEAST_TURNS, self.sums[HINT] > 0
            wanted = situation.hints + hyper.LEAST_TURNS
            scale = usual @ spoken_of / (wanted @ spoken_of or 1.0)
            timing = np.where(spoken_of, scale * wanted / usual, 1.0)
        if situation.context is not None:
            timing = timing * (1.5 - situation.context)
        return weights._replace(timing=timing)

    def _standing(self) -> Weights:
        grants, steps, context, hint = self.sums
        run_times = np.where(grants > 0, steps, 1) / np.where(grants > 0, grants, 1)
        stated = self.importance.clip(*IMPORTANCES)
        if self._present is not None:
            stated *= self._present.clip(*IMPORTANCES)
        turns = stated / stated.max(initial=1e-300)
        if context.any():
            informative = ((context / hyper.INFORMATIVE + 0.3) / (grants + 0.3)).clip(max=1)
            turns = turns * np.maximum(informative**2, hyper.LEAST_TURNS) / run_times
        turns = turns * np.where(hint > 0, hyper.HINTED_TURNS * (hint + hyper.LEAST_TURNS), 1)
        odds, lap = turns**3 + 1e-12, float(run_times.sum())
        return Weights(
            turns / (turns @ run_times), odds / odds.mean(), 1.0, run_times / run_times.mean(), lap
        )

    def add(self, other: "Priors") -> None:
        hints = np.maximum(self.sums[HINT], other.sums[HINT])
        self.sums, self._weights = np.vstack([(self.sums + other.sums)[:HINT], hints]), None

    def add_module(self) -> None:
        self.importance = np.append(self.importance, 1.0)
        self.sums, self._weights = np.pad(self.sums, ((0, 0), (0, 1))), None

    def state(self) -> dict[str, Any]:
        return {"sums": self.sums.tolist()}

    def restore(self, state: dict[str, Any]) -> None:
        self.sums, self._weights = checked_array(state["sums"], *self.sums.shape).clip(0, 1e9), None
