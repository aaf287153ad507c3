"""Tests a learner against the interface, as Gymnasium's `check_env` tests an environment."""

import json
import pickle
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from numbers import Integral
from operator import methodcaller
from typing import Any

import numpy as np

from mml_core.errors import MmlError, shown
from mml_core.sampling import stream
from mml_manager.learners import LEARNERS, Learner, Situation

MODULES, STEPS = 3, 120
REWARDS = (0.0, 0.0, 1.0, 1.0, -1.0, 0.25, 1e6)

Build = Callable[[], Learner]


def check_learner(learner: type[Learner] | str, **options: Any) -> None:
    """Runs a learner through all that an arbiter may do with it, in about a second.

    It checks the interface, and not whether the learner learns well.

    Args:
        learner: A subclass of `Learner`, or a learner's name.
        **options: Its options, for three modules. By default, its `example_options`.

    Raises:
        MmlError: For the first rule that the learner breaks. The message says the rule and what
            happened. If the learner itself raised an exception, that is the error's cause.
    """
    kind = LEARNERS.find(learner) if isinstance(learner, str) else learner
    if not LEARNERS.fits(kind):
        raise MmlError(f"check_learner takes {LEARNERS.wanted}, not {shown(repr(kind))}")

    def build() -> Learner:
        return kind(MODULES, stream(0, "arbiter"), **{**kind.example_options, **options})

    for rule, check in RULES.items():
        try:
            check(build)
        except Exception as error:
            found = error if isinstance(error, _RuleError) else f"it raised {error!r}"
            raise MmlError(f"{kind.__name__} must {rule}, but {found}") from error


class _RuleError(Exception):
    """Its message ends a sentence that begins with the rule."""


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise _RuleError(otherwise)


def _exercise(learner: Learner, seed: int = 0) -> list[int | None]:
    """Its choices, while modules ask at random, guarantees overrule, and rewards come at will."""
    rng = stream(seed, "learner check")
    choices: list[int | None] = []
    learner.reward(1.0)  # before any grant
    for _ in range(STEPS):
        activity, *optional = rng.random((5, learner.modules))
        activity *= rng.random(learner.modules) < 0.7
        optional[-1] = 10 ** (2 * optional[-1] - 1)  # an importance is from 0.1 to 10
        hints, context, costs, importance = (v if rng.random() < 0.5 else None for v in optional)
        task = (None, "dock", "patrol")[len(choices) * 3 // STEPS]
        situation = Situation(activity, hints, context, costs, task, importance)
        before, asking = pickle.dumps(situation), activity.nonzero()[0].tolist()
        held = bool(asking) and rng.random() < 0.1
        granted = asking[0] if held else learner.choose(situation) if asking else None
        is_number = isinstance(granted, Integral) and not isinstance(granted, bool)
        _require(
            granted is None or (is_number and granted in asking),
            f"it chose {granted!r} when the modules {asking} asked",
        )
        choices.append(granted)
        if rng.random() < 0.2 and not held:
            granted = asking[-1] if asking else None
        learner.record(situation, granted, held)
        _require(pickle.dumps(situation) == before, "it changed the situation's arrays")
        for _ in range(rng.integers(3)):
            learner.reward(float(rng.choice(REWARDS)))
        while rng.random() < 0.1:
            learner.end_episode()
    return choices


def _trained(build: Build) -> Learner:
    _exercise(learner := build())
    return learner


def _stored(learner: Learner) -> Any:
    return json.loads(json.dumps(learner.state(), allow_nan=False, default=methodcaller("tolist")))


def _builds(build: Build) -> None:
    learner = build()
    _require({"modules", "rng", "frozen"} <= vars(learner).keys(), "it did not call it")


def _repeats(build: Build) -> None:
    _require(_exercise(build()) == _exercise(build()), "one seed gave two series of choices")


def _explains(build: Build) -> None:
    for learner in (build(), _trained(build)):
        worth, reasons = learner.worth(), learner.reasons(["a", "b", "c"])
        is_array = isinstance(worth, np.ndarray) and worth.shape == (MODULES,)
        _require(is_array and np.isfinite(worth).all(), f"`worth` gave {worth!r}")
        are_texts = isinstance(reasons, list) and all(isinstance(each, str) for each in reasons)
        _require(are_texts, f"`reasons` gave {reasons!r}")


def _grows(build: Build) -> None:
    learner = _trained(build)
    learner.add_module()
    _require(learner.modules == MODULES + 1, "it did not call `super().add_module()`")
    _exercise(learner, seed=1)
    _require(len(learner.worth()) == MODULES + 1, "`worth` left the new module out")


def _restores(build: Build) -> None:
    for learner in (build(), _trained(build)):
        restored = build()
        restored.restore(_stored(learner))
        _require(np.allclose(restored.worth(), learner.worth()), "`worth` then differed")
        _require(_stored(restored) == _stored(learner), "`state` then differed")
        _exercise(restored, seed=1)


def _refuses_damage(build: Build) -> None:
    state = _stored(_trained(build))
    for damaged in ({}, dict.fromkeys(state), dict.fromkeys(state, "text")):
        with suppress(KeyError, TypeError, ValueError):
            build().restore(damaged)


def _freezes(build: Build) -> None:
    learner = _trained(build)
    learner.frozen, worth = True, learner.worth().copy()
    _exercise(learner, seed=1)
    _require(np.array_equal(worth, learner.worth()), "`worth` changed")


def _copies(build: Build) -> None:
    learner = _trained(build)
    state = _stored(learner)
    _exercise(deepcopy(learner), seed=1)
    _require(state == _stored(learner), "the original changed with its copy")


RULES: dict[str, Callable[[Build], object]] = {
    "take `modules`, `rng` and its options, and call `super().__init__`": _builds,
    "choose a module that asks, or None, and accept any grant, reward and episode": _trained,
    "draw only from `self.rng`, and share nothing between instances": _repeats,
    "give an array of one finite `worth` for each module, and a list of `reasons`": _explains,
    "make room for a module in `add_module`": _grows,
    "give its `state` as finite JSON values or arrays, and `restore` it": _restores,
    "raise only KeyError, TypeError or ValueError for a damaged state": _refuses_damage,
    "learn nothing while `frozen` is set": _freezes,
    "survive `copy.deepcopy`, by which the arbiter rehearses its choices": _copies,
}
