import math
from collections import Counter

import numpy as np
import pytest

from mml_manager import Arbiter

NAMES = ["a", "b", "c"]
EVERYONE = dict.fromkeys(NAMES, 1.0)


def after(grants, **options):
    arbiter = Arbiter(NAMES, learner="mml", **options)
    arbiter.learner.time_constants[:] = 0.5
    for name in grants:
        arbiter.record(arbiter.situation(EVERYONE), name)
    return arbiter


def test_a_reward_moves_weights_towards_it_and_hastens_the_transitions_made():
    arbiter = after(["a", "b"], alpha=0.1, beta=0.1, gamma=0.5, regulation=0)
    arbiter.reward(2.0)
    assert arbiter.learner.weights == pytest.approx([1.025, 1.05, 1.0])
    expected = np.full((3, 3), 0.5)
    expected[0, 1] = 0.3
    assert arbiter.learner.time_constants == pytest.approx(expected)


def test_regulation_slows_learning_as_reward_rises():
    arbiter = after(["a"])
    arbiter.reward(2.0)
    assert arbiter.learner.weights[0] - 1 == pytest.approx(0.05 * math.exp(-3 * 1.02))


def test_weights_and_time_constants_stay_in_bounds():
    arbiter = after(["a", "b"], regulation=0)
    arbiter.reward(-1000.0)
    assert arbiter.learner.weights.tolist() == [0.05, 0.05, 1.0]
    assert arbiter.learner.time_constants.max() == 1.0


def test_self_inhibition_releases_the_resource_to_the_least_inhibited():
    arbiter = after(["a"])
    arbiter.learner.time_constants[0] = [1.0, 1.0, 0.9]
    assert [arbiter.grant(EVERYONE) for _ in range(2)] == ["a", "c"]


def test_softmax_draws_by_the_boltzmann_distribution():
    arbiter = after([], temperature=0.5)
    situation = arbiter.situation({"a": 1.0, "b": 0.5})
    counts = Counter(arbiter.suggest(situation) for _ in range(3000))
    assert counts["a"] / counts["b"] == pytest.approx(math.e, rel=0.15)


def test_nothing_is_credited_across_an_episodes_end_or_while_frozen():
    ended, frozen = after(["a"]), after(["a"])
    ended.end_episode()
    ended.grant({})
    frozen.learner.frozen = True
    for arbiter in (ended, frozen):
        arbiter.reward(5.0)
        assert arbiter.learner.weights.tolist() == [1, 1, 1]


def test_a_reward_just_after_the_end_of_an_episode_belongs_to_it():
    before, after = (Arbiter(["a", "b", "c"], "mml") for _ in range(2))
    for arbiter in (before, after):
        for name in "ab":
            arbiter.record(arbiter.situation({name: 1}), name)
    before.reward(2.0)
    before.end_episode()
    after.end_episode()
    after.reward(2.0)
    assert after.strategy() == before.strategy()
    assert after.strategy().worth["a"] > 1
