"""Times the gate's decisions as its node makes them, with learning on another thread."""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import psutil

from mml_core.sampling import stream
from mml_manager.gate.background import SWITCH_INTERVAL, BackgroundArbiter
from mml_manager.gate.config import Config
from mml_manager.gate.gate import Gate, new_arbiter

PERIOD = 0.02
DECISIONS = 1000
PACED_DECISIONS = 250
MILLION = 1_000_000


class Load:
    """Modules that all ask, of which one in five has a `max_wait` and one in five earns reward."""

    def __init__(
        self, kind: str, modules: int, learner: str, seed: int, clock: Callable[[], float]
    ) -> None:
        self.names = [f"m{number}" for number in range(modules)]
        keys: dict[str, Any] = {"output": "out", "period": PERIOD}
        own: dict[str, Any] = {"topic": "in", "timeout": 1e6}
        if kind == "budgeted":
            keys, own = {"budget": 1.0}, {"input": "in", "output": "out", "cost": PERIOD}
        keys["modules"] = dict.fromkeys(self.names, own)
        keys["modules"] |= dict.fromkeys(self.names[1::5], own | {"max_wait": 4 * modules * PERIOD})
        config = Config.model_validate({"resources": {"r": keys}, "learner": learner, "seed": seed})
        self.adviser = BackgroundArbiter(new_arbiter(config, "r"))
        self.gate = Gate(config, clock, advisers={"r": self.adviser})
        self.resource = self.gate.resources["r"]
        self._ask = self.gate.offer if kind == "budgeted" else self.gate.request
        self._earners, self._rng = set(self.names[::5]), stream(seed, "load")

    def ask(self) -> None:
        for name in self.names:
            self._ask("r", name, None)

    def give_reward(self) -> None:
        self.gate.reward((self.resource.holder in self._earners) + self._rng.normal(0, 0.3))

    def let_learner_finish(self) -> None:
        self.adviser.call(lambda arbiter: None).result()


def decision_milliseconds(kind: str, modules: int, learner: str, seed: int) -> np.ndarray:
    """Each whole `update` that makes one decision."""
    now, seconds = 0.0, list[float]()
    load = Load(kind, modules, learner, seed, lambda: now)
    while len(seconds) < DECISIONS:
        load.ask()
        before, began = load.resource.grants.total(), time.perf_counter()
        load.gate.update()
        took = time.perf_counter() - began
        if load.resource.grants.total() == before + 1:
            seconds.append(took)
        load.give_reward()
        load.let_learner_finish()
        now += PERIOD + 1e-9
    load.adviser.close()
    return 1000 * np.array(seconds)


def lateness_milliseconds(learner: str, seed: int, stall: float) -> np.ndarray:
    """In real time, with 200 modules: from when each decision is due until it has been made.

    With a `stall`, the learner also spins in Python for that many seconds on each reward.
    """
    load, late = Load("exclusive", 200, learner, seed, time.monotonic), list[float]()
    learn = load.adviser.arbiter.learner.reward

    def stalling(value: float) -> None:
        until = time.monotonic() + stall
        while time.monotonic() < until and len(late) < PACED_DECISIONS:
            pass
        learn(value)

    load.adviser.arbiter.learner.reward = stalling  # type: ignore[method-assign]
    usual = sys.getswitchinterval()
    sys.setswitchinterval(SWITCH_INTERVAL)
    load.ask()
    due = time.monotonic()
    while len(late) < PACED_DECISIONS:
        time.sleep(max(0.0, due - time.monotonic()))
        began = time.monotonic()
        wait = load.gate.update()
        late.append(time.monotonic() - due)
        due = began + wait + 1e-4
        load.give_reward()
    load.let_learner_finish()
    load.adviser.close()
    sys.setswitchinterval(usual)
    return 1000 * np.array(late)


def megabytes_over_a_million(seed: int) -> dict[str, float]:
    now, sizes = 0.0, {}
    load = Load("exclusive", 10, "default", seed, lambda: now)
    load.resource.adviser = load.adviser.arbiter  # without the thread, none is skipped
    load.ask()
    for decision in range(1, MILLION + 1):
        now += load.gate.update() + 1e-9
        load.give_reward()
        if decision in (MILLION // 10, MILLION):
            sizes[f"megabytes_after_{decision}"] = psutil.Process().memory_info().rss / 2**20
    load.adviser.close()
    return sizes
