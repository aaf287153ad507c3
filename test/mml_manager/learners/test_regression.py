"""The default learner on frequent reward, through the arbiter."""

import json
import math
import re
from collections import Counter
from functools import partial

import numpy as np
import pytest

from mml_bench.benches import noise, sequence
from mml_core.errors import MmlError
from mml_manager import Arbiter
from mml_manager.learners.staleness import hyperparameters as hyper
from mml_manager.learners.staleness.terms import Effect, Term

NAMES = list("abcde")
EVERYONE = dict.fromkeys(NAMES, 1.0)
unbounded = partial(Arbiter, max_wait_factor=None)


def train(arbiter, reward_of, steps, sigma=0.2, seed=0, **known):
    """The grants as one string. `reward_of` gets those so far."""
    granted = ""
    for error in np.random.default_rng(seed).normal(0, sigma, steps):
        granted += arbiter.grant(dict.fromkeys(arbiter.modules, 1.0), **known)
        arbiter.reward(reward_of(granted) + error)
    return granted


def rewards_for(name):
    return lambda granted: float(granted[-1] == name)


def waited(name, granted):
    return len(granted) - 1 - granted.rfind(name)


def run_of(name, granted):
    return len(granted) - len(granted.rstrip(name))


def found(arbiter):
    return {(f.kind, "".join(f.modules)): f for f in arbiter.learner.findings(arbiter.modules)}


def test_a_finding_has_an_interval_that_holds_the_truth():
    arbiter = unbounded(NAMES)
    assert "not yet shown" in arbiter.table()
    assert train(arbiter, rewards_for("b"), 400)[-200:].count("b") > 180
    finding = found(arbiter)["grant", "b"]
    assert 0.75 < finding.low < 1 < finding.high < 1.25
    assert arbiter.strategy().worth["b"] == pytest.approx(1, abs=0.1)


def test_a_deadline_is_met_just_in_time_and_named():
    arbiter = unbounded(NAMES)
    train(arbiter, lambda g: (g[-1] == "b") - 2 * (waited("d", g) >= 7), 800)
    shares = arbiter.wanted_shares()
    assert shares["d"] == pytest.approx(1 / 7, abs=0.02)
    assert shares["b"] > 0.75
    assert re.search(r"-[\d.]+ ± .* d has had no grant for (exactly )?7 steps", arbiter.table())


def test_costs_of_staleness_give_the_square_root_rule():
    arbiter = unbounded(NAMES[:3])
    train(arbiter, lambda g: -9 * waited("a", g) - waited("b", g) - waited("c", g), 800)
    assert arbiter.wanted_shares() == pytest.approx({"a": 0.6, "b": 0.2, "c": 0.2}, abs=0.11)


def test_a_late_reward_is_credited_to_its_cause():
    arbiter = unbounded(NAMES)
    assert train(arbiter, lambda g: g[-8:-7] == "c", 600)[-200:].count("c") > 170
    assert "7 steps later" in arbiter.table()


def test_reward_on_a_timer_is_spread_over_the_steps_since_the_last():
    arbiter, granted = unbounded(NAMES), ""
    for step in range(1, 1500):
        granted += arbiter.grant(EVERYONE)
        if not step % 12:
            arbiter.reward(100 + granted[-12:].count("e"))
    assert granted[-300:].count("e") > 240


def test_a_run_is_found_though_round_robin_never_earns_anything():
    arbiter, granted = unbounded(NAMES), ""
    for _ in range(2500):
        granted += arbiter.grant(EVERYONE)
        if granted[-1] == "c" and not run_of("c", granted) % 4:
            arbiter.reward(1)
    assert granted[-200:].count("c") > 160


def test_a_hidden_order_is_learned_in_tens_of_episodes(monkeypatch):
    monkeypatch.setattr(sequence, "EPOCHS_PER_GOAL", 100)
    firsts = [sequence._rewards("default", seed, 4)[0] for seed in range(4)]
    assert np.mean([sequence.epochs_to_learn(rewards > 0) for rewards in firsts]) < 65


@pytest.mark.parametrize("signal", ["requests", "hints"])
def test_a_graded_signal_counts_where_reward_bears_it_out(signal):
    arbiter, rng, earned = unbounded(NAMES), np.random.default_rng(0), []
    for _ in range(800):
        levels = dict(zip(NAMES, rng.uniform(0.01, 1, 5).tolist(), strict=True))
        earned.append(levels[arbiter.grant(**{"requests": EVERYONE, signal: levels})])
        arbiter.reward(earned[-1])
    assert np.mean(earned[-300:]) > 0.78  # the largest of five has a mean of 0.83


def test_a_request_that_foretells_reward_is_not_taken_for_its_cause():
    arbiter, rng = unbounded(NAMES), np.random.default_rng(0)
    for asks in rng.random(800) < 0.3:
        arbiter.grant(dict(EVERYONE, a=float(asks)))
        arbiter.reward(asks + rng.normal(0, 0.2))
    assert [kind for kind, _ in found(arbiter)] == ["activity sign"]


def test_drift_is_no_evidence():
    assert noise.play("default", 0, 0.95, 2000) == {
        "runs_with_a_finding": 0,
        "share_error": pytest.approx(0, abs=10),
    }


def test_without_reward_it_is_round_robin_and_then_stays_fair():
    ours, plain = unbounded(NAMES), Arbiter(NAMES, "round-robin")
    for asks in np.random.default_rng(0).random((1000, 5)) < 0.6:
        requests = dict(zip(NAMES, asks.tolist(), strict=True))
        assert ours.grant(requests) == plain.grant(requests)
    counts = Counter(ours.grant(EVERYONE) for _ in range(2000))
    assert min(counts.values()) > 380


@pytest.mark.parametrize(("when", "huge"), [(3, 1e12), (300, -1e12)])
def test_one_huge_reward_does_not_poison_it(when, huge):
    granted = train(unbounded(NAMES), lambda g: huge if len(g) == when else g[-1] == "d", 700)
    assert granted[-200:].count("d") > 160


def test_it_follows_a_change_and_a_module_that_joins():
    arbiter = unbounded(NAMES)
    train(arbiter, rewards_for("a"), 800)
    assert train(arbiter, rewards_for("b"), 250, seed=1)[-100:].count("b") > 75
    arbiter.add_module("f")
    granted = train(arbiter, lambda g: {"b": 1, "f": 2}.get(g[-1], 0), 400, seed=2)
    assert granted[-100:].count("f") > 75


def test_what_held_before_a_change_goes_into_the_library():
    def shelved(use_library):
        arbiter = unbounded(NAMES, use_library=use_library)
        rng, granted = np.random.default_rng(0), ""
        for goal in ["cadb"] * 60 + ["ebca"] * 100:  # another's grants, which often make the order
            for name in [*rng.choice(NAMES, 4).tolist(), *rng.choice(["cadb", "ebca"])]:
                granted += name
                arbiter.record(arbiter.situation(EVERYONE), name)
                arbiter.reward(4.0 * granted.endswith(goal))
        return set(arbiter.learner.regression.library)

    assert (0, 3, 1) in [term.modules[-3:] for term in shelved(True)]
    assert not shelved(False)


def test_an_effect_from_the_library_is_tried_again_and_restored():
    def successes(library):
        arbiter = unbounded(NAMES)
        arbiter.learner.regression.library = library
        return train(arbiter, lambda g: 4.0 * g.endswith("dbca"), 250).count("dbca")

    assert successes({Term("order", 0, (3, 1, 2, 0)): Effect(0.25, 4, 0.1)}) > 5 + successes({})


def test_each_task_has_its_own_needs_and_a_new_one_starts_from_what_they_share():
    arbiter = unbounded(NAMES)
    for task in "ab" * 3:
        reward_of = lambda g, task=task: (g[-1] == task) - 2 * (waited("e", g) >= 4)  # noqa: E731
        train(arbiter, reward_of, 150, task=task)
    for task in "ab":
        assert arbiter.wanted_shares(task)[task] > 0.65
    assert arbiter.wanted_shares("new")["e"] >= 0.24
    assert "In task 'a'" in arbiter.table()
    assert "(wanted in task 'b')" in arbiter.table()


def test_tasks_and_histories_are_bounded(monkeypatch):
    monkeypatch.setattr(hyper, "MOST_STEPS", 200)
    arbiter = unbounded(NAMES)
    for task in range(130):
        train(arbiter, rewards_for("a"), 7, task=str(task))
    granted = train(arbiter, rewards_for("b"), 900, task="one more")
    tasks = arbiter.learner.tasks()
    assert len(tasks) == 101
    assert sum(tasks.values()) < 4 * 200 + 130
    assert granted[-100:].count("b") > 60


@pytest.mark.parametrize("task", [3, b"dock", "x" * 1001])
def test_a_task_needs_a_name(task):
    with pytest.raises(MmlError, match="task's name must be text"):
        Arbiter(NAMES).grant(EVERYONE, task=task)


def test_under_a_budget_it_goes_by_the_reward_for_the_cost():
    costs = dict(EVERYONE, a=9.0)
    equal = Counter(train(unbounded(NAMES), lambda g: 2.0, 500, costs=costs))
    assert 0 < 1.5 * equal["a"] < equal["b"]
    granted = train(unbounded(NAMES), lambda g: {"a": 3, "b": 2}.get(g[-1], 1), 600, costs=costs)
    assert granted[-200:].count("b") > 160


@pytest.mark.parametrize("cost", [math.inf, 1e4])
def test_a_module_that_costs_without_end_is_seldom_granted(cost):
    with np.errstate(all="raise", under="ignore"):
        granted = train(unbounded(NAMES), lambda g: 2.0, 400, costs=dict(EVERYONE, a=cost))
    assert granted.count("a") < 30


@pytest.mark.parametrize(("slow", "quick"), [(-0.5, -1.0), (0.2, 0.5)])
def test_with_run_times_it_goes_by_the_reward_of_a_step(slow, quick):
    arbiter = unbounded(NAMES, run_times={"a": 8})
    granted = train(arbiter, lambda g: slow if g[-1] == "a" else quick, 1200)
    assert (granted[-500:].count("a") > 250) == (slow > quick)


def test_reward_may_come_before_the_first_module():
    arbiter = unbounded([])
    for step in range(60):
        assert arbiter.grant({}, costs={}) is None
        arbiter.reward(step % 3)
    for name in NAMES:
        arbiter.add_module(name)
    assert train(arbiter, rewards_for("c"), 300)[-100:].count("c") > 70


def watch(seed, steps, gain):
    """An arbiter that has only seen another's random grants."""
    pupil, rng = unbounded(NAMES), np.random.default_rng(seed)
    for name in rng.choice(NAMES, steps).tolist():
        pupil.record(pupil.situation(EVERYONE), name)
        pupil.reward(gain * (name == "b") + rng.normal())
    return pupil


def test_the_evidence_of_several_robots_adds_up():
    first, *others = robots = [watch(seed, 60, 0.8) for seed in range(8)]
    assert [key for robot in robots for key in found(robot)] in ([], [("grant", "b")])
    for other in others:
        first.add_evidence(other)
    assert set(found(first)) == {("grant", "b")}
    assert sum(first.grants.values()) == 480
    with pytest.raises(MmlError, match="same list of modules"):
        first.add_evidence(unbounded(NAMES[:4]))


def test_restarts_lose_no_evidence(tmp_path):
    arbiter, rng = unbounded(NAMES), np.random.default_rng(0)
    for _ in range(12):
        for name in rng.choice(NAMES, 40).tolist():
            arbiter.record(arbiter.situation(EVERYONE), name)
            arbiter.reward(0.8 * (name == "b") + rng.normal())
        arbiter.save(tmp_path / "s.json")
        saved, arbiter = arbiter, Arbiter.load(tmp_path / "s.json")
        assert arbiter.strategy() == saved.strategy()
    assert set(found(arbiter)) == {("grant", "b")}


def test_frozen_it_keeps_what_it_learned():
    arbiter = unbounded(NAMES)
    train(arbiter, rewards_for("b"), 300)
    arbiter.learner.frozen = True
    before = arbiter.strategy().state["regression"]
    assert train(arbiter, rewards_for("e"), 300).count("b") > 280
    train(arbiter, rewards_for("e"), 20, task="new")
    assert arbiter.strategy().state["regression"] == before


@pytest.mark.parametrize(
    "damage",
    [
        {"weights": [[["grant", 0, [5]], 1]]},
        {"weights": [[["order", 0, [0]], 1]]},
        {"weights": [[["deadline", 1, [0]], 1]]},
        {"inherited": [[["gift", 0, []], [1, 1, 1]]]},
        {"effects": [[["grant", 0, [1]], [2, 1, 1]]]},
        {"timing": [-1, 1, False]},
        {"log": "AAAA"},
        {"tasks": []},
        {"steps": 99},
        {"steps": 10**12},
    ],
)
def test_a_damaged_strategy_is_refused(damage, tmp_path):
    arbiter, path = unbounded(NAMES), tmp_path / "s.json"
    train(arbiter, rewards_for("c"), 20)
    arbiter.save(path)
    stored = json.loads(path.read_text())
    regression = stored["state"]["regression"]
    (regression if damage.keys() < regression.keys() else regression["tasks"][0]).update(damage)
    path.write_text(json.dumps(stored))
    with pytest.raises(MmlError, match=r"s\.json is damaged"):
        Arbiter.load(path)


@pytest.mark.parametrize("seed", range(12))
def test_any_stream_of_calls_leaves_a_strategy_that_loads(seed, tmp_path):
    rng = np.random.default_rng(seed)
    arbiter = unbounded(NAMES[: rng.integers(1, 6)], seed=seed)
    unit, asking, rewarding, ending = 10.0 ** rng.integers(-200, 13), *rng.random(3) ** [0.5, 2, 4]
    for step in range(400):
        some = [
            dict(zip(arbiter.modules, rng.random(9) * (rng.random(9) < asking), strict=False))
            for _ in range(rng.integers(1, 5))
        ]
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            winner = arbiter.grant(*some, task=str(step // 30 % (1 + seed % 3)))
            if rng.random() < rewarding:
                arbiter.reward(unit * ((winner == "a") - (seed % 2) * rng.random()))
            if rng.random() < ending:
                arbiter.end_episode()
            arbiter.learner.frozen = step % 100 > 90
        assert some[0][winner] > 0 if winner else not any(some[0].values())
        if step % 250 == 100:
            arbiter.add_module(str(step))
    arbiter.save(tmp_path / "s.json")
    assert Arbiter.load(tmp_path / "s.json").strategy() == arbiter.strategy()


def test_a_reward_counts_the_same_just_before_and_just_after_the_end():
    def grants(is_after):
        arbiter, granted = unbounded(NAMES), ""
        for _ in range(40):
            granted += "".join(arbiter.grant(EVERYONE) for _ in range(12))
            calls = [partial(arbiter.reward, granted[-12:].count("b")), arbiter.end_episode]
            for call in calls[:: -1 if is_after else 1]:
                call()
        return granted

    assert grants(True) == grants(False)
    assert grants(True)[-120:].count("b") > 80
