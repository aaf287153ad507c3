"""The terms that may explain frequent reward, and Whittle's index of each."""

from typing import NamedTuple

import numpy as np

from mml_manager.learners.base import Floats
from mml_manager.learners.staleness import hyperparameters as hyper

# What is known of a module at a step, each as one of 64 levels.
AGE, OBSERVATION_AGE, ACTIVITY, HINT = INPUTS = range(4)
LEVELS = 64
AGES = np.append(np.arange(32), np.geomspace(32, 1024, 32).round()).astype(int)  # by level
LEVEL_OF_AGE = (AGES.searchsorted(np.arange(AGES[-1] + 1), "right") - 1).astype(np.uint8)
AGE_UNIT = 16  # steps in which a linear cost grows by its weight


class Curve(NamedTuple):
    """A function of one input of a module. Its weight in the reward is to be learned."""

    family: str
    input: int
    when: str  # "granted", "waiting" or "always"
    parameter: int  # steps: a time constant or a deadline, or 0
    values: Floats  # by level
    gains: Floats  # by level: Whittle's index, if the weight is 1


class Term(NamedTuple):
    """A curve of one module, or summed over all if `modules` is empty; or an order of grants."""

    family: str
    parameter: int
    modules: tuple[int, ...]


class Effect(NamedTuple):
    """With this chance a term's weight is normal, and otherwise it is 0."""

    chance: float
    mean: float
    deviation: float


Effects = dict[Term, Effect]
Weights = dict[Term, float]


def _of_age(family: str, input: int, when: str, parameter: int, values: Floats) -> Curve:
    """Whittle's index (1988) is the price of a grant at which periods a and a + 1 earn alike.

    If a period of a steps earns R(a), that price is (a + 1) R(a) − a R(a + 1).
    """
    earned = values if when == "granted" else values.cumsum() - values
    index = (AGES + 1) * earned[AGES] - AGES * earned[AGES + 1]
    # An observation's age is read after the step, when it is 1 if the observation is new.
    # It is 0 before the module joined.
    ages = (AGES - (when == "always")).clip(0)
    return Curve(family, input, when, parameter, values[ages], index)


def _curves() -> list[Curve]:
    ages, shares = np.arange(AGES[-1] + 2.0), np.linspace(0, 1, LEVELS)
    smooth = {0: ages / AGE_UNIT} | {tau: 1 - np.exp(-ages / tau) for tau in hyper.TIME_CONSTANTS}
    curves = [_of_age("grant", AGE, "granted", 0, np.ones_like(ages))]
    for tau, values in smooth.items():
        curves += [
            _of_age("staleness", AGE, "waiting", tau, -values),
            _of_age("recharge", AGE, "granted", tau, values),
            _of_age("observation", OBSERVATION_AGE, "always", tau, -values),
        ]
    for age in AGES[2:].tolist():
        curves.append(_of_age("deadline", AGE, "waiting", age, -1.0 * (ages >= age)))
        if age + 1 in AGES:
            curves.append(_of_age("alarm", AGE, "waiting", age, -1.0 * (ages == age)))
    for family, input in (("activity", ACTIVITY), ("hint", HINT)):
        curves += [
            Curve(family, input, "granted", 0, shares, shares),
            # A request or a hint may foretell reward that no grant causes.
            Curve(f"{family} sign", input, "always", 0, shares, 0 * shares),
        ]
    return curves


CURVES = {(curve.family, curve.parameter): curve for curve in _curves()}
ORDER = "order"  # the family of terms that are 1 when their modules have just been granted in turn
FAMILIES = {
    family: [curve for curve in CURVES.values() if curve.family == family] for family, _ in CURVES
}
SMOOTH = ("staleness", "recharge", "observation")
SHARP = ("deadline", "alarm")
# Waiting earns nothing, so these families have positive weights, apart from a module's own
# correction to a weight that all share.
POSITIVE = {*SMOOTH, *SHARP, ORDER}
