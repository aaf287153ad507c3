import pytest
from hypothesis import given
from hypothesis import strategies as st

from mml_core import topics
from mml_core.errors import MmlError
from world_bridges.robot.conductor import Conductor, State, Wiring
from world_bridges.robot.robot import VERDICT, Finding, Robot, RobotSettings

ANSWERERS = {topics.OUTCOME: "monitor", topics.DRIVE: "policy"}
WIRING = Wiring(["monitor", "policy"], ["monitor", "policy"], [topics.DRIVE], ANSWERERS)


class Rig(Robot):
    """A robot that notes what it is told, the nodes around it, and a clock."""

    needs_operator = True

    def __init__(self, may_move=True, restarted=False):
        self.told, self.ticks, self.now = [], [], 0.0
        self.camera_works, self.dead, self.hung, self.home = True, set(), set(), True
        settings = RobotSettings(step_seconds=0.5)
        self.conductor = Conductor(self, settings, WIRING, self.tick, may_move, restarted)

    def findings(self):
        return [Finding("camera", "stale", self.camera_works)]

    def picture(self):
        return None

    def senses(self):
        return {}

    def command(self, topic, value):
        self.told.append(value)

    def stop(self):
        self.told.append("stop")

    def go_home(self):
        self.told.append("home")
        return self.home

    def close(self):
        pass

    def tick(self, starts_epoch, senses):
        self.ticks.append((starts_epoch, senses[VERDICT]))

    def run(self, seconds):
        for _ in range(round(seconds / 0.02)):
            self.now += 0.02
            for node in {"monitor", "policy"} - self.dead:
                self.conductor.heard_from(node, self.now)
            ticks = len(self.ticks)
            self.conductor.update(self.now)
            if len(self.ticks) > ticks:
                answers = {topics.OUTCOME: self.ticks[-1][1], topics.DRIVE: "go"}
                for topic, node in ANSWERERS.items():
                    if node not in self.dead | self.hung:
                        self.conductor.answered(topic, answers[topic], self.now)
        return self

    def arm(self):
        return self.conductor.arm(self.now)


def test_it_steps_at_the_robots_pace_once_all_is_up():
    rig = Rig().run(6.2)
    assert rig.told[:2] == ["home", "go"]
    assert [starts for starts, _ in rig.ticks] == [True] + [False] * 10


def test_it_gives_up_on_a_robot_that_never_comes_and_names_what_is_missing():
    rig = Rig()
    rig.camera_works = False
    with pytest.raises(MmlError, match="within 60 s: camera: stale"):
        rig.run(61)
    assert not rig.told


@pytest.mark.parametrize(
    ("field", "broken", "seconds", "cause"),
    [
        ("camera_works", False, 0.02, "camera: stale"),
        ("dead", {"policy"}, 0.4, "node 'policy' is silent"),
        ("hung", {"policy"}, 2.1, "node 'policy' did not answer"),
    ],
)
def test_a_fault_stops_it_until_it_is_mended_and_armed(field, broken, seconds, cause):
    rig = Rig().run(2)
    whole = getattr(rig, field)
    setattr(rig, field, broken)
    rig.run(seconds)
    assert rig.told[-1] == "stop"
    assert cause in rig.conductor.reason
    setattr(rig, field, whole)
    assert rig.run(5).told[-1] == "stop"
    assert rig.arm() is None
    assert rig.run(0.1).told[-1] == "go"


def test_of_nodes_that_fall_silent_together_it_names_the_one_that_stays_so():
    rig = Rig().run(2)
    rig.dead = {"monitor", "policy"}
    rig.run(0.4).dead = {"policy"}
    assert rig.run(0.1).conductor.reason == "node 'policy' is silent"


def test_it_cannot_be_armed_while_the_fault_lasts():
    rig = Rig().run(2)
    rig.camera_works = False
    assert rig.run(1).arm() == "camera: stale"


def test_one_late_decision_makes_it_stand_still_for_that_step_alone():
    rig = Rig().run(2)
    rig.hung, ticks = {"policy"}, len(rig.ticks)
    while rig.told[-1] != "stop":
        rig.run(0.02)
    rig.conductor.answered(topics.DRIVE, "too late", rig.now)
    rig.hung = set()
    assert rig.run(0.2).told[-2:] == ["stop", "go"]
    assert len(rig.ticks) == ticks + 2


def test_a_verdict_stops_it_at_once_and_the_next_epoch_waits_for_the_operator():
    rig = Rig().run(2)
    assert rig.conductor.judge("collision") is None
    since = len(rig.told) - 1
    assert set(rig.run(5).told[since:]) == {"stop"}
    assert (rig.ticks[-1], rig.conductor.state) == ((False, "collision"), State.WAITING)
    assert rig.conductor.judge("success") == "no epoch is running"
    rig.arm()
    assert rig.run(0.1).ticks[-1] == (True, None)


def test_a_robot_that_goes_home_by_itself_does_so_within_a_limit():
    rig = Rig().run(2)
    rig.needs_operator, rig.home = False, False
    rig.conductor.judge("success")
    assert rig.run(5).told[-1] == "home"
    assert rig.run(16).told[-1] == "stop"
    assert "did not get home" in rig.conductor.reason


@pytest.mark.parametrize("first", ["update", "answer"])
def test_after_it_was_held_up_it_stops_although_every_message_is_fresh(first):
    rig = Rig().run(2)
    rig.hung, ticks = {"policy"}, len(rig.ticks)
    while len(rig.ticks) == ticks:
        rig.run(0.02)
    rig.now, rig.hung, since = rig.now + 0.35, set(), len(rig.told)
    if first == "answer":
        rig.conductor.answered(topics.DRIVE, "queued meanwhile", rig.now)
    assert rig.run(5).told[since:] == ["stop"]
    assert "'world' was held up" in rig.conductor.reason
    rig.now += 10
    assert rig.arm()  # a call that was queued meanwhile
    assert rig.run(0.1).arm() is None


def test_after_a_short_hiccup_of_its_own_it_blames_no_other_node():
    rig = Rig().run(2)
    rig.dead = {"policy"}
    rig.run(0.06).now += 0.28
    rig.conductor.update(rig.now)
    rig.dead = set()
    assert rig.run(1).conductor.state is State.RUNNING


def test_after_its_own_restart_it_stops_the_robot_and_waits():
    assert Rig(restarted=True).run(5).told == ["stop"]


EVENTS = st.lists(st.sampled_from(["arm", "halt", "judge", "camera", "kill", "wait"]), max_size=30)


def live_through(rig, event):
    if event == "arm":
        rig.arm()
    elif event == "halt":
        rig.conductor.halt("lock")
    elif event == "judge":
        rig.conductor.judge("success")
    elif event == "camera":
        rig.camera_works = not rig.camera_works
    elif event == "kill":
        rig.dead ^= {"policy"}
    rig.run(0.46)


@given(EVENTS)
def test_without_motion_enabled_the_robot_is_told_nothing(events):
    rig = Rig(may_move=False).run(2)
    for event in events:
        live_through(rig, event)
    assert rig.ticks
    assert not rig.told


@given(EVENTS)
def test_nothing_but_arming_moves_a_stopped_robot(events):
    rig = Rig().run(2)
    for event in events:
        stopped, before = rig.conductor.state is not State.RUNNING, len(rig.told)
        live_through(rig, event)
        if stopped and event != "arm":
            assert set(rig.told[before:]) <= {"stop"}
        if rig.dead or not rig.camera_works:
            assert rig.told[-1] == "stop"
