"""The guarantees hold for any requests and rewards, and under a learner that does its worst."""

import gc
import math
import sys
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from mml_manager.gate.conflicts import conflicts

NAMES = ["a", "b", "c", "d"]
END = 12.0
SLACK = 1e-6
times = st.floats(0, END)
spans = st.lists(st.tuples(times, times).map(sorted), max_size=3)
rewards = st.lists(st.tuples(times, st.floats()), max_size=10)
learners = st.sampled_from(["default", "mml", "stubborn", "wild"])


def build(rig, name, keys, learner, rewarded):
    if learner in ("stubborn", "wild"):
        r = rig({name: keys}, advisers={name: rig.Unruly(learner == "wild")})
    else:
        r = rig({name: keys}, learner=learner)
    assert not list(conflicts(r.gate.config, "/arbiter"))
    for time, value in rewarded:
        r.at(time, lambda value=value: r.gate.reward(value))
    return r


def tightest_waits(turns, promised, own_turn):
    total = sum(turns[n] for n in promised)
    total += max((turns[n] for n in turns if n not in promised), default=0)
    return {n: {"max_wait": max(0.01, total - (not own_turn) * turns[n])} for n in promised}


@settings(max_examples=60)
@given(
    asking=st.fixed_dictionaries({name: spans | st.just([(0, END)]) for name in NAMES}),
    dwells=st.fixed_dictionaries({name: st.sampled_from([0, 0.3, 1.1]) for name in NAMES}),
    promised=st.sets(st.sampled_from(NAMES)),
    overriding=spans,
    switches=st.lists(st.tuples(times, st.booleans()), max_size=4),
    rewarded=rewards,
    learner=learners,
)
def test_an_exclusive_resource_keeps_them_in_order(
    rig, gaze, asking, dwells, promised, overriding, switches, rewarded, learner
):
    waits = tightest_waits({n: max(0.25, dwell) for n, dwell in dwells.items()}, promised, False)
    modules = {n: {"min_dwell": dwells[n], **waits.get(n, {})} for n in NAMES}
    modules["joy"] = {"override": True}
    keys = gaze(modules, period=0.25, locks={"pause": {"topic": "/pause"}})
    r = build(rig, "gaze", keys, learner, rewarded)
    heard, locked = dict.fromkeys(modules, -math.inf), [False]

    def request(name):
        if r.now >= heard[name] + 0.5:  # it had stopped asking
            waited[name] = 0.0
            last["waiting"].discard(name)
        heard[name] = r.now
        r.gate.request("gaze", name, name)

    def switch(engaged):
        locked[0] = engaged
        r.gate.lock("gaze", "pause", engaged)

    for name, stretches in {**asking, "joy": overriding}.items():
        for start, stop in stretches:
            r.every(0.23, lambda name=name: request(name), start, stop)
    for time, engaged in switches:
        r.at(time, lambda engaged=engaged: switch(engaged))
    waited = dict.fromkeys(NAMES, 0.0)
    last = {"time": 0.0, "waiting": set(), "holder": None, "since": 0.0, "sent": 0}

    def check():
        holder = r.gate.resources["gaze"].holder
        asks = {name for name in heard if r.now < heard[name] + 0.5}
        imposed = locked[0] or "joy" in asks
        assert holder == (None if locked[0] else "joy") if imposed else holder in {*asks, None}
        assert {message for _, message in r.sent[last["sent"] :]} <= {holder or "stop"}
        for name in last["waiting"] & promised & asks:
            waited[name] += r.now - last["time"]
            assert waited[name] <= waits[name]["max_wait"] + SLACK
        waited.update({name: 0.0 for name in NAMES if name == holder or name not in asks})
        if holder != last["holder"]:
            if last["holder"] in asks and not imposed:
                assert r.now - last["since"] >= dwells[last["holder"]] - SLACK
            assert holder or r.sent[-1] == (r.now, "stop")
            last.update(holder=holder, since=r.now)
        last.update(time=r.now, waiting=set() if imposed else asks - {holder}, sent=len(r.sent))

    r.run(END, check)


@settings(max_examples=30)
@given(
    costs=st.fixed_dictionaries({name: st.floats(0.05, 5) for name in NAMES}),
    promised=st.sets(st.sampled_from(NAMES)),
    locked=st.tuples(times, times).map(sorted),
    rewarded=rewards,
    learner=learners,
)
def test_a_budget_holds_over_any_window_and_serves_in_time(
    rig, cpu, costs, promised, locked, rewarded, learner
):
    waits = tightest_waits({name: 2 * cost for name, cost in costs.items()}, promised, True)
    modules = {n: {"done": None, "cost": costs[n], **waits.get(n, {})} for n in NAMES}
    r = build(rig, "cpu", cpu(1, modules, locks={"pause": {"topic": "/pause"}}), learner, rewarded)
    r.every(0.5, lambda: [r.gate.offer("cpu", name, None) for name in NAMES])
    r.at(locked[0], lambda: r.gate.lock("cpu", "pause", True))
    r.at(locked[1], lambda: r.gate.lock("cpu", "pause", False))
    r.run(80)
    assert not r.ran(locked[0] + SLACK, locked[1])
    for start, _ in r.runs:
        assert sum(costs[n] * runs for n, runs in r.ran(start, start + 5).items()) <= 5.25 + SLACK
    for name in promised:
        for before, after in pairwise([0, *(time for time, n in r.runs if n == name), 80]):
            paused = max(0, min(after, locked[1]) - max(before, locked[0]))
            assert after - before - paused <= waits[name]["max_wait"] + 0.5 + SLACK


def test_memory_is_flat(rig, gaze, cpu):
    """`mml bench overhead` does this for a million decisions, with the default learner."""
    resources = {
        "gaze": gaze({"a": {"max_wait": 1}, "b": {}}, period=0.05),
        "cpu": cpu(1, {"a": {}}),
    }
    r = rig(resources, reward={"memory": {"radius": 1}})
    r.seconds = {"a": 0.01}
    r.asks("a")
    r.asks("b")
    r.camera()
    blocks = []
    for until in (20, 220):
        r.run(until)
        r.sent, r.runs = [], []
        gc.collect()
        blocks.append(sys.getallocatedblocks())
    assert blocks[1] - blocks[0] < 200
