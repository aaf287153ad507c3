import json
import math
from collections import Counter

import pytest

from mml_manager.gate.rewards import GoalOutcomes

EXECUTING, CANCELLING, SUCCEEDED, CANCELLED, ABORTED = 2, 3, 4, 5, 6


def test_each_goal_counts_once_and_goals_from_before_not_at_all():
    goals, old = GoalOutcomes(), (b"old", SUCCEEDED)
    assert goals.rewards([old, (b"a", EXECUTING)]) == []
    assert goals.rewards([old, (b"a", SUCCEEDED), (b"b", EXECUTING)]) == [1.0]
    assert goals.rewards([(b"a", SUCCEEDED), (b"b", ABORTED), (b"c", CANCELLED)]) == [-1.0, 0.0]
    assert goals.rewards([(b"b", ABORTED)]) == []


@pytest.mark.parametrize("replaced", [ABORTED, CANCELLED])
@pytest.mark.parametrize(("end", "reward"), [(SUCCEEDED, 1.0), (ABORTED, -1.0)])
@pytest.mark.parametrize("lost", [0, 1])
def test_goals_that_replace_each_other_are_one_task(replaced, end, reward, lost):
    messages, old = [[(b"0", EXECUTING)]], []
    for number in range(5):
        goal, newer = str(number).encode(), (str(number + 1).encode(), EXECUTING)
        messages += [[*old, (goal, EXECUTING), newer], [*old, (goal, replaced), newer]]
        old.append((goal, replaced))
    late, last = messages[-2], [*old, (b"5", end)]
    messages[len(messages) - lost :] = [last, late, last]
    goals = GoalOutcomes()
    assert [value for message in messages for value in goals.rewards(message)] == [reward]


@pytest.mark.parametrize("poison", [math.nan, math.inf, -math.inf, 1e300, 1e6, -1e6])
def test_a_wild_reward_does_not_spoil_the_strategy(rig, gaze, poison):
    r = rig({"gaze": gaze({"a": {}, "b": {}, "c": {}})}, learner="default")
    resource = r.gate.resources["gaze"]
    for name in "abc":
        r.every(0.4, lambda name=name: r.gate.request("gaze", name, name))
    r.every(0.5, lambda: r.gate.reward(float(resource.holder == "b")), start=0.3)
    r.at(40, lambda: r.gate.reward(poison))
    late = Counter(r.run(150).heard(100))
    assert late["b"] > 0.6 * late.total()
    assert r.gate.rewards_refused == (not abs(poison) <= 1e6)
    json.dumps(resource.adviser.strategy().state, allow_nan=False)


def test_what_the_operator_earns_is_not_credited_to_a_module(rig, gaze):
    r = rig({"gaze": gaze({"a": {}, "joy": {"override": True}})}, learner="mml")
    r.asks("a")
    r.asks("joy", 1)
    r.at(2, lambda: r.gate.reward(-1.0))
    assert r.run(3).gate.resources["gaze"].adviser.strategy().worth == {"a": 1.0}


def test_a_replaced_goal_is_no_failure_while_its_successor_is_being_cancelled():
    goals = GoalOutcomes()
    messages = [(EXECUTING, EXECUTING), (EXECUTING, CANCELLING), (ABORTED, CANCELLING)]
    messages.append((ABORTED, CANCELLED))
    assert [v for m in messages for v in goals.rewards(zip((b"a", b"b"), m, strict=True))] == [0.0]


@pytest.mark.parametrize("learner", ["default", "mml"])
@pytest.mark.parametrize("kind", ["gaze", "cpu"])
def test_a_reward_just_after_the_end_of_an_episode_is_credited(rig, gaze, cpu, learner, kind):
    def worth(*order):
        modules = {name: {} for name in "abc"}
        r = rig({kind: gaze(modules) if kind == "gaze" else cpu(0.2, modules)}, learner=learner)
        resource, r.seconds = r.gate.resources[kind], dict.fromkeys("abc", 0.1)
        acts = {
            "end": r.gate.end_episode,
            "pay": lambda: r.gate.reward(1.0 if resource.holder == "b" else -1.0),
        }
        for name in "abc" if kind == "gaze" else ():
            r.every(0.4, lambda name=name: r.gate.request("gaze", name, name))
        if kind == "cpu":
            r.camera()
        for act in order:
            r.every(2.0, acts[act], start=1.93)
        return r.run(100).gate.resources[kind].adviser.strategy().worth

    late = worth("end", "pay")
    assert late == pytest.approx(worth("pay", "end"))
    assert late != worth("end")
