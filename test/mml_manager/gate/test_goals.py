"""No client hangs and no goal runs without the grant, whatever clients and the server do."""

import itertools
import math
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mml_manager.gate.config import Config
from mml_manager.gate.conflicts import conflicts
from mml_manager.gate.goals import ABORTED, CANCELED, SUCCEEDED, Goal

DELAY = 0.002  # of each message
PAUSE = {"pause": {"topic": "/pause", "spares": ["joy"]}}
NAMES = ["a", "b", "c", "joy"]


class Head:
    """Clients and a server around a gate. A goal's content is the seconds that it takes."""

    def __init__(self, rig, modules=None, manner="obeys", head=(), **keys):
        own = {"a": {}, "b": {}, "c": {}, "joy": {"override": True}, **(modules or {})}
        listed = {name: {"action": f"/{name}/look", **each} for name, each in own.items()}
        head = {"action": "/look", "modules": listed, "locks": PAUSE, **dict(head)}
        self.r = r = rig({"head": head}, **keys)
        self.relay, self.resource, self.manner = (
            r.gate.goals["head"],
            r.gate.exclusive["head"],
            manner,
        )
        self.relay.send, self.relay.cancel, self.relay.tell = self._send, self._cancel, self._tell
        self.relay.has_server = True
        self.goals, self.sent, self.running, self.cancelled = [], [], set(), set()
        self.results, self._then, self._ids = {}, {}, itertools.count(1)

    def ask(self, name, seconds, duration=0.0, then=None):
        if not self.relay.refusal(name):
            self.goals.append(Goal(seconds, duration, module=name, id=bytes(next(self._ids))))
            self._then[self.goals[-1]] = then
            self.relay.submit(self.goals[-1])

    def at(self, time, name, seconds, duration=0.0):
        self.r.at(time, lambda: self.ask(name, seconds, duration))

    def loops(self, name, seconds):
        """A client that waits for each result."""
        self._later(self.ask, name, seconds, 0.0, lambda: self.loops(name, seconds))

    def lock(self, time, engaged):
        self.r.at(time, lambda: self.r.gate.lock("head", "pause", engaged))

    def restart(self):
        self.running.clear()
        self.relay.lose_goals("the server has restarted")

    def story(self, until):
        """For each goal: its module, when it was sent, its status, and when it got that."""
        self.r.run(until)
        times = {goal: round(time, 1) for time, goal in self.sent}
        ends = {goal: (status, round(time, 1)) for goal, (time, status) in self.results.items()}
        return [(goal.module, times.get(goal), *ends.get(goal, ())) for goal in self.goals]

    def _later(self, function, *arguments, seconds=DELAY):
        self.r.at(self.r.now + seconds, lambda: function(*arguments))

    def _send(self, goal):
        self.sent.append((self.r.now, goal))
        if self.manner == "rejects":
            self._later(self.relay.ended, goal, ABORTED)
        elif self.manner != "is mute":
            self._later(self._accept, goal, seconds=7.0 if self.manner == "is late" else DELAY)

    def _accept(self, goal):
        self.running.add(goal)
        self.cancelled.discard(goal)
        self.relay.accepted(goal)
        self._later(self._end, goal, SUCCEEDED, seconds=goal.content)

    def _end(self, goal, status):
        if goal in self.running:
            self.running.remove(goal)
            self.relay.ended(goal, status, "result")

    def _cancel(self, goal):
        self.cancelled.add(goal)
        if goal not in self.running:
            if self.manner != "is mute":
                self._later(self.relay.unknown, goal)
        elif self.manner == "refuses":
            self._later(self.relay.cancel_refused, goal)
        elif self.manner != "ignores":
            self._later(self._end, goal, CANCELED, seconds=0.3)

    def _tell(self, goal, status, result, why):
        assert goal not in self.results
        self.results[goal] = self.r.now, status
        if self._then[goal]:
            self._then[goal]()


def test_a_goal_runs_to_its_end_while_another_waits(rig):
    head = Head(rig)
    head.at(1, "a", 3.0)
    head.at(1.1, "b", 1.0)
    assert head.story(9) == [("a", 1, SUCCEEDED, 4), ("b", 4.1, SUCCEEDED, 5.1)]


@pytest.mark.parametrize(("duration", "cut"), [(0.0, 10), (4.0, 10), (20.0, 23)])
def test_a_goal_that_never_ends_is_cut_after_max_hold_or_its_duration(rig, duration, cut):
    head = Head(rig)
    head.at(0, "a", math.inf, duration)
    head.at(1, "b", math.inf)
    warnings = []
    head.r.run(99, lambda: warnings.extend(head.resource.warnings(head.r.now)))
    assert head.story(100) == [("a", 0, ABORTED, cut), ("b", cut + 0.3)]  # alone, it goes on
    assert not warnings


@pytest.mark.parametrize(("manner", "handover"), [("obeys", 1.3), ("refuses", 1), ("ignores", 3)])
def test_the_next_goal_waits_a_while_for_a_cancel_and_a_stray_is_an_error(rig, manner, handover):
    head = Head(rig, manner=manner)
    head.at(0, "a", 6.0)
    head.at(1, "joy", 9.0)
    assert head.story(5) == [("a", 0, ABORTED, 1), ("joy", handover)]
    assert bool(head.relay.errors()) == (manner != "obeys")
    assert head.r.run(7) and not head.relay.errors()


def test_a_lock_aborts_all_but_whom_it_spares_and_nothing_starts_after_it(rig):
    head = Head(rig)
    for time, name in enumerate(["a", "b", "c", "joy"]):
        head.at(time, name, 5.0)
    head.lock(1.5, True)
    head.lock(20, False)
    assert head.story(30) == [
        ("a", 0, ABORTED, 1.5), ("b", None, ABORTED, 1.5), ("joy", 3, SUCCEEDED, 8),
    ]  # fmt: skip


def test_a_goal_does_not_wait_for_ever_under_an_override(rig):
    head = Head(rig)
    head.at(0, "joy", 60.0)
    head.at(1, "a", 1.0)
    assert head.story(99) == [("joy", 0, SUCCEEDED, 60), ("a", None, ABORTED, 11)]


def test_a_newer_goal_replaces_its_modules_older_one(rig):
    head = Head(rig)
    for time, name, seconds in [(0, "a", 9.0), (1, "a", 2.0), (1.2, "b", 1.0), (2, "b", 1.0)]:
        head.at(time, name, seconds)
    assert head.story(20) == [
        ("a", 0, ABORTED, 3), ("a", 1, SUCCEEDED, 3),
        ("b", None, ABORTED, 2), ("b", 3.3, SUCCEEDED, 4.3),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("manner", "end"),
    [("obeys", (CANCELED, 1.3)), ("refuses", (SUCCEEDED, 8)), ("ignores", (ABORTED, 6))],
)
def test_a_clients_cancel_goes_to_the_server(rig, manner, end):
    head = Head(rig, manner=manner)
    head.at(0, "a", 8.0)
    head.r.at(1, lambda: head.relay.withdraw(head.goals[0]))
    assert head.story(20) == [("a", 0, *end)]


def test_a_jump_back_in_time_aborts_every_goal(rig):
    head = Head(rig)
    head.at(10, "a", 8.0)
    head.at(10.1, "b", 8.0)
    head.r.run(11).now = 0.0
    assert head.story(1) == [("a", 10, ABORTED, 0), ("b", None, ABORTED, 0)]
    assert not head.running


def test_in_shadow_mode_goals_end_and_none_is_sent(rig):
    head = Head(rig, shadow=True)
    head.at(0, "a", 1.0, duration=3.0)
    head.at(1, "b", 1.0)
    assert head.story(9) == [("a", None, ABORTED, 3), ("b", None, ABORTED, 3.6)]
    assert not head.cancelled


def test_it_learns_which_waiting_client_earns_most_each_second_and_none_starves(rig):
    head = Head(rig, learner="default")
    seconds, earns = {"a": 3.0, "b": 1.0, "c": 2.0}, {"a": 1.0, "b": 2.0, "c": 1.5}
    for name in seconds:
        head.loops(name, seconds[name])
    head.r.every(0.5, lambda: head.r.gate.reward(earns.get(head.resource.holder, 0.0)), start=0.3)
    head.r.run(400)
    late = Counter(goal.module for time, goal in head.sent if time > 250)
    assert late["b"] > 0.6 * late.total()
    for time, goal in head.sent:
        assert time - goal.heard_at <= 4 * (6.05 - seconds[goal.module])


times = st.floats(0, 30)


@settings(max_examples=60)
@given(
    goals=st.lists(
        st.tuples(times, st.sampled_from(NAMES), st.floats(0, 15), st.booleans()), max_size=12
    ),
    cancels=st.lists(st.tuples(times, st.integers(0, 11)), max_size=4),
    switches=st.lists(st.tuples(times, st.booleans()), max_size=4),
    restarts=st.lists(times, max_size=2),
    manner=st.sampled_from(["obeys", "refuses", "ignores", "rejects", "is mute", "is late"]),
    max_wait=st.sampled_from([None, 3.0]),
    dwell=st.sampled_from([0.0, 1.0]),
)
def test_every_goal_gets_one_result_and_none_runs_without_the_grant(
    rig, goals, cancels, switches, restarts, manner, max_wait, dwell
):
    head = Head(rig, {"c": {"max_wait": max_wait}}, manner, {"min_dwell": dwell}, learner="random")
    for time, name, seconds, is_stated in goals:
        head.at(time, name, seconds, seconds * is_stated)
    for time, place in cancels:
        head.r.at(time, lambda place=place: [*map(head.relay.withdraw, head.goals[place:][:1])])
    for time, engaged in switches:
        head.lock(time, engaged)
    for time in restarts:
        head.r.at(time, head.restart)

    def check():
        holder = head.resource.holder
        assert holder in (None, "joy") or not head.resource.locks.is_engaged("pause")
        for goal in head.running:
            assert goal in head.cancelled or (goal.module == holder and goal not in head.results)
        if head.sent and head.sent[-1][0] == head.r.now and head.sent[-1][1] not in head.results:
            assert head.sent[-1][1].module == holder
        assert head.resource.waits.waited("c") <= (max_wait or math.inf) + 1e-6

    head.r.run(120, check)
    assert head.results.keys() == set(head.goals)
    assert len({goal for _, goal in head.sent}) == len(head.sent)
    assert head.resource.holder is None and not head.running
    assert manner == "is mute" or not head.relay.at_server


@pytest.mark.parametrize(
    ("keys", "module", "message"),
    [
        ({"output": "/out"}, {}, "action: it stands in place of `output`"),
        ({"action": None}, {}, "output: this key is missing"),
        ({}, {"topic": "/a"}, "a.topic: the resource has an `action`"),
        ({}, {"action": None}, "a.action: this key is missing"),
        ({}, {"action": "look"}, "a.action: look is also resources.head.action"),
        ({"type": "geometry_msgs/Twist"}, {}, "type: the resource has an `action`"),
        ({"stop": "none"}, {}, "stop: an action needs none"),
        ({"discover": "/*/look"}, {}, "discover: it finds topics only"),
    ],
)
def test_a_mistake_in_the_keys_is_named(keys, module, message):
    head = {"action": "/look", "modules": {"a": {"action": "/a/look", **module}}, **keys}
    (mistake,) = conflicts(Config.model_validate({"resources": {"head": head}}), "/arbiter")
    assert message in mistake
