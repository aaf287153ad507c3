import json
import math
import re
from collections import Counter

import numpy as np
import pytest

from mml_bench.benches import sequence
from mml_bench.benches.synthetic import play
from mml_core.errors import MmlError
from mml_manager import Arbiter

NAMES = list("abcde")
EVERYONE = dict.fromkeys(NAMES, 1.0)


def train(arbiter, pay, steps, **known):
    rng = np.random.default_rng(0)
    granted = []
    for _ in range(steps):
        granted.append(arbiter.grant(dict.fromkeys(arbiter.modules, 1.0), **known))
        arbiter.reward(pay(granted) + rng.normal(0, 0.2))
    return granted


def pays(name):
    return lambda granted: float(granted[-1] == name)


@pytest.mark.parametrize(
    "case",
    [
        "earners-late",
        "earners-lump",
        "fading-dense",
        "deadlines-dense",
        "alarms-dense",
        "slow-dense",
        "chain-dense",
        "graded-dense",
        "brief-dense",
        "earners-change",
        "earners-arrival",
        "together-exact",
    ],
)
def test_it_gets_most_of_the_way_from_round_robin_to_an_expert(case):
    plain, ours, expert = (play(case, m, 1, 4000)[1] for m in ("round-robin", "default", "expert"))
    assert (ours - plain) / (expert - plain) > 0.6


@pytest.mark.parametrize("case", ["equals-dense", "tight-exact"])
def test_it_loses_little_where_round_robin_is_best(case):
    plain, ours = (play(case, method, 1, 4000)[1] for method in ("round-robin", "default"))
    assert ours > plain - 0.1


@pytest.mark.parametrize("seed", range(4))
def test_trials_that_fail_whole_episodes_do_not_trap_it(seed):
    plain, ours = (play("allneeded-exact", m, seed, 3000)[1] for m in ("round-robin", "default"))
    assert ours > plain - 0.3


def test_modules_that_matter_only_together_are_named_and_stored(tmp_path):
    arbiter = play("together-exact", "default", 1, 4000)[2]
    arbiter.save(tmp_path / "s.json")
    loaded = Arbiter.load(tmp_path / "s.json")
    assert loaded.strategy() == arbiter.strategy()
    for each in (arbiter, loaded):
        assert "More reward when most turns go to" in each.table()
        assert sum(sorted(each.wanted_shares().values())[-3:]) > 0.55


@pytest.mark.parametrize("probe", [[[], 1], [[5], 1], [[-1], 1], [[0], 1e200], [[0]]])
def test_a_senseless_probe_is_refused(probe, tmp_path):
    path = tmp_path / "s.json"
    Arbiter(NAMES).save(path)
    stored = json.loads(path.read_text())
    stored["state"]["probes"] = [probe]
    path.write_text(json.dumps(stored))
    with pytest.raises(MmlError, match=r"s\.json is damaged.*probe"):
        Arbiter.load(path)


def test_a_hidden_order_is_learned_in_tens_of_episodes(monkeypatch):
    monkeypatch.setattr(sequence, "EPOCHS_PER_GOAL", 100)
    firsts = [sequence._rewards("default", seed, 4)[0] for seed in range(12)]
    assert np.mean([sequence.epochs_to_learn(rewards > 0) for rewards in firsts]) < 65


def test_without_reward_it_is_round_robin_and_then_stays_fair():
    ours, plain = Arbiter(NAMES), Arbiter(NAMES, "round-robin")
    for asks in np.random.default_rng(0).random((1000, 5)) < 0.6:
        requests = dict(zip(NAMES, asks.tolist(), strict=True))
        assert ours.grant(requests) == plain.grant(requests)
    counts = Counter(ours.grant(EVERYONE) for _ in range(3000))
    assert max(counts.values()) - min(counts.values()) <= 24


def test_noise_leaves_the_shares_near_equal():
    runs = [train(Arbiter(NAMES, seed=seed), lambda granted: 0.0, 2000) for seed in range(3)]
    assert sum(all(330 < run.count(name) < 470 for name in NAMES) for run in runs) >= 2


@pytest.mark.parametrize("when", [3, 300])
@pytest.mark.parametrize("huge", [1e12, -1e12])
@pytest.mark.parametrize("known", [{}, {"costs": EVERYONE}])
def test_one_huge_reward_does_not_poison_it(when, huge, known):
    def pay(granted):
        return huge if len(granted) == when else float(granted[-1] == "d")

    assert train(Arbiter(NAMES), pay, 900, **known)[-200:].count("d") > 150


def test_under_a_budget_the_cheaper_of_equal_earners_is_preferred():
    costs = dict(EVERYONE, a=9.0)
    counts = Counter(train(Arbiter(NAMES), lambda granted: 2.0, 500, costs=costs))
    assert 0 < 2 * counts["a"] < counts["b"]


@pytest.mark.parametrize(("slow", "quick"), [(-0.5, -1.0), (0.2, 0.5), (1.0, 0.5)])
def test_with_run_times_it_goes_by_the_reward_of_a_step(slow, quick):
    arbiter = Arbiter(NAMES, run_times={"a": 8})
    granted = train(arbiter, lambda g: slow if g[-1] == "a" else quick, 4000)
    assert (granted[-1500:].count("a") > 750) == (slow > quick)


def test_under_a_budget_it_still_finds_a_run():
    def pay(granted):
        run = len(granted) - len("".join(granted).rstrip("c"))
        return 0.2 + 3.0 * (run > 0 and run % 4 == 0)

    assert train(Arbiter(NAMES), pay, 4000, costs=EVERYONE)[-500:].count("c") > 250


@pytest.mark.parametrize("cost", [math.inf, 1e300, 1e4])
def test_a_module_that_costs_without_end_is_seldom_granted(cost):
    with np.errstate(all="raise", under="ignore"):
        granted = train(Arbiter(NAMES), lambda g: 2.0, 400, costs=dict(EVERYONE, a=cost))
    assert granted.count("a") < 30


@pytest.mark.parametrize("known", [{}, {"costs": {}}])
def test_reward_may_come_before_the_first_module(known):
    arbiter = Arbiter([])
    for step in range(60):
        assert arbiter.grant({}, **known) is None
        arbiter.reward(step % 3)
    for name in NAMES:
        arbiter.add_module(name)
    assert train(arbiter, pays("c"), 400)[-100:].count("c") > 50


def test_hints_and_memory_guide_it_before_reward_can():
    known = {"hints": {"a": 1.0, "b": 0.01}, "context": {"a": 0.5, "b": 0.5, "c": 0.5}}
    counts = Counter(train(Arbiter(NAMES), lambda granted: 0.0, 300, **known))
    assert counts["a"] > 3 * counts["b"]
    assert counts["c"] > 4 * counts["d"]
    deaf = Arbiter(NAMES, use_hints=False, use_context=False)
    assert min(Counter(train(deaf, lambda granted: 0.0, 300, **known)).values()) > 30


def test_it_learns_from_the_grants_of_another():
    pupil, rng = Arbiter(NAMES), np.random.default_rng(0)
    for name in rng.choice(NAMES, 300).tolist():
        pupil.record(pupil.situation(EVERYONE), name)
        pupil.reward(float(name == "b"))
    assert pupil.wanted_shares()["b"] > 0.9


def test_frozen_it_keeps_what_it_learned():
    arbiter = Arbiter(NAMES)
    train(arbiter, pays("b"), 300)
    arbiter.learner.frozen = True
    before = arbiter.strategy().state
    assert train(arbiter, pays("e"), 400).count("b") > 350
    assert arbiter.strategy().state == before


def test_a_returning_situation_is_restored_from_the_library():
    def successes_on_return(seed, use_library):
        arbiter = Arbiter(NAMES, seed=seed, use_library=use_library)
        for goal, steps in (("cadb", 900), ("ebca", 1200), ("cadb", 200)):
            granted = train(arbiter, lambda g, goal=goal: 4.0 * ("".join(g[-4:]) == goal), steps)
        return "".join(granted).count("cadb")

    with_library, without = (sum(successes_on_return(s, use) for s in range(3)) for use in (1, 0))
    assert with_library > 1.5 * without


def test_the_table_says_what_is_worth_what_and_why():
    arbiter = Arbiter(NAMES)
    train(arbiter, lambda g: float(g[-1] == "b") - 2 * ("d" not in g[-7:] and len(g) > 7), 800)
    shares, table = arbiter.wanted_shares(), arbiter.table()
    assert shares["d"] == pytest.approx(1 / 7, abs=0.02)
    assert shares["b"] > 0.75
    assert arbiter.strategy().worth["b"] == pytest.approx(1, abs=0.15)
    assert re.search("for each step in which d has had no grant for (exactly )?7 steps", table)


def test_reward_without_noise_is_explained_exactly():
    arbiter, ignored = Arbiter(NAMES[:3]), 0
    for _ in range(1000):
        winner = arbiter.grant(dict.fromkeys(NAMES[:3], 1))
        ignored = 0 if winner == "a" else ignored + 1
        arbiter.reward((winner == "b") - 3 * (ignored >= 5))
    weights = sorted(rule.weight for rule in arbiter.learner.knowledge.rules)
    assert weights == pytest.approx([-3, 1], abs=1e-3)


def test_a_small_file_carries_the_strategy_on(tmp_path):
    arbiter = Arbiter(NAMES)
    train(arbiter, pays("c"), 400)
    arbiter.save(tmp_path / "s.json")
    assert (tmp_path / "s.json").stat().st_size < 8000
    assert train(Arbiter.load(tmp_path / "s.json"), pays("c"), 100).count("c") > 70


@pytest.mark.parametrize(
    "damage",
    [
        {"term": {"kind": "grant", "module": 5}},
        {"term": {"kind": "runs", "module": 1}},
        {"term": {"kind": "order", "order": [0, 9]}},
        {"term": {"kind": "neglect", "module": 1, "shape": ["step", 0]}},
        {"term": {"kind": "grant", "module": 1, "delay": [5, 2]}},
        {"term": {"kind": "gift"}},
        {"anchor": 0},
        {"weight": "much"},
    ],
)
def test_a_senseless_rule_is_refused(damage, tmp_path):
    arbiter, path = Arbiter(NAMES), tmp_path / "s.json"
    train(arbiter, pays("c"), 100)
    arbiter.save(path)
    stored = json.loads(path.read_text())
    stored["state"]["rules"][0] |= damage
    path.write_text(json.dumps(stored))
    with pytest.raises(MmlError, match=r"s\.json is damaged.*rule"):
        Arbiter.load(path)


@pytest.mark.parametrize("seed", range(12))
def test_any_stream_of_calls_leaves_a_strategy_that_loads(seed, tmp_path):
    rng = np.random.default_rng(seed)
    arbiter = Arbiter(NAMES[: rng.integers(1, 6)], seed=seed)
    unit, asking, paying, ending = 10.0 ** rng.integers(-200, 13), *rng.random(3) ** [0.5, 2, 4]
    for step in range(600):
        some = [
            dict(zip(arbiter.modules, rng.random(9) * (rng.random(9) < asking), strict=False))
            for _ in range(rng.integers(1, 5))
        ]
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            winner = arbiter.grant(*some)
            if rng.random() < paying:
                arbiter.reward(unit * ((winner == "a") - (seed % 2) * rng.random()))
            if rng.random() < ending:
                arbiter.end_episode()
        assert some[0][winner] > 0 if winner else not any(some[0].values())
        if step % 250 == 100:
            arbiter.add_module(str(step))
    arbiter.save(tmp_path / "s.json")
    assert Arbiter.load(tmp_path / "s.json").strategy() == arbiter.strategy()
