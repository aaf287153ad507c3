"""The default learner over a robot's life: modules join, it restarts, and tasks never repeat."""

import pickle

import numpy as np
import pytest

from mml_core.errors import MmlError
from mml_manager import Arbiter
from mml_manager.learners.staleness import hyperparameters as hyper
from mml_manager.learners.staleness import terms

NAMES = list("abcd")


def grant(arbiter, **known):
    return arbiter.grant(dict.fromkeys(arbiter.modules, 1), **known)


def episode(arbiter, steps, reward, **known):
    grants = [grant(arbiter, **known) for _ in range(steps)]
    arbiter.reward(reward)
    arbiter.end_episode()
    return grants


def test_a_module_that_joins_is_not_the_cause_of_the_endings_before_it():
    arbiter, rng = Arbiter(NAMES), np.random.default_rng(0)
    for _ in range(50):
        episode(arbiter, rng.geometric(0.1), rng.choice([-1, 1]))
    arbiter.add_module("new")
    grants = [g for _ in range(10) for g in episode(arbiter, 10, rng.choice([-1, 1]))]
    assert not arbiter.learner.findings(arbiter.modules)
    assert grants.count("new") < 33


def test_a_module_that_joins_explains_no_reward_from_before():
    arbiter = Arbiter(NAMES)
    episode(arbiter, 10, 1, context=dict.fromkeys(NAMES, 0.5))
    arbiter.add_module("new")
    for family, steps in terms.CURVES:
        assert not arbiter.learner.regression.log.column(terms.Term(family, steps, (4,))).any()


@pytest.mark.parametrize("run_time", [0, 1.5, "2"])
def test_a_module_that_is_refused_has_not_joined(run_time):
    arbiter = Arbiter(NAMES)
    with pytest.raises(MmlError, match="run time"):
        arbiter.add_module("new", run_time)
    assert arbiter.modules == NAMES


def test_a_program_may_start_anew_for_each_episode(tmp_path):
    Arbiter(list("abcdef")).save(path := tmp_path / "strategy.json")
    successes = []
    for _ in range(50):
        arbiter, wait = Arbiter.load(path), 0
        for _ in range(20):
            wait = 0 if grant(arbiter) == "c" else wait + 1
            if wait == 4:
                break
        successes.append(wait < 4)
        arbiter.reward(1 if wait < 4 else -1)
        arbiter.end_episode()
        arbiter.save(path)
    assert np.mean(successes[-15:]) > 0.7  # round robin never succeeds


def test_it_can_be_saved_after_a_long_series_of_failures():
    arbiter = Arbiter(NAMES)
    for number in range(120):
        episode(arbiter, 2, 0.7 if number < 3 else -0.1)
        arbiter.learner.state()


def test_frozen_it_keeps_nothing_of_tasks_that_it_has_not_learned():
    arbiter = Arbiter(NAMES)
    episode(arbiter, 5, -1)
    arbiter.learner.frozen, sizes = True, []
    for number in range(20):
        episode(arbiter, 4, -1, task=f"goal {number}")
        sizes.append(len(pickle.dumps(arbiter)))
    assert sizes[-1] < sizes[0] + 1000


def test_the_endings_of_tasks_past_the_bound_add_up_in_one(monkeypatch, tmp_path):
    monkeypatch.setattr(hyper, "MOST_TASKS", 2)
    robots = [Arbiter(NAMES) for _ in range(3)]
    for number, robot in enumerate(robots):
        for task in "xy":
            episode(robot, 3, -1, task=f"{task}{number}")
    for other in robots[1:]:
        robots[0].add_evidence(other)
    robots[0].save(tmp_path / "strategy.json")
    tasks = Arbiter.load(tmp_path / "strategy.json").learner.hazards.tasks
    episodes = {task: outcomes.episodes for task, outcomes in tasks.items() if task}
    assert episodes == {"x0": 1, "y0": 1, "(other tasks)": 4}


@pytest.mark.parametrize(("stated", "present"), [(1, 0), (1e-300, 1e-300), (1e300, 1e100)])
def test_any_importance_that_all_share_gives_equal_turns(stated, present):
    arbiter, grants = Arbiter(NAMES, importance=dict.fromkeys(NAMES, stated)), []
    for _ in range(8):
        now = dict.fromkeys(NAMES, present)
        situation = arbiter.situation(dict.fromkeys(NAMES, 1), importance=now)
        grants.append(arbiter.suggest(situation))
        arbiter.record(situation, grants[-1])
    assert grants == 2 * NAMES
