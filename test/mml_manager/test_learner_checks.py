import random
import runpy
import threading
from pathlib import Path

import numpy as np
import pytest

from mml_core.errors import MmlError
from mml_manager import Learner, check_learner
from mml_manager.learners import BUILT_IN

Bandit = runpy.run_path(str(Path(__file__).parents[2] / "examples/my_lab/my_lab.py"))["Bandit"]


class Loudest(Learner):
    def choose(self, situation):
        return situation.activity.argmax()


@pytest.mark.parametrize("learner", [*BUILT_IN, Bandit, Loudest])
def test_our_learners_and_the_manuals_pass(learner):
    check_learner(learner)


def with_a_lock(self, modules, rng):
    Bandit.__init__(self, modules, rng)
    self.lock = threading.Lock()


def erases_activity(self, situation, granted, held):
    situation.activity[:] = 0


@pytest.mark.parametrize(
    ("method", "wrong", "said"),
    [
        ("__init__", lambda self, modules, rng: None, "super"),
        ("__init__", lambda self, modules, rng, rate: None, "missing.*rate"),
        ("__init__", with_a_lock, "deepcopy"),
        ("choose", lambda self, situation: 0, "chose 0 when"),
        ("choose", lambda self, situation: float(situation.activity.argmax()), r"chose \d\.0"),
        ("choose", lambda self, situation: int(situation.hints.argmax()), "accept any grant"),
        ("choose", lambda self, s: random.choice(s.activity.nonzero()[0]), "self.rng"),
        ("record", lambda self, s, granted, held: s.importance or 1, "ValueError"),
        ("record", erases_activity, "changed the situation"),
        ("record", lambda self, situation, granted, held: granted + 1, "TypeError"),
        ("worth", lambda self: [0.0] * self.modules, "`worth` gave"),
        ("reasons", lambda self, names: "words", "`reasons` gave"),
        ("add_module", Learner.add_module, "add_module"),
        ("state", lambda self: {"values": np.full(3, np.nan)}, "finite JSON"),
        ("restore", lambda self, state: None, "`worth` then differed"),
        (
            "restore",
            lambda self, s: setattr(self, "values", np.array(s["values"].copy())),
            "damaged",
        ),
        ("reward", lambda self, value: self.values.fill(self.values[0] + value), "frozen"),
    ],
)
def test_each_kind_of_mistake_is_named(method, wrong, said):
    with pytest.raises(MmlError, match=f"^Faulty must.*{said}"):
        check_learner(type("Faulty", (Bandit,), {method: wrong}))


def test_options_reach_the_learner_and_an_instance_is_refused():
    with pytest.raises(MmlError, match="schedule"):
        check_learner("fixed", schedule=[7])
    with pytest.raises(MmlError, match=r"takes a subclass of mml_manager\.Learner"):
        check_learner(Loudest(3, np.random.default_rng()))
