from functools import partial
from itertools import pairwise

import pytest

from scene_memory.detections import Doubt


def busy(r, start, stop):
    return sum(r.seconds[name] * runs for name, runs in r.ran(start, stop).items())


@pytest.mark.parametrize("budget", [0.05, 0.5, 1.5])
def test_measured_runs_use_the_budget_and_no_more(rig, cpu, budget):
    r = rig({"cpu": cpu(budget, {name: {} for name in "abcd"})})
    r.seconds = {"a": 0.01, "b": 0.03, "c": 0.04, "d": 0.045}
    r.camera()
    r.run(40)
    assert busy(r, 0, 40) == pytest.approx(40 * budget, rel=0.1)
    assert max(busy(r, start / 4, start / 4 + 5) for start in range(140)) <= 1.1 * 5 * budget


def test_a_generous_budget_relays_every_input_at_once(rig, cpu):
    r = rig({"cpu": cpu(1, {"a": {}, "b": {}})})
    r.seconds = {"a": 0.01, "b": 0.01}
    r.camera()
    assert r.run(9.99).ran(0.99) == {"a": 180, "b": 180}
    assert all(time / 0.05 == pytest.approx(round(time / 0.05)) for time, _ in r.runs[4:])


def test_a_silent_detector_costs_what_it_usually_does(rig, cpu):
    r = rig({"cpu": cpu(0.1, {"a": {}, "b": {}})})
    r.seconds = {"a": 0.02, "b": 0.02}
    r.camera()
    r.at(5, lambda: r.seconds.pop("b"))
    late = r.run(25).ran(5)
    assert late.total() * 0.02 == pytest.approx(0.1 * 20, rel=0.05)
    assert late["b"] >= 20 / (4 * 0.4)  # its wait bound


def test_a_detector_that_never_answered_costs_its_timeout(rig, cpu):
    r = rig({"cpu": cpu(0.2, {"a": {"timeout": 0.2}})})
    r.camera()
    assert r.run(50).ran()["a"] == pytest.approx(50, rel=0.2)


def test_a_detector_that_never_answered_leaves_the_others_their_part(rig, cpu):
    r = rig({"cpu": cpu(0.5, {"people": {}, "markers": {"timeout": 0.5}})})
    r.seconds = {"people": 0.04}
    r.camera()
    runs = r.run(60).ran()
    assert 5 < 0.5 * runs["markers"] < 0.04 * runs["people"]


def test_a_detector_slower_than_its_timeout_is_charged_in_full(rig, cpu):
    r = rig({"cpu": cpu(0.5, {"a": {}}, window=20)})
    r.seconds = {"a": 1.7}
    r.camera()
    assert busy(r.run(220), 20, 220) == pytest.approx(100, rel=0.1)


def load_of_a_node(r, seconds, stamped, messages=1):
    """The busy part of two minutes, for a node that takes its inputs one after another."""
    ends = [0.0]

    def relay(name, stamp):
        ends.append(max(ends[-1], r.now) + seconds)
        for number in range(messages):
            answer = partial(r.gate.done, "cpu", name, stamp if stamped else None)
            r.at(ends[-1] + number * 1e-3, answer)

    r.gate.budgeted["cpu"].relay = relay
    r.camera()
    r.run(120)
    return (len(ends) - 1) * seconds / 120


@pytest.mark.parametrize("seconds", [0.8, 1.1, 2.05])
def test_a_slow_detector_that_copies_no_stamp_stays_within_the_budget(rig, cpu, seconds):
    assert 0.2 < load_of_a_node(rig({"cpu": cpu(0.5, {"a": {}})}), seconds, stamped=False) < 0.55


@pytest.mark.parametrize("keys", [{}, {"max_wait": 3}, {"max_wait": 10}])
@pytest.mark.parametrize("slows_at", [0, 20])
@pytest.mark.parametrize("seconds", [1.1, 1.6, 7])
def test_so_does_one_that_slows_down_is_promised_turns_or_outlasts_a_window(
    rig, cpu, seconds, slows_at, keys
):
    r = rig({"cpu": cpu(0.3, {"a": keys})})
    runs = [(0.0, 0.0)]

    def relay(name, stamp):
        start = max(runs[-1][1], r.now)
        runs.append((start, start + (seconds if start >= slows_at else 0.02)))
        r.at(runs[-1][1], partial(r.gate.done, "cpu", name))

    r.gate.budgeted["cpu"].relay = relay
    r.every(0.25, lambda: r.gate.offer("cpu", "a", None, stamp=r.now))
    r.run(900)
    assert 0.15 < sum(end - start for start, end in runs) / 900 < 0.33


def test_a_detector_that_seldom_finds_anything_keeps_its_max_wait(rig, cpu):
    r = rig({"cpu": cpu(0.3, {"a": {"max_wait": 3}})})

    def relay(name, stamp):
        r.runs.append((r.now, name))
        if len(r.runs) % 20 == 0:
            r.at(r.now + 0.02, partial(r.gate.done, "cpu", name))

    r.gate.budgeted["cpu"].relay = relay
    r.camera()
    assert max(after[0] - before[0] for before, after in pairwise(r.run(200).runs)) < 3


@pytest.mark.parametrize("stamped", [True, False])
def test_several_messages_for_one_input_end_one_run(rig, cpu, stamped):
    load = load_of_a_node(rig({"cpu": cpu(0.5, {"a": {}})}), 0.1, stamped, messages=3)
    assert load == pytest.approx(0.5, rel=0.1)


def test_a_detector_that_is_often_silent_and_copies_no_stamp_rests_only_once(rig, cpu):
    r = rig({"cpu": cpu(0.5, {"a": {}})})

    def relay(name, stamp):
        r.runs.append((r.now, name))
        if r.now % 10 > 5:
            r.at(r.now + 0.02, lambda: r.gate.done("cpu", name))

    r.gate.budgeted["cpu"].relay = relay
    r.camera()
    r.run(40)
    assert min(r.ran(start, start + 1)["a"] for start in range(12, 39)) >= 1


def test_a_module_that_hangs_does_not_stall_the_others(rig, cpu):
    r = rig({"cpu": cpu(0.5, {"a": {}, "b": {}})})
    r.seconds = {"a": 0.05, "b": 0.05}
    r.camera()
    r.at(5, lambda: r.seconds.pop("b"))
    r.at(60, lambda: (r.seconds.update(b=0.05), r.gate.done("cpu", "b")))
    r.run(80)
    assert min(r.ran(start, start + 5)["a"] for start in range(75)) >= 10


def test_a_stated_cost_needs_no_answer_and_may_draw_on_a_second_budget(rig, cpu):
    lidar = {"done": None, "cost": 0.01, "also_costs": {"energy": 3}}
    r = rig({"cpu": cpu(0.1, {"lidar": lidar, "a": {}}), "energy": {"budget": 6}})
    r.seconds = {"a": 0.01}
    r.camera()
    assert r.run(30).ran() == pytest.approx({"lidar": 60, "a": 240}, rel=0.1)


def test_a_module_runs_only_while_it_holds_the_gaze_that_it_needs(rig, cpu, gaze):
    r = rig({"cpu": cpu(1, {"a": {"needs": ["gaze"]}}), "gaze": gaze({"a": {}})})
    r.seconds = {"a": 0.01}
    r.camera()
    r.asks("a", 2, 3)
    r.run(5)
    assert r.ran() == r.ran(2, 3.4) != {}


def test_an_override_beats_the_budget_and_a_lock_beats_both(rig, cpu):
    modules = {"a": {}, "safety": {"override": True}}
    r = rig({"cpu": cpu(0.1, modules, locks={"pause": {"topic": "/pause"}})})
    r.seconds = {"a": 0.01, "safety": 0.04}
    r.camera()
    r.at(9.99, lambda: r.gate.lock("cpu", "pause", True))
    assert r.run(20).ran(0.99) == {"safety": 180}


def test_a_module_that_nobody_runs_takes_no_budget(rig, cpu):
    r = rig({"cpu": cpu(0.1, {"a": {}, "dead": {}})})
    r.seconds = {"a": 0.01}
    r.gate.budgeted["cpu"].absent.add("dead")
    r.camera()
    assert r.run(10).ran() == {"a": pytest.approx(100, rel=0.05)}


def test_the_warning_for_a_module_that_has_left_is_a_sentence(rig, cpu):
    r = rig({"cpu": cpu(0.1, {"a": {"max_wait": 1}})})
    r.seconds, resource = {"a": 0.01}, r.gate.budgeted["cpu"]
    r.camera()
    r.at(5, lambda: resource.absent.add("a"))
    r.run(30)
    assert resource.warnings(r.now)[0].partition(": ")[2].startswith("nobody listens to")


def test_a_module_that_runs_long_or_rests_is_not_said_to_be_kept_waiting(rig, cpu):
    r = rig({"cpu": cpu(1, {"a": {"cost": 0.001, "timeout": 1.0, "skip_unchanged": True}})})
    resource, said = r.gate.budgeted["cpu"], []
    r.camera()
    r.every(0.05, lambda: resource.notice("a", Doubt(0.0, False, 1), r.now), start=0.5)
    r.run(5, lambda: said.extend(resource.warnings(r.now)))
    assert resource.state_of("a", r.now).startswith("rests")
    assert not said


def test_a_lower_rate_that_cannot_carry_a_max_wait_says_so(rig, cpu):
    r = rig({"cpu": cpu(1, {"a": {"max_wait": 0.5, "cost": 0.1}})})
    r.seconds, resource = {"a": 0.1}, r.gate.budgeted["cpu"]
    r.camera()
    for start, rate in ((5, 0.1), (25, 1)):
        r.run(start)
        resource.budget.set_rate(rate, r.now)
        r.run(start + 15)
        assert any("cannot carry" in each for each in resource.warnings(r.now)) == (rate < 0.2)


def test_the_memory_reward_moves_the_budget_to_where_things_change(rig, cpu):
    keys = {"learner": "default", "reward": {"memory": {"radius": 1}}}
    r = rig({"cpu": cpu(0.1, {name: {} for name in "abcd"})}, **keys)
    r.seconds = dict.fromkeys("abcd", 0.02)
    r.points = {"c": lambda: [(10 * r.now, 0.0)]}
    r.camera()
    late = r.run(60).ran(30)
    assert late["c"] > 0.5 * late.total()


def test_a_look_earns_for_its_own_module_when_runs_overlap(rig, cpu):
    keys = {
        "learner": "mml",
        "learner_options": {"history": 1},
        "reward": {"memory": {"radius": 1}},
    }
    r = rig({"cpu": cpu(2, {"slow": {}, "quick": {}})}, **keys)
    r.seconds = {"slow": 0.12, "quick": 0.01}
    r.points = {"slow": lambda: [(100 * r.now, 0.0), (0.0, 100 * r.now)]}
    r.camera()
    worth = r.run(5).gate.resources["cpu"].adviser.strategy().worth
    assert worth["slow"] > worth["quick"] == 1
