"""No module starves, however the nodes around the arbiter behave."""

import math
from functools import partial
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mml_manager.gate.config import Config, Requester
from mml_manager.gate.longest_waits import longest_waits

GREEDY = {"learner": "fixed", "learner_options": {"schedule": [0]}}


def longest_gap(events, name, start, stop):
    times = [time for time, each in events if each == name and start <= time <= stop]
    return max(after - before for before, after in pairwise([start, *times, stop]))


def publishes(r, name, hertz, start=0.0, stop=1e9):
    r.every(1 / hertz, lambda: r.gate.request("gaze", name, name), start, stop)


def serial_node(r, seconds, answers=lambda name: True, stamped=True):
    """Nodes that take their inputs one after another. Gives the times at which they are busy."""
    busy, free_at = [], dict.fromkeys(seconds, 0.0)

    def relay(name, stamp):
        r.runs.append((r.now, name))
        start = max(r.now, free_at[name])
        free_at[name] = start + seconds[name]
        busy.append((start, free_at[name]))
        if answers(name):
            r.at(free_at[name], partial(r.gate.done, "cpu", name, stamp if stamped else None))

    r.gate.budgeted["cpu"].relay = relay
    r.camera()
    return busy


def load(busy, start, stop):
    return sum(max(0, min(end, stop) - max(begin, start)) for begin, end in busy) / (stop - start)


@pytest.mark.parametrize("reward", [{"memory": {"radius": 1}}, {"topic": "/reward"}])
def test_a_detector_that_earns_nothing_waits_at_most_four_rounds(rig, cpu, reward):
    r = rig({"cpu": cpu(0.5, {name: {} for name in "abcd"})}, learner="default", reward=reward)
    r.seconds = dict.fromkeys("abcd", 0.1)
    r.points = {name: lambda: [(10 * r.now, 0.0)] for name in "abc"}
    if "topic" in reward:
        r.every(0.2, lambda: r.gate.reward(float(r.gate.resources["cpu"].holder == "a")))
    r.camera()
    r.run(200, lambda: [pytest.fail(w) for w in r.gate.resources["cpu"].warnings(r.now)])
    assert max(longest_gap(r.runs, name, 0, 200) for name in "abcd") <= 4 * 0.8


def test_a_file_can_lift_the_bound_or_release_one_module(rig, gaze):
    for keys in (
        gaze({"a": {}, "b": {}}, max_wait_factor=None),
        gaze({"a": {}, "b": {}}, max_wait_factor=math.inf),
        gaze({"a": {}, "b": {"max_wait": math.inf}}),
    ):
        r = rig({"gaze": keys}, **GREEDY)
        r.asks("a")
        r.asks("b")
        assert set(r.run(30).heard()) == {"a"}


def test_a_discovered_module_is_served_within_a_round(rig, gaze):
    r = rig({"gaze": gaze({"a": {}, "b": {}})}, **GREEDY)
    r.asks("a")
    r.asks("b")
    r.run(20).gate.exclusive["gaze"].add_module("new", Requester(topic="/new"))
    r.asks("new", 20)
    assert "new" in r.run(21.01).heard(20)


@pytest.mark.parametrize("hertz", [0.2, 0.4, 0.9, 1, 1.9, 2, 2.1, 10, 200])
def test_a_steady_publisher_keeps_its_max_wait_at_any_rate(rig, gaze, hertz):
    r = rig({"gaze": gaze({"faces": {}, "sounds": {}, "explore": {"max_wait": 3.0}})}, **GREEDY)
    r.asks("faces")
    r.asks("sounds")
    publishes(r, "explore", hertz, 0.13)
    r.run(60)
    assert longest_gap(r.sent, "explore", 6, 60) <= max(3.5, 1 / hertz) + 1e-6
    assert r.gate.resources["gaze"].grants["explore"] <= 60 / 2


def test_a_slow_publisher_is_not_lost_in_the_dwells_of_others(rig, gaze):
    modules = {"a": {}, "b": {}, "slow": {"max_wait": 6, "timeout": 0.2}}
    r = rig({"gaze": gaze(modules, min_dwell=1.0)})
    r.asks("a")
    r.asks("b")
    publishes(r, "slow", 0.5, 0.4)
    assert longest_gap(r.run(100).sent, "slow", 0, 100) <= 8 + 1e-6


@pytest.mark.parametrize(("dear", "rates"), [(0.25, (1.33, 1.33)), (0.6, (1.05, 0.55))])
def test_max_wait_takes_only_the_runs_that_it_needs(rig, cpu, dear, rates):
    r = rig({"cpu": cpu(0.4, {"a": {"max_wait": 1.0}, "b": {"timeout": 1}})})
    r.seconds = {"a": 0.05, "b": dear}
    r.camera()
    runs = r.run(110).ran(10)
    assert (runs["a"] / 100, runs["b"] / 100) == pytest.approx(rates, rel=0.2)
    assert longest_gap(r.runs, "a", 10, 110) <= 1.0


def test_a_max_wait_that_the_budget_cannot_carry_is_named_and_starves_nobody(rig, cpu):
    r = rig({"cpu": cpu(0.2, {"a": {"max_wait": 0.5}, "b": {}})})
    r.seconds = {"a": 0.2, "b": 0.05}
    r.camera()
    (warning,) = r.run(60).gate.resources["cpu"].warnings(r.now)
    assert "cannot carry the max_wait of a" in warning
    assert longest_gap(r.runs, "b", 5, 60) <= 4 * 1.25


@pytest.mark.parametrize("disabled_at", [0, 10])
def test_a_disabled_node_leaves_its_budget_to_the_others_until_it_answers(rig, cpu, disabled_at):
    r = rig({"cpu": cpu(0.3, {"a": {}, "yolo": {}})})
    serial_node(r, {"a": 0.1, "yolo": 0.1}, lambda n: n == "a" or not disabled_at <= r.now < 150)
    r.run(220)
    assert r.ran(50, 150)["a"] / 100 >= 0.8 * 3
    assert r.ran(190, 220)["yolo"] / 30 == pytest.approx(1.5, rel=0.1)


@pytest.mark.parametrize("others", [{}, {"b": 0.1}])
def test_a_slow_module_that_never_answers_is_named_and_seldom_tried(rig, cpu, others):
    seconds = {"a": 1.5, **others}
    r = rig({"cpu": cpu(0.5, {name: {} for name in seconds})})
    busy = serial_node(r, seconds, lambda name: name != "a")
    assert "state its `cost`" in r.run(300).gate.resources["cpu"].warnings(r.now)[0]
    assert longest_gap(r.runs, "a", 0, 300) < 25
    # Its tries add a twentieth to the budget by its timeout, and really take three times as long.
    assert load(busy, 0, 300) <= 0.5 * (1 + 3.3 / 20)


@pytest.mark.parametrize("seconds", [1.5, 2.0, 2.5, 3.0])
def test_a_slow_module_that_copies_no_stamp_has_no_bursts(rig, cpu, seconds):
    r = rig({"cpu": cpu(0.5, {"a": {}})})
    busy = serial_node(r, {"a": seconds}, stamped=False)
    r.run(200)
    assert 0.2 < load(busy, 0, 200) <= 0.5
    assert max(load(busy, t / 2, t / 2 + 5) for t in range(390)) <= max(0.525, seconds / 5) + 1e-6


def test_check_promises_nothing_to_an_override_that_comes_after_another(gaze):
    keys = gaze({name: {"override": True} for name in ("joy", "nav")})
    assert longest_waits(Config.model_validate({"resources": {"base": keys}}))["base"] == {
        "joy": "none, as an override",
        "nav": "no bound, as an override that comes after joy",
    }


def test_check_knows_each_longest_wait(gaze, cpu):
    modules = {"a": {}, "b": {}, "c": {"max_wait": 3}, "d": {"max_wait": math.inf}}
    costs = {"a": {"cost": 0.1}, "b": {"cost": 0.3}}
    config = Config.model_validate({"resources": {"gaze": gaze(modules), "cpu": cpu(0.5, costs)}})
    assert longest_waits(config) == {
        "gaze": {
            "a": "6 s, 4 rounds",
            "b": "6 s, 4 rounds",
            "c": "3 s, its max_wait",
            "d": "no bound",
        },
        "cpu": {"a": "3.2 s, 4 rounds", "b": "3.2 s, 4 rounds"},
    }


learners = st.sampled_from([GREEDY, {"learner": "default"}, {"learner": "random"}])
# When a node runs: all the time, joining late, or with a restart.
lives = st.sampled_from([[(0, 60)], [(0, 60)], [(21.3, 60)], [(0, 17.2), (26.9, 60)]])


@settings(max_examples=20, deadline=None)
@given(
    nodes=st.lists(
        st.tuples(
            st.sampled_from([0.2, 0.5, 1, 2, 3, 10, 30]) | st.floats(0.2, 5),
            st.floats(0, 1),
            lives,
            st.sampled_from([None, None, 3.0]),
        ),
        min_size=2,
        max_size=5,
    ),
    fastest=st.sampled_from([10, 10, 10, 200]),
    learner=learners,
)
def test_every_publisher_is_served_in_time(rig, gaze, nodes, fastest, learner):
    nodes = {"hog": (fastest, 0.0, [(0, 60)], None)} | {
        f"m{n}": each for n, each in enumerate(nodes)
    }
    r = rig(
        {"gaze": gaze({name: {"max_wait": each[3]} for name, each in nodes.items()})}, **learner
    )
    heard = {}
    for name, (hertz, phase, life, _) in nodes.items():
        for start, stop in life:
            r.every(1 / hertz, lambda name=name: heard.update({name: r.now}), start + phase, stop)
            publishes(r, name, hertz, start + phase, stop)
    resource = r.gate.exclusive["gaze"]
    r.every(0.5, lambda: r.gate.reward(float(resource.holder == "hog")))
    held = []

    def check():
        held.append((r.now, resource.holder))
        assert resource.holder is None or r.now <= heard.get(resource.holder, r.now) + 0.5 + 1e-6

    r.run(60, check)
    step = resource.config.step_seconds()
    for name, (hertz, phase, life, max_wait) in nodes.items():
        limit = max_wait or 4 * step * (len(nodes) - 1)
        # A slow publisher that is due is served at its next message, before that is old.
        # A stated max_wait goes first, and a slow publisher's then takes half its timeout.
        limit += 0.25 * (not max_wait and any(n[3] and n[0] < 2.1 for n in nodes.values()))
        limit += 0.1 if hertz > 2.1 else 1 / hertz + 0.5
        for start, stop in life:
            assert longest_gap(held, name, start + phase, stop) <= limit, name


@settings(max_examples=15, deadline=None)
@given(
    nodes=st.lists(
        st.tuples(
            st.floats(0.015, 0.15),
            st.sampled_from(["answers", "answers", "silent", "disabled for a time"]),
            lives,
            st.sampled_from([None, None, 2.0]),
        ),
        min_size=2,
        max_size=5,
    ),
    budget=st.sampled_from([0.4, 0.8]),
    learner=learners,
)
def test_every_detector_is_served_in_time_within_the_budget(rig, cpu, nodes, budget, learner):
    nodes = {f"m{number}": each for number, each in enumerate(nodes)}
    modules = {
        name: {"max_wait": max_wait, "cost": seconds if kind == "silent" else None}
        for name, (seconds, kind, _, max_wait) in nodes.items()
    }
    r = rig({"cpu": cpu(budget, modules)}, **learner)
    resource = r.gate.budgeted["cpu"]
    resource.absent.update(nodes)
    for name, (_, _, life, _) in nodes.items():
        for start, stop in life:
            r.at(start, partial(resource.absent.discard, name))
            r.at(stop, partial(resource.absent.add, name))

    def answers(name):
        return {"answers": True, "silent": False}.get(nodes[name][1], not 30 < r.now < 45)

    busy = serial_node(r, {name: each[0] for name, each in nodes.items()}, answers)
    r.every(0.5, lambda: r.gate.reward(float(resource.holder == "m0")))
    r.run(60)
    one_round = sum(each[0] for each in nodes.values()) / budget
    for name, (_, kind, life, max_wait) in nodes.items():
        # Round robin, too, waits for the timeout of a run that is not answered.
        limit = max_wait or 4 * max(one_round, 0.05 if kind == "answers" else 0.5)
        for start, stop in life:
            assert longest_gap(r.runs, name, start + 2, stop) <= limit + 0.05, name
    assert max(load(busy, start, start + 5) for start in range(55)) <= 1.1 * budget


@pytest.mark.parametrize("seconds", [{"a": 0.1, "dear": 1.5}, {"a": 0.1, "b": 1.5, "dear": 1.0}])
def test_a_floor_that_proves_too_dear_falls_back_to_the_default_bound(rig, cpu, seconds):
    modules = {name: {"max_wait": 2.0} if name == "dear" else {} for name in seconds}
    r = rig({"cpu": cpu(0.5, modules)}, **GREEDY)
    serial_node(r, seconds)
    r.run(100)
    for name in seconds:
        assert longest_gap(r.runs, name, 20, 100) <= 4 * sum(seconds.values()) / 0.5, name


@pytest.mark.parametrize(("dear", "max_wait"), [(1.5, 5.0), (1.3, 5.0), (0.9, 2.9), (1.2, 6.0)])
def test_a_floor_whose_runs_fill_most_of_a_window_leaves_the_rest(rig, cpu, dear, max_wait):
    seconds = {"floor": dear, **dict.fromkeys("abcdef", 0.1), "g": 0.7}
    modules = {name: {"timeout": 2.0} for name in seconds}
    modules["floor"]["max_wait"] = max_wait
    r = rig({"cpu": cpu(0.5, modules)})
    busy = serial_node(r, seconds)
    r.run(120)
    assert longest_gap(r.runs, "floor", 20, 120) <= max_wait
    for name in "abcdefg":
        assert longest_gap(r.runs, name, 20, 120) <= 4 * sum(seconds.values()) / 0.5, name
    assert 0.35 < load(busy, 20, 120) <= 0.51
    assert max(load(busy, t / 2, t / 2 + 5) for t in range(40, 230)) <= 0.5 * 1.06


def test_a_window_that_is_overspent_is_named_while_it_lasts(rig, cpu):
    r = rig({"cpu": cpu(0.2, {"a": {"timeout": 3.0}})})
    r.seconds = {"a": 0.1}
    r.camera()
    r.at(20, lambda: r.seconds.update(a=0.8))
    r.at(20.6, lambda: r.seconds.update(a=0.1))
    warned = []
    r.run(60, lambda: warned.extend((r.now, w) for w in r.gate.resources["cpu"].warnings(r.now)))
    assert any("the last window is over the budget" in text for _, text in warned)
    assert all(20 < time < 27 for time, _ in warned)


@pytest.mark.parametrize(("own", "dear"), [(0.1, 0.6), (0.1, 0.8)])
def test_a_dear_disabled_node_fills_no_window_with_its_timeouts(rig, cpu, own, dear):
    r = rig({"cpu": cpu(0.5, {"a": {}, "yolo": {}})})
    serial_node(r, {"a": own, "yolo": dear}, lambda name: name == "a" or r.now < 20)
    assert r.run(90).ran(30)["a"] / 60 >= 0.55 * 0.5 / own


def test_a_floor_that_was_guessed_too_dear_holds_from_its_first_run(rig, cpu):
    r = rig({"cpu": cpu(0.5, {"a": {}, "dear": {}, "late": {"max_wait": 2.0}})}, **GREEDY)
    serial_node(r, {"a": 0.1, "dear": 1.5, "late": 0.01})
    absent = r.gate.budgeted["cpu"].absent
    absent.add("late")
    r.at(20, absent.clear)
    first = next(time for time, name in r.run(70).runs if name == "late")
    assert first < 30 and longest_gap(r.runs, "late", first, 70) <= 2.0


@pytest.mark.parametrize("learner", ["default", "round-robin", "mml"])
@pytest.mark.parametrize("rival", [{}, {"max_wait": 1.0}])
@pytest.mark.parametrize("seconds", [0.002, 0.03, 0.3])
@pytest.mark.parametrize("rivals", ["a", "abc"])
def test_a_detector_whose_first_frame_is_lost_gets_its_share(
    rig, cpu, learner, rival, seconds, rivals
):
    modules = {name: {} for name in (*rivals, "late")} | {"a": rival}
    robot = rig({"cpu": cpu(0.3, modules)}, learner=learner)
    robot.seconds = dict.fromkeys(rivals, seconds)
    robot.at(0.4, lambda: robot.seconds.update(late=seconds))
    robot.camera()
    runs = robot.run(60).ran(30)
    assert runs["late"] >= runs.total() / len(modules) / 5


@pytest.mark.parametrize("dead", ["d", "defg"])
@pytest.mark.parametrize("seconds", [0.01, 0.05])
@pytest.mark.parametrize("budget", [0.1, 0.3])
def test_tries_of_modules_that_never_answer_hold_nobody_up(rig, cpu, dead, seconds, budget):
    modules = {"a": {"max_wait": 1.0}} | {name: {} for name in ("b", *dead)}
    r = rig({"cpu": cpu(budget, modules)})
    r.seconds = dict.fromkeys("ab", seconds)
    r.camera()
    runs = r.run(160).ran(40)
    assert longest_gap(r.runs, "a", 40, 160) <= 1.0 + 0.05
    assert runs["a"] + runs["b"] >= 0.8 * min(120 * budget / seconds, 2 * 120 / 0.1)
    assert all(runs[name] for name in dead)
