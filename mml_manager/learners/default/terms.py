"""The vocabulary in which reward is explained. Its names are stored in strategy files."""

from collections.abc import Iterable
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np

from mml_manager.learners.base import Floats

ANY = -1  # as a term's module: all modules share the term
NOBODY, START = -2, -3  # in an order of grants: an idle step, and the start of an episode
LONGEST_ORDER = 6
LONGEST_RUN = 12
SHORTEST_DEADLINE = 3
LARGEST = 1e50  # of a stored amount of reward

# Clocks count steps since a module's last grant. At the start of an episode `age` becomes as old
# as can be, and `wait` zero. `pending` is zero whenever the module does not ask.
Clock = Literal["age", "wait", "pending"]
CLOCKS: tuple[Clock, ...] = ("age", "wait", "pending")
# `last` and `usual` are fast and slow means of the reward that followed the module's grants.
Factor = Literal["one", "activity", "hint", "doubt", "last", "usual"]
FACTORS: tuple[Factor, ...] = ("one", "activity", "hint", "doubt", "last", "usual")
PAYOFFS = FACTORS[-2:]

# Clocks are logged as levels: exact up to 32 steps, then coarser.
OLDEST = 512
LEVEL_STEPS = np.concatenate([np.arange(32), np.geomspace(32, OLDEST, 21).round()]).astype(int)
LEVEL_OF = (LEVEL_STEPS.searchsorted(np.arange(OLDEST + 1), side="right") - 1).astype(np.uint8)
LEVELS = len(LEVEL_STEPS)


class Shape(NamedTuple):
    """A curve that rises from 0 to 1 as a clock runs. A pulse is 1 at that one step."""

    form: Literal["step", "pulse", "fade", "ramp", "square"]
    steps: int


FLAT = Shape("step", 1)
SHAPES = [
    *(Shape("step", int(steps)) for steps in LEVEL_STEPS[1:]),
    *(Shape("pulse", steps) for steps in range(SHORTEST_DEADLINE, 32)),
    *(Shape("fade", 2**power) for power in range(8)),
    *(Shape("ramp", steps) for steps in (4, 8, 16, 32, 64, OLDEST)),
    *(Shape("square", steps) for steps in (16, 64)),
]


@cache
def curve(shape: Shape) -> Floats:
    """The shape at each number of steps from 0 to one past the oldest."""
    reach = np.arange(OLDEST + 2) / shape.steps
    if shape.form == "step":
        return (reach >= 1).astype(np.float64)
    if shape.form == "pulse":
        return (reach == 1).astype(np.float64)
    if shape.form == "fade":
        return 1 - np.exp(-reach)
    return np.minimum(reach, 1) ** (2 if shape.form == "square" else 1)


@cache
def by_level(shape: Shape) -> Floats:
    return curve(shape)[LEVEL_STEPS]


class Delay(NamedTuple):
    """The reward is spread evenly over these decisions after its cause."""

    first: int
    last: int


NOW = Delay(0, 0)
LUMP = Delay(-1, -1)  # paid at the end of the episode or, without episodes, with the next reward


class Term(NamedTuple):
    """Something that may happen in a step, and be followed by reward.

    grant: the module is granted. Its size is the factor times the shape of the module's age.
    neglect: the module is not granted. Its size is the factor times the shape of the clock.
    wish: the module's activity or hint, granted or not. It is a sign, and changes no plan.
    order: the latest grants are `order`.
    run: the module is granted for the `length`th time in a row.
    runs: the same, or for a multiple of that.
    """

    kind: Literal["grant", "neglect", "wish", "order", "run", "runs"]
    module: int = ANY
    factor: Factor = "one"
    shape: Shape = FLAT
    clock: Clock = "age"
    order: tuple[int, ...] = ()
    length: int = 0
    delay: Delay = NOW


def is_deadline(term: Term) -> bool:
    sudden = term.shape.form in ("step", "pulse") and term.shape.steps >= SHORTEST_DEADLINE
    return sudden and (term.kind, term.factor) == ("neglect", "one")


def completes(kind: str, length: int, run: Any) -> Any:
    return run == length if kind == "run" else run % length == 0


class Rule(NamedTuple):
    """A term, and the reward that one unit of it brings."""

    term: Term
    weight: float
    evidence: float  # in nats, against a weight of zero
    # The weight and the sum of squares from when the log last held enough of the term. They stand
    # in for the log once a rule is obeyed so well that its term never varies.
    anchor: float
    support: float


def surest_cause(rules: Iterable[Rule]) -> Rule | None:
    causes = (rule for rule in rules if rule.term.kind != "wish")
    return max(causes, key=lambda rule: rule.evidence, default=None)
