"""What the log says of a gate, against what the gate's own nodes saw."""

import math
from itertools import pairwise

import numpy as np
import pytest

from mml_manager import Arbiter
from mml_manager.gate.config import Config
from mml_manager.gate.gate import NO_TIME, Gate
from mml_manager.gate.recent import Recent
from mml_manager.gate.recorder import Recorder
from mml_ros.log.reader import Log
from mml_ros.log.records import (
    Break,
    Earnings,
    EpisodeEnd,
    Failure,
    Grant,
    Reward,
    Trouble,
    Usage,
    Verdict,
)
from mml_ros.log.tables import from_table, joined, merged


def usage_in(folder, over=("arm",)):
    log = Log(folder)
    table = joined(Usage, (tables[Usage] for tables in log.tables([Usage])))
    rows = from_table(Usage, merged(Usage, table, over=over), log.names)
    return {(row.task, row.module): row for row in rows}


def test_a_learner_learns_the_same_from_the_log_as_it_did_live(rig, gaze, tmp_path):
    modules = {"a": {"importance": 3}, "b": {"max_wait": math.inf}, "joy": {"override": True}}
    robot = rig({"gaze": gaze(modules, period=0.1)}, learner="default")
    gate, rng = robot.gate, np.random.default_rng(0)
    live = gate.resources["gaze"].adviser
    robot.asks("a")
    robot.asks("b", start=1)
    robot.asks("joy", start=5, stop=7)
    robot.every(0.3, lambda: gate.reward(gate.resources["gaze"].holder == "a"))
    robot.every(0.7, lambda: gate.hint("gaze", "b", rng.random()), start=2)
    robot.every(3, lambda: gate.outcome(rng.choice([-1, 1])), start=3)
    robot.every(4, lambda: gate.set_task(rng.choice(["dock", "ドック", ""])))
    with Recorder(gate, tmp_path):
        robot.run(20)
    log, again = Log(tmp_path), Arbiter(["a", "b"])
    start, *lessons = log.lessons()
    assert isinstance(start, Break) and Config.model_validate(log.config) == gate.config
    for lesson in lessons:
        if isinstance(lesson, Reward):
            again.reward(lesson.value)
        elif isinstance(lesson, EpisodeEnd):
            again.end_episode()
        else:
            given = lesson.requests, lesson.hints, lesson.context, lesson.costs
            again.record(
                again.situation(*given, lesson.task, lesson.importance), lesson.granted, lesson.time
            )
    assert again.grants == live.grants and again.learner.worth().any()
    # Fits draw random numbers, so it is the evidence that is equal.
    replayed, lived = (each.learner.regression.log for each in (again, live))
    assert np.array_equal(replayed.steps, lived.steps) and lived.length > 100
    assert np.array_equal(replayed.levels, lived.levels)
    assert again.learner.hazards.worth() == pytest.approx(live.learner.hazards.worth(), rel=1e-6)
    assert {"joy", "a", "b"} <= {grant.module for grant in log.rows(Grant)}
    assert not log.problems


def test_rates_gaps_and_costs_are_those_that_the_detectors_saw(rig, cpu, tmp_path):
    modules = {"quick": {}, "slow": {}, "silent": {"cost": 0.01, "also_costs": {"power": 2}}}
    robot = rig({"cpu": cpu(0.3, modules), "power": {"budget": 100}})
    robot.seconds = {"quick": 0.01, "slow": 0.07}
    robot.camera(stop=29)
    recent = Recent()
    with Recorder(robot.gate, tmp_path) as recorder:
        recorder.on_summary = recent.add
        robot.run(30)
    rows = {row.module: row for row in usage_in(tmp_path, ["arm", "resource"]).values()}
    for name, seconds in robot.seconds.items():
        starts = [time for time, module in robot.runs if module == name]
        assert rows[name].rate == pytest.approx(len(starts) / 30)
        assert rows[name].longest_gap == pytest.approx(max(np.diff([0, *starts, 30])))
        assert rows[name].cost == pytest.approx(len(starts) * seconds)
        assert rows[name].allowance == pytest.approx(9)
        (shown,) = (row for row in recent.usage() if row.module == name)
        assert shown.seconds == pytest.approx(20, abs=1.1)
        assert shown.grants == sum(time > 30 - shown.seconds for time in starts)
    assert rows["silent"].cost == pytest.approx(robot.ran()["silent"] * 2.01)


def test_each_task_has_its_own_rates_gaps_and_limits(rig, gaze, tmp_path):
    tasks = {"talk": {"enabled": False}, "drive": {"max_wait": 1.0}}
    robot = rig({"gaze": gaze({"faces": {}, "floor": {"tasks": tasks}}, period=0.25)})
    robot.asks("faces")
    robot.asks("floor")
    robot.gate.set_task("talk")
    robot.at(10, lambda: robot.gate.set_task("drive"))
    with Recorder(robot.gate, tmp_path):
        robot.run(15)
    rows = usage_in(tmp_path)
    off, on = rows["talk", "floor"], rows["drive", "floor"]
    assert (off.grants, off.max_wait, off.longest_gap) == pytest.approx((0, 0, 10))
    assert (on.seconds, on.max_wait, on.late) == pytest.approx((5, 1, 0), abs=0.1)
    assert (on.held, on.longest_gap, on.longest_wait) == pytest.approx((2.5, 0.25, 0.25), abs=0.13)
    assert rows["talk", "faces"].held == pytest.approx(10)
    assert rows["talk", "faces"].longest_gap == pytest.approx(0)


def test_a_broken_max_wait_is_noted_but_not_a_module_that_fell_silent(rig, gaze, cpu, tmp_path):
    robot = rig({"gaze": gaze({"a": {"max_wait": 1}, "b": {"max_wait": 1}, "c": {}})})
    robot.asks("a", stop=3)
    robot.asks("a", start=9)
    robot.asks("b")
    robot.asks("c")
    with Recorder(robot.gate, tmp_path / "sound"):
        robot.run(15)
    rows = usage_in(tmp_path / "sound")
    assert rows["", "a"].longest_gap > 5 and rows["", "a"].longest_wait <= 1 + 1e-6
    assert not any(row.late for row in rows.values())
    assert not list(Log(tmp_path / "sound").rows(Trouble))

    robot = rig({"gaze": gaze({"a": {"max_wait": 1}, "long": {"min_dwell": 4}})})
    robot.asks("a", start=0.1)
    robot.asks("long")
    with Recorder(robot.gate, tmp_path / "broken"):
        robot.run(5)
    row = usage_in(tmp_path / "broken")["", "a"]
    assert row.late == 1 and row.longest_wait == pytest.approx(3.9)

    robot = rig({"cpu": cpu(0.1, {"dear": {"max_wait": 1}})})
    robot.seconds = {"dear": 0.4}
    robot.camera()
    with Recorder(robot.gate, tmp_path / "dear"):
        robot.run(9)
    (trouble,) = {(t.text, t.is_guarantee) for t in Log(tmp_path / "dear").rows(Trouble)}
    assert "the budget cannot carry the max_wait of dear" in trouble[0] and trouble[1]


def test_a_failure_keeps_how_each_module_stood(rig, gaze, tmp_path):
    robot = rig({"gaze": gaze({"a": {}, "b": {}}, period=0.1)}, compare="round-robin")
    robot.asks("a")
    robot.asks("b", stop=4)
    robot.at(3, lambda: robot.gate.outcome(1))
    robot.at(16, lambda: robot.gate.outcome(-1))
    robot.at(17, lambda: robot.gate.outcome(0))
    with Recorder(robot.gate, tmp_path):
        robot.run(18)
    log = Log(tmp_path)
    b, a = log.rows(Failure)
    assert (b.module, b.grants, a.gap) == ("b", 0, 0) and b.gap == pytest.approx(11.6, abs=0.2)
    assert "silent" in b.state and a.grants == pytest.approx(100, abs=1)
    earnings = list(log.rows(Earnings))
    assert np.sum([(e.episodes, e.successes, e.failures) for e in earnings], 0).tolist() == [
        3,
        1,
        1,
    ]
    assert {each.arm for each in earnings} == {"learner", "baseline"}
    assert list(log.rows(Verdict))[-1].text == robot.gate.comparison.standing().sentence()


def test_jumps_of_a_simulated_clock_count_as_no_time(gaze, tmp_path):
    config = Config.model_validate({"resources": {"gaze": gaze({"a": {}, "b": {}})}})
    wall, simulated = 0.0, NO_TIME
    gate = Gate(config, lambda: wall, lambda: simulated)
    with Recorder(gate, tmp_path):
        for start in (NO_TIME, 500.0, 0.0, 1.7e9):  # not heard; then a loop, and another bag
            for step in range(41):
                wall, simulated = wall + 0.5, start + step * 0.25  # at half speed
                gate.request("gaze", "a", "target")
                gate.update()
    rows = usage_in(tmp_path)
    assert (rows["", "a"].held, rows["", "b"].longest_gap) == pytest.approx((30, 30))
    assert all(a.time <= b.time for a, b in pairwise(Log(tmp_path).rows(Grant)))


def test_the_log_goes_forward_whatever_the_date_does(rig, gaze, tmp_path, monkeypatch):
    for date in (1.8e9, 0.0):  # the robot starts again without a battery for its clock
        monkeypatch.setattr("time.time", lambda date=date: date)
        robot = rig({"gaze": gaze({"a": {}})})
        robot.asks("a")
        with Recorder(robot.gate, tmp_path, live=True):
            robot.run(3)
            monkeypatch.setattr("time.time", lambda date=date: 1.8e9 - 99 if date else 1.9e9)
            robot.run(6)
    times = [grant.time for grant in Log(tmp_path).rows(Grant)]
    assert times == sorted(times) and (times[0], times[-1]) == pytest.approx((1.8e9, 1.9e9), abs=9)
    assert usage_in(tmp_path)["", "a"].seconds == pytest.approx(12, abs=0.3)
