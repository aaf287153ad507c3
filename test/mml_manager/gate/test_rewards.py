import json
import math
from collections import Counter

import pytest

from mml_manager.gate.rewards import GoalOutcomes

EXECUTING, SUCCEEDED, CANCELLED, ABORTED = 2, 4, 5, 6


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
