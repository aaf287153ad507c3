"""The wait bound of the library."""

import random
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mml_core.errors import MmlError
from mml_manager import Arbiter, Learner


class Greedy(Learner):
    def choose(self, situation):
        return int(np.argmax(situation.activity > 0))


def everyone(names):
    return dict.fromkeys(names, 1.0)


def trained(**keys):
    arbiter = Arbiter(["a", "b", "c", "d"], **keys)
    grants = []
    for _ in range(1500):
        grants.append(arbiter.grant(everyone("abcd")))
        arbiter.reward(float(grants[-1] == "a"))
    return arbiter, "".join(grants)


def longest_wait(grants, name):
    return max(map(len, grants.split(name)))


def test_the_default_learner_is_bounded_unless_that_is_lifted():
    assert max(longest_wait(trained()[1], name) for name in "bcd") <= 12
    assert max(longest_wait(trained(max_wait_factor=None)[1], name) for name in "bcd") > 12


def test_other_learners_are_bounded_only_when_asked():
    assert set(trained(learner=Greedy)[1]) == {"a"}
    assert longest_wait(trained(learner=Greedy, max_wait_factor=2)[1], "d") == 6


def test_it_takes_only_the_turns_it_needs_and_spreads_them_out():
    names = [f"m{number}" for number in range(21)]
    arbiter = Arbiter(names, Greedy, max_wait_factor=4)
    late = [arbiter.grant(everyone(names)) == "m0" for _ in range(2000)][400:]
    assert sum(late) / len(late) == pytest.approx(0.75, abs=0.01)
    assert max(len(list(run)) for favoured, run in groupby(late) if not favoured) == 1


def test_a_module_that_joins_a_frozen_strategy_is_served_within_a_round(tmp_path):
    trained()[0].save(tmp_path / "strategy.json")
    arbiter = Arbiter.load(tmp_path / "strategy.json")
    arbiter.learner.frozen = True
    arbiter.add_module("e")
    grants = "".join(arbiter.grant(everyone("abcde")) for _ in range(200))
    assert grants.index("e") < 5
    assert max(longest_wait(grants, name) for name in "abcde") <= 16


def test_a_lifted_bound_stays_lifted_in_a_saved_strategy(tmp_path):
    Arbiter(["a"], max_wait_factor=None).save(tmp_path / "strategy.json")
    assert Arbiter.load(tmp_path / "strategy.json").max_wait_factor is None


def test_a_module_that_asks_every_other_step_keeps_its_place():
    arbiter = Arbiter(["a", "b"], Greedy, max_wait_factor=4)
    grants = "".join(arbiter.grant({"a": 1, "b": step % 2}) for step in range(100))
    assert longest_wait(grants, "b") <= 9


@pytest.mark.parametrize("factor", [0, 0.5, float("nan"), "4", -1])
def test_a_factor_under_one_is_refused(factor):
    with pytest.raises(MmlError, match="max_wait_factor"):
        Arbiter(["a"], max_wait_factor=factor)


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.sampled_from([0.1, 0.5, 0.9, 1]), st.integers(1, 4)), min_size=2, max_size=9
    ),
    st.sampled_from([1, 1.5, 4]),
    st.sampled_from([Greedy, "random"]),
    st.integers(0, 99),
)
def test_no_module_that_keeps_asking_waits_past_the_bound(modules, factor, learner, seed):
    names, rng = [f"m{number}" for number in range(len(modules))], random.Random(seed)
    run_times = {name: steps for name, (_, steps) in zip(names, modules, strict=True)}
    arbiter = Arbiter(names, learner, run_times=run_times, max_wait_factor=factor)
    waited = dict.fromkeys(names, 0)
    for _ in range(300):
        asking = [n for n, (often, _) in zip(names, modules, strict=True) if rng.random() < often]
        winner = arbiter.grant(everyone(asking))
        for name in names:
            waited[name] = waited[name] + 1 if name in asking and name != winner else 0
            assert waited[name] <= factor * (sum(run_times.values()) - run_times[name])
