import json
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mml_core.errors import MmlError
from mml_manager import Arbiter

NAMES = ["faces", "hands", "explore"]
EVERYONE = dict.fromkeys(NAMES, 1.0)
LEARNERS = ["default", "mml", "random", "round-robin"]
activity = st.sampled_from([0, 0.0, 0.2, 1, 7.0, -1.0, math.nan, math.inf])
step = st.tuples(st.dictionaries(st.sampled_from(NAMES), activity), st.floats(-1e300, 1e300))


def trained(learner, epochs=50):
    arbiter = Arbiter(NAMES, learner=learner)
    for _ in range(epochs):
        granted = [arbiter.grant(EVERYONE) for _ in range(2)]
        arbiter.reward(1.0 if "hands" in granted else -1.0)
        arbiter.end_episode()
    return arbiter


@pytest.mark.parametrize("learner", LEARNERS)
@given(st.lists(step, max_size=30))
def test_the_winner_asked_and_nobody_wins_only_if_nobody_asks(learner, steps):
    arbiter = Arbiter(NAMES, learner=learner)
    for requests, reward in steps:
        asking = [name for name, value in requests.items() if value > 0]
        assert arbiter.grant(requests) in (asking or [None])
        arbiter.reward(reward)
    json.dumps(arbiter.strategy().state, allow_nan=False)


def test_round_robin_takes_turns_and_skips_the_silent():
    arbiter = Arbiter(NAMES, learner="round-robin")
    assert [arbiter.grant(EVERYONE) for _ in range(4)] == [*NAMES, "faces"]
    assert arbiter.grant({"faces": 1, "explore": 1}) == "explore"
    assert arbiter.grant(EVERYONE) == "hands"


def test_random_replays_frequencies():
    arbiter = Arbiter(NAMES, learner="random", frequencies=[3, 1, 0])
    counts = Counter(arbiter.grant(EVERYONE) for _ in range(2000))
    assert counts["faces"] == pytest.approx(1500, abs=80)
    assert counts["explore"] == 0


def test_numpy_options_are_saved_and_a_module_that_joins_gets_its_share(tmp_path):
    Arbiter(NAMES, learner="random", frequencies=np.array([1, 1, 1])).save(tmp_path / "s.json")
    arbiter = Arbiter.load(tmp_path / "s.json")
    arbiter.add_module("late", run_time=2)
    assert [arbiter.grant({"late": 1}), arbiter.grant({"late": 1, "faces": 1})] == ["late"] * 2


def test_a_fixed_schedule_starts_again_in_each_episode():
    arbiter = Arbiter(NAMES, learner="fixed", schedule=[2, 0, 0])
    assert [arbiter.grant(EVERYONE) for _ in range(4)] == ["explore", "faces", "faces", "explore"]
    arbiter.end_episode()
    assert arbiter.grant(EVERYONE) == "explore"


def test_a_grant_is_held_for_its_run_time_while_the_module_asks():
    arbiter = Arbiter(NAMES, learner="round-robin", run_times={"faces": 2, "hands": 3})
    assert [arbiter.grant(EVERYONE) for _ in range(3)] == ["faces", "faces", "hands"]
    assert arbiter.grant({"faces": 1, "explore": 1}) == "explore"


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_loaded_strategy_saves_as_the_same_file(learner, tmp_path):
    trained(learner).save(tmp_path / "first.json")
    Arbiter.load(tmp_path / "first.json").save(tmp_path / "second.json")
    assert (tmp_path / "second.json").read_text() == (tmp_path / "first.json").read_text()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: "", "not JSON"),
        (lambda text: text[:60], "not JSON"),
        (lambda text: "[" * 100_000, "not JSON"),
        (lambda text: text.replace('"version": 4', '"version": "4"'), "whole number"),
        (lambda text: "[]", "not a strategy"),
        (lambda text: text.replace('"version": 4', '"version": 99'), "version 99"),
        (lambda text: text.replace('"weights"', '"weighs"'), "lacks 'weights'"),
        (lambda text: text.replace('"weights": [', '"weights": [1, '), "3 finite numbers"),
        (lambda text: text.replace('"mml",', '"nnl",'), "Unknown learner"),
        (lambda text: text.replace('"options": {}', '"options": {"alfa": 1}'), "alfa"),
        (lambda text: text.replace('"options": {}', '"options": {"alpha": "x"}'), "alpha"),
        (lambda text: text.replace('"modules"', '"module"'), "modules"),
    ],
)
def test_a_damaged_strategy_is_refused_with_the_file_and_the_cause(damage, cause, tmp_path):
    path = tmp_path / "strategy.json"
    trained("mml").save(path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(MmlError, match=rf"strategy\.json.*{cause}"):
        Arbiter.load(path)


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda: Arbiter(["a", "a"]), "twice"),
        (lambda: Arbiter(NAMES, run_times={"faces": 2.5}), "whole number"),
        (lambda: Arbiter("faces"), "list of names"),
        (lambda: Arbiter(map(str, range(10**9))), "at most 1000"),
        (lambda: Arbiter(NAMES, learner="round_robin"), "Did you mean 'round-robin'"),
        (lambda: Arbiter(NAMES, learner="fixed", schedule=[3]), "schedule"),
        (lambda: Arbiter(NAMES, learner="random", frequencies=[1]), "3 finite numbers"),
        (lambda: Arbiter(NAMES).grant({"face": 1}), "Did you mean 'faces'"),
        (lambda: Arbiter(NAMES).reward(math.nan), "finite"),
    ],
)
def test_misuse_names_the_cause(misuse, cause):
    with pytest.raises(MmlError, match=cause):
        misuse()
