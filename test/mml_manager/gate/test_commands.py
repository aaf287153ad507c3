"""Trajectories by topic: each runs to its end, once, unless a guarantee cuts in."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mml_manager import Arbiter
from mml_manager.gate.config import Exclusive
from mml_manager.gate.exclusive import ExclusiveResource
from mml_manager.gate.holds import Command

PAUSE = {"pause": {"topic": "/pause"}}


def sends(r, time, name, seconds):
    r.at(time, lambda: r.gate.request("gaze", name, Command(name, seconds)))


def changes(r):
    """The time and the sender of each command, and of each first target or stop in a row."""
    pairs = pairwise([(0, None), *r.sent])
    news = [(time, message) for (_, before), (time, message) in pairs if message != before]
    return [(round(time, 3), getattr(message, "content", message)) for time, message in news]


def test_a_nod_runs_to_its_end_once_beside_a_stream(rig, gaze):
    r = rig({"gaze": gaze({"faces": {}, "nod": {}})})
    r.asks("faces")
    sends(r, 1.3, "nod", 3.0)
    assert changes(r.run(20)) == [(0, "faces"), (1.5, "nod"), (4.5, "faces")]


def test_alone_it_is_not_stopped_early_and_a_second_waits_for_it(rig, gaze):
    r = rig({"gaze": gaze({"a": {}, "b": {}})})
    sends(r, 1, "a", 3.0)
    sends(r, 1.1, "b", 2.0)
    assert changes(r.run(20)) == [(1, "a"), (4, "b"), (6, "stop")]


def test_a_stated_timeout_drops_one_that_has_waited_too_long(rig, gaze):
    r = rig({"gaze": gaze({"a": {}, "b": {"timeout": 1.0}})})
    sends(r, 1, "a", 3.0)
    sends(r, 1.1, "b", 2.0)
    assert changes(r.run(20)) == [(1, "a"), (4, "stop")]
    assert "longer than its module's timeout" in r.gate.resources["gaze"].state_of("b", 20)


def test_after_a_lock_or_an_override_it_is_not_sent_again(rig, gaze):
    r = rig({"gaze": gaze({"a": {}, "b": {}, "joy": {"override": True}}, locks=PAUSE)})
    sends(r, 1, "a", 3.0)
    sends(r, 1.1, "b", 3.0)
    r.at(1.2, lambda: r.gate.lock("gaze", "pause", True))
    r.at(1.3, lambda: r.gate.lock("gaze", "pause", False))
    sends(r, 5, "a", 3.0)
    sends(r, 5.1, "joy", 0.7)
    assert changes(r.run(20)) == [(1, "a"), (1.2, "stop"), (5, "a"), (5.1, "joy"), (5.8, "stop")]


@pytest.mark.parametrize(("seconds", "runs"), [(3.0, 3.0), (60.0, 4.0)])
def test_a_max_wait_goes_first_and_cuts_in_only_if_it_must(rig, gaze, seconds, runs):
    keys = gaze({"faces": {}, "nod": {}, "guard": {"max_wait": 4.0}}, period=0.5)
    r = rig({"gaze": keys}, learner="fixed", learner_options={"schedule": [0]})
    r.asks("faces")
    r.asks("guard", 2.0)
    sends(r, 4.9, "nod", seconds)
    _, guard, nod, (end, _), *later = changes(r.run(20))
    assert (guard, nod, end) == ((5.0, "guard"), (5.5, "nod"), 5.5 + runs)
    assert "nod" not in [name for _, name in later]


@pytest.mark.parametrize(("seconds", "is_suspect"), [(30.0, False), (1.8e9, True)])
def test_a_wait_behind_a_time_of_day_in_place_of_a_duration_is_named(
    rig, gaze, seconds, is_suspect
):
    r = rig({"gaze": gaze({"faces": {}, "nod": {}})})
    sends(r, 0, "nod", seconds)
    r.asks("faces", 5.0)
    assert not r.run(4).gate.resources["gaze"].warnings(4)
    warnings = r.run(10).gate.resources["gaze"].warnings(10)
    expected = "faces may wait 1799999990 s more, until the command of nod ends"
    assert [each.partition(". ")[0] for each in warnings] == [expected] * is_suspect


def test_a_stream_of_trajectories_takes_turns_as_targets_do(rig, gaze):
    r = rig({"gaze": gaze({"a": {}, "b": {}})})
    for name in "ab":
        r.every(0.07, lambda name=name: r.gate.request("gaze", name, Command(name, 3.0)))
    heard = r.run(20).heard()
    assert r.gate.resources["gaze"].grants == {"a": 20, "b": 20}
    assert "stop" not in heard and len(set(heard)) == len(heard)


def test_commands_that_replace_each_other_starve_nobody(rig, gaze):
    r = rig({"gaze": gaze({"a": {}, "b": {}})}, learner="fixed", learner_options={"schedule": [0]})
    r.every(1.0, lambda: r.gate.request("gaze", "a", Command("a", 3.0)))
    r.asks("b", 0.1)
    served = [time for time, name in changes(r.run(100)) if name == "b"]
    assert max(after - before for before, after in pairwise([0, *served, 100])) <= 4 * 3 + 0.5


def test_a_run_time_is_held_by_the_resource_alone_and_yields_to_a_max_wait(gaze):
    keys = Exclusive.model_validate(gaze({"a": {}, "b": {}, "c": {"max_wait": 1.0}}, period=0.5))
    arbiter = Arbiter(["a", "b", "c"], "round-robin", run_times={"a": 6})
    resource = ExclusiveResource(keys, arbiter)
    resource.run_times = arbiter.run_times
    asking = [{"a": 1.0, "b": 1.0}] * 8 + [{"a": 1.0, "c": 1.0}] * 3
    winners = [resource.step(step / 2, asks, {}, {}) for step, asks in enumerate(asking)]
    assert "".join(winners) == "aaaaaabaaac"


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.floats(0, 20), st.floats(0, 6)), min_size=1, max_size=4),
    st.sampled_from([None, 1.0, 8.0]),
    st.sampled_from(["round-robin", "random", "fixed"]),
)
def test_each_is_sent_once_in_time_and_only_a_max_wait_cuts_it(rig, gaze, nods, max_wait, learner):
    names = [f"nod{number}" for number in range(len(nods))]
    modules = {"faces": {}, "guard": {"max_wait": max_wait}, **{name: {} for name in names}}
    options = {"schedule": [0]} if learner == "fixed" else {}
    r = rig({"gaze": gaze(modules, period=0.5)}, learner=learner, learner_options=options)
    r.every(0.4, lambda: [r.gate.request("gaze", name, name) for name in ("faces", "guard")])
    for name, (time, seconds) in zip(names, nods, strict=True):
        sends(r, time, name, seconds)
    turns = list(pairwise(changes(r.run(90))))
    left = 0.0
    for (start, name), (end, _) in turns if max_wait else ():
        if name == "guard":
            assert start - left <= max_wait + 0.002
            left = end
    one_round = 1.0 + sum(max(0.5, seconds) for _, seconds in nods)
    for name, (time, seconds) in zip(names, nods, strict=True):
        (((start, _), (end, successor)),) = (turn for turn in turns if turn[0][1] == name)
        assert start - time <= 4 * one_round
        if end - start < seconds - 0.002:
            assert successor == "guard" and seconds > max_wait - 0.5
