from collections import Counter

import pytest

from mml_manager import Arbiter
from mml_manager.gate.config import Exclusive
from mml_manager.gate.exclusive import ExclusiveResource

PAUSE = {"pause": {"topic": "/pause"}}


def test_modules_share_fairly_until_reward_arrives(rig, gaze):
    r = rig({"gaze": gaze({"a": {}, "b": {}, "c": {}})}, learner="default")
    for name in "abc":
        r.asks(name)
    assert r.run(60).gate.resources["gaze"].grants == {"a": 40, "b": 40, "c": 40}


def test_the_rewarded_module_comes_to_hold_it_most(rig, gaze):
    r = rig({"gaze": gaze({"a": {}, "b": {}, "c": {}})}, learner="default")
    for name in "abc":
        r.asks(name)
    r.every(0.5, lambda: r.gate.reward(float(r.gate.resources["gaze"].holder == "b")), start=0.3)
    late = Counter(r.run(150).heard(100))
    assert late["b"] > 0.6 * late.total()


def test_a_first_request_goes_out_at_once_and_silence_sends_one_stop(rig, gaze):
    r = rig({"gaze": gaze({"a": {"timeout": 0.3}})})
    r.at(1.23, lambda: r.gate.request("gaze", "a", "go"))
    assert r.run(5).sent == [(1.23, "go"), (pytest.approx(1.53), "stop")]


def test_a_lock_stops_the_output_and_beats_an_override(rig, gaze):
    r = rig({"gaze": gaze({"a": {}, "joy": {"override": True}}, locks=PAUSE)})
    r.asks("a")
    r.asks("joy", 1.02, 3.5)
    r.at(2.05, lambda: r.gate.lock("gaze", "pause", True))
    r.at(3.05, lambda: r.gate.lock("gaze", "pause", False))
    r.run(5)
    assert [set(r.heard(*span)) for span in [(0, 1.02), (1.02, 2.05), (3.05, 3.9), (3.95, 5)]] == [
        {"a"}, {"joy"}, {"joy"}, {"a"},
    ]  # fmt: skip
    assert r.heard(2.05, 3.05) == ["stop"]


def test_a_lock_with_a_timeout_is_engaged_unless_heard_lately(rig, gaze):
    r = rig({"gaze": gaze({"a": {}}, locks={"alive": {"topic": "/alive", "timeout": 1}})})
    r.asks("a")
    r.at(2.05, lambda: r.gate.lock("gaze", "alive", False))
    assert r.run(2).gate.resources["gaze"].reason == "lock alive was never heard"
    assert r.run(5).gate.resources["gaze"].reason == "lock alive is silent"
    assert (r.sent[0], r.sent[-1]) == ((2.05, "a"), (pytest.approx(3.05), "stop"))


def test_at_time_zero_a_module_never_heard_is_not_fresh(rig, gaze):
    r = rig({"gaze": gaze({"a": {}, "joy": {"override": True}})})
    resource = r.run(0).gate.resources["gaze"]
    assert (resource.holder, resource.state_of("joy", 0.0)) == (None, "never heard")


def test_waiting_clocks_pause_under_a_lock(rig, gaze):
    modules = {"a": {}, "b": {"max_wait": 2}}
    keys = {"learner": "fixed", "learner_options": {"schedule": [0]}}
    r = rig({"gaze": gaze(modules, locks=PAUSE)}, **keys)
    r.asks("a")
    r.asks("b", 0.01)
    r.at(1.0, lambda: r.gate.lock("gaze", "pause", True))
    r.at(11.0, lambda: r.gate.lock("gaze", "pause", False))
    first = next(time for time, message in r.run(15).sent if message == "b")
    assert first == pytest.approx(12.0)


def test_an_activity_of_zero_withdraws_a_request(rig, gaze):
    r = rig({"gaze": gaze({"a": {}})})
    r.asks("a")
    r.at(1.05, lambda: r.gate.activity("gaze", "a", 0.0))
    r.at(2.05, lambda: r.gate.activity("gaze", "a", 0.2))
    assert r.run(2.06).heard(1.05) == ["stop", "a"]


def test_a_module_holds_a_second_resource_only_with_the_first(rig, gaze):
    arm = gaze({"reach": {"needs": ["gaze"]}}) | {"output": "/arm"}
    r = rig({"arm": arm, "gaze": gaze({"reach": {}, "faces": {}})})
    for resource, name in [("gaze", "reach"), ("gaze", "faces"), ("arm", "reach")]:
        r.asks(name, resource=resource)
    held = set()
    r.run(0.01).run(5, lambda: held.add(tuple(each.holder for each in r.gate.resources.values())))
    assert held == {("reach", "reach"), (None, "faces")}


def test_when_time_jumps_back_requests_go_and_learning_stays(rig, gaze):
    r = rig({"gaze": gaze({"a": {}, "b": {}})}, learner="mml")
    r.asks("a", 100, 102)
    r.at(101, lambda: r.gate.reward(-1.0))
    resource = r.run(102).gate.resources["gaze"]
    learned = resource.adviser.strategy().state
    r.now = 0.0
    r.gate.reward(-1.0)  # it owes nothing to the grants before the jump
    r.asks("b", 0.1, 1)
    assert r.run(0.15).heard()[-2:] == ["stop", "b"]
    assert resource.state_of("a", 0.15).startswith("silent")
    assert resource.adviser.strategy().state["weights"] == learned["weights"]
    assert learned["weights"][0] < 1


def test_a_dwell_does_not_outlive_a_jump_back_in_time(rig, gaze):
    r = rig({"gaze": gaze({"a": {}}, min_dwell=5)})
    r.asks("a", 100, 101)
    r.run(101).now = 0.0
    assert r.gate.update() == 0.5


def test_ticks_give_the_guarantees_too(gaze):
    keys = Exclusive.model_validate(
        gaze({"a": {}, "b": {"max_wait": 1.5}}, min_dwell=1, period=0.5)
    )
    resource = ExclusiveResource(keys, Arbiter(["a", "b"], "fixed", schedule=[0]))
    winners = [resource.decide(step / 2, {"a": 1.0, "b": 1.0}) for step in range(10)]
    assert "".join(winners) == "aaabbaaabb"


def test_a_module_that_was_heard_before_a_pause_is_not_called_never_heard(rig, gaze):
    r = rig({"gaze": gaze({"a": {}, "b": {}})})
    r.asks("a", stop=1)
    resource = r.run(2).gate.resources["gaze"]
    resource.restart_clock()
    assert resource.state_of("a", r.now).startswith("silent")
    assert resource.state_of("b", r.now) == "never heard"
