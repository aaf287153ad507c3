"""The clocks of an episode, and the curves by which the rate of its ending may depend on them."""

from typing import Any, NamedTuple

import numpy as np

from mml_manager.learners.base import Floats
from mml_manager.learners.staleness.hyperparameters import (
    DEADLINES,
    FADES,
    FORM_ODDS,
    LATENESS,
    OVERRULED,
)

# AGE counts steps since a module's last grant, up to OLDEST. So does WAIT, but until the first
# grant of an episode it counts from UNSEEN. For causes that show late, EARLIER is the WAIT of
# LATENESS steps ago, PEAK its largest since then, and MEAN its mean over the episode.
AGE, WAIT, EARLIER, MEAN, PEAK = CLOCKS = range(5)
OLDEST, UNSEEN, READINGS = 511, 512, 1024
ABSENT = READINGS - 1  # the reading from before a module joined, at which every curve is 0
STEPS = np.arange(READINGS) % float(UNSEEN)  # for each reading of a clock


class Curve(NamedTuple):
    form: str
    steps: int
    clock: int
    values: Any  # for each reading


def _fresh(steps: int) -> Floats:
    return np.exp(-STEPS / steps) * (np.arange(READINGS) < UNSEEN)


class Curves:
    """Those of one kind of ending. `sign` is 1 if that is a loss, and -1 if it is a gain."""

    def __init__(self, sign: int, *curves: Curve) -> None:
        self.sign, self.all = sign, curves
        forms = [curve.form for curve in curves]
        odds = np.array([FORM_ODDS.get(form, 1) / forms.count(form) for form in forms])
        self.chances = odds / odds.sum()
        self.is_deadline = np.array([form.endswith("deadline") for form in forms])
        self.clocks = np.array([curve.clock for curve in curves])
        self.values = np.array([curve.values for curve in curves])
        # Whittle's index is a·c(a) − Σ c(k) over k < a, where a is the age if passed over now.
        costs = sign * self.values
        passed_over = np.where(STEPS < OLDEST, np.roll(costs, -1, axis=1), costs)
        self.indices = (STEPS + 1) * passed_over - np.tile(costs[:, :UNSEEN].cumsum(axis=1), 2)
        fading = costs[:, UNSEEN] != costs[:, 0]
        self.indices[fading, UNSEEN:] = self.indices[fading, OLDEST, None]
        # A deadline is met a step early, in case a guarantee or another deadline takes its last.
        early = self.is_deadline & (self.indices[:, 1] == 0)
        self.indices[early] += OVERRULED * np.roll(self.indices[early], -1, axis=1)
        self.values[:, ABSENT] = 0

    def at(self, clocks: Any) -> Floats:
        """From readings by (…, clock) to values by (…, curve)."""
        return self.values.take(clocks[..., self.clocks] + READINGS * np.arange(len(self.all)))

    def __deepcopy__(self, memo: Any) -> "Curves":
        return self


GRANT = Curve("grant", 0, AGE, 1.0 * (STEPS == 0))
FAILURE = Curves(
    1,
    Curve("square", 0, AGE, STEPS**2),
    Curve("linear", 0, AGE, STEPS),
    Curve("late", LATENESS, EARLIER, STEPS**2),
    Curve("late", 0, MEAN, STEPS),
    *(Curve("fade", steps, WAIT, 1 - _fresh(steps)) for steps in FADES[1:]),
    *(Curve("deadline", steps, WAIT, 1.0 * (steps <= STEPS)) for steps in DEADLINES),
    *(Curve("late deadline", steps, PEAK, 1.0 * (steps <= STEPS)) for steps in DEADLINES),
    GRANT,
)
SUCCESS = Curves(
    -1,
    *(Curve("fresh", steps, WAIT, _fresh(steps)) for steps in FADES),
    *(Curve("late", steps, EARLIER, _fresh(steps)) for steps in FADES[1:]),
    GRANT,
)
