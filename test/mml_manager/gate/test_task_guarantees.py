"""The guarantees hold over switches of task, and under locks that spare some modules."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mml_manager.gate.conflicts import conflicts

NAMES = ["a", "b", "c", "d"]
TASKS = ["x", "y", None]
END = 12.0
SLACK = 1e-6
times = st.floats(0, END)
by_name = lambda values: st.fixed_dictionaries(dict.fromkeys(NAMES, values))  # noqa: E731
# In each task, a module is off, or has the default bound, or so many times the tightest max_wait.
plans = st.fixed_dictionaries(dict.fromkeys("xy", by_name(st.sampled_from(["off", 0, 1, 1, 2.5]))))
switches = st.lists(st.tuples(times, st.sampled_from(TASKS)), max_size=8)
flaps = st.sampled_from([None, None, None, 0.01, 0.13, 0.25])


def settings_of(plan, tightest):
    """By module, then by task."""

    def own(name, value):
        if value == "off":
            return {"enabled": False}
        return {"max_wait": value * tightest(name)} if value else {}

    return {n: {task: own(n, plan[task][n]) for task in plan} for n in NAMES}


def build(rig, name, keys, wild, switched, flap):
    r = rig({name: keys}, advisers={name: rig.Unruly(wild)}, task={"topic": "/task"})
    assert not list(conflicts(r.gate.config, "/arbiter"))
    for time, task in switched:
        r.at(time, lambda task=task: r.gate.set_task(task))
    if flap:
        r.every(flap, lambda: r.gate.set_task("x" if r.gate.task == "y" else "y"), start=2, stop=9)
    return r


class Promises:
    """Each wait ends within the loosest limit of any stretch of it that had limits throughout."""

    def __init__(self):
        self.stretches = {name: {} for name in NAMES}  # since when each limit has been covered

    def check(self, name, limit, now):
        """`limit` is infinite if the module has none, or does not wait."""
        assert all(now <= since + most + SLACK for most, since in self.stretches[name].items())
        kept = {most: since for most, since in self.stretches[name].items() if most >= limit}
        began = min((t for most, t in self.stretches[name].items() if most <= limit), default=now)
        self.stretches[name] = {**kept, limit: began} if limit < math.inf else {}


@settings(max_examples=25)
@given(
    plan=plans,
    dwells=by_name(st.sampled_from([0, 0.3, 1.1])),
    switched=switches,
    flap=flaps,
    spared=st.sets(st.sampled_from(NAMES)),
    locked=st.tuples(times, times).map(sorted),
    wild=st.booleans(),
)
def test_on_an_exclusive_resource(rig, gaze, plan, dwells, switched, flap, spared, locked, wild):
    turns = {name: max(0.25, dwell) for name, dwell in dwells.items()}
    own = settings_of(plan, lambda name: sum(turns.values()) - turns[name])
    modules = {n: {"min_dwell": dwells[n], "tasks": own[n]} for n in NAMES}
    locks = {"pause": {"topic": "/pause", "spares": sorted(spared)}}
    r = build(rig, "gaze", gaze(modules, period=0.25, locks=locks), wild, switched, flap)
    for name in NAMES:
        r.every(0.4, lambda name=name: r.gate.request("gaze", name, name))
    for time, engaged in zip(locked, (True, False), strict=True):
        r.at(time, lambda engaged=engaged: r.gate.lock("gaze", "pause", engaged))
    resource, promises, last = r.gate.resources["gaze"], Promises(), {"holder": None, "sent": 0}

    def check():
        now = {name: own[name].get(r.gate.task, {}) for name in NAMES}
        free = spared if resource.locks.is_engaged("pause") else NAMES
        free = {name for name in free if now[name].get("enabled", True)}
        sent = [message for _, message in r.sent[last["sent"] :]]
        assert {resource.holder, *sent} <= {*free, None, "stop"}
        if last["holder"] and last["holder"] not in free:
            assert sent[0] == "stop"
        for name in NAMES:
            waits = name in free and name != resource.holder
            promises.check(name, now[name].get("max_wait", math.inf) if waits else math.inf, r.now)
        assert not [w for w in resource.warnings(r.now) if "max_wait," in w]
        last.update(holder=resource.holder, sent=len(r.sent))

    r.run(END, check)


@pytest.mark.parametrize("flap", [0.01, 0.13, 0.25])
@pytest.mark.parametrize("loose", [{}, {"max_wait": 2.0}])
def test_flapping_starves_nobody(rig, gaze, loose, flap):
    modules = {"a": {}, "b": {"tasks": {"x": {"max_wait": 0.5}, "y": loose}}, "c": {}}
    r = build(rig, "gaze", gaze(modules, period=0.25), False, [], flap)
    for name in modules:
        r.asks(name)
    resource, held_at, last = r.gate.resources["gaze"], dict.fromkeys(modules, 0.0), ["a"]

    def check():
        held_at[last[0]] = r.now
        # Four rounds, and one turn of b, whose max_wait goes first.
        assert max(r.now - time for time in held_at.values()) <= 4 * 0.5 + 0.25 + SLACK
        last[0] = resource.holder or "a"

    r.run(9, check)


@settings(max_examples=12)
@given(
    plan=plans,
    costs=by_name(st.floats(0.02, 0.2)),
    budgets=st.fixed_dictionaries(dict.fromkeys(TASKS, st.sampled_from([0.3, 1.0, 2.0]))),
    switched=switches,
    flap=flaps,
    wild=st.booleans(),
)
def test_on_a_budget(rig, cpu, plan, costs, budgets, switched, flap, wild):
    own = settings_of(plan, lambda name: 1.5 * sum(costs.values()) / min(budgets.values()))
    modules = {n: {"done": None, "cost": costs[n], "tasks": own[n]} for n in NAMES}
    keys = cpu(budgets[None], modules, tasks={task: {"budget": budgets[task]} for task in "xy"})
    r = build(rig, "cpu", keys, wild, switched, flap)
    r.camera()
    # For a frame, and for room in a window that was filled before the switch.
    delay = 0.05 + max(costs.values()) / min(budgets.values())
    promises, last = Promises(), {"runs": 0, "time": 0.0, "rate": 0.0, "earned": 0.0}

    def check():
        ran = {name for _, name in r.runs[last["runs"] :]}
        last["earned"] += last["rate"] * (r.now - last["time"])
        last.update(runs=len(r.runs), time=r.now, rate=budgets[r.gate.task])
        ahead = 0.25 * max(budgets.values()) + 2 * sum(costs.values())  # of the even pace
        assert sum(costs[name] for _, name in r.runs) <= last["earned"] + ahead
        for name in NAMES:
            now = own[name].get(r.gate.task, {})
            assert now.get("enabled", True) or name not in ran
            if name in ran:
                promises.check(name, math.inf, r.now)
            promises.check(name, now.get("max_wait", math.inf) + delay, r.now)

    r.run(END, check)


@settings(max_examples=30)
@given(
    priorities=st.permutations([10, 20, 30, 40]),
    locks=st.fixed_dictionaries(dict.fromkeys("pq", st.sampled_from([5, 20, 25, 40, 255]))),
    events=st.lists(st.tuples(st.sampled_from([*NAMES, "p", "q"]), st.booleans()), max_size=25),
)
def test_locks_can_follow_the_rule_of_twist_mux(rig, gaze, priorities, locks, events):
    priority = dict(zip(NAMES, priorities, strict=True))
    ranked = sorted(NAMES, key=priority.get, reverse=True)
    sparing = {
        lock: {"topic": f"/{lock}", "spares": [name for name in NAMES if priority[name] >= level]}
        for lock, level in locks.items()
    }
    r = rig({"gaze": gaze({name: {"override": True} for name in ranked}, locks=sparing)})
    heard, engaged, winner = {}, {}, None
    for name, value in events:
        before, sent = winner, len(r.sent)
        if name in locks:
            engaged[name] = value * locks[name]
            r.gate.lock("gaze", name, value)
        else:
            heard[name] = r.now
            r.gate.request("gaze", name, name)
        r.gate.update()
        level = max(engaged.values(), default=0)
        fresh = [name for name in ranked if r.now < heard.get(name, -1) + 0.5]
        winner = next((name for name in fresh if priority[name] >= level), None)
        assert r.gate.resources["gaze"].holder == winner
        assert not (before and priority[before] < level) or r.sent[sent][1] == "stop"
        winner = r.run(r.now + 0.11).gate.resources["gaze"].holder


def test_on_a_budget_a_lock_leaves_the_spared_modules_running(rig, cpu):
    stated = {"done": None, "cost": 0.1, "also_costs": {"energy": 1}}
    modules = {"a": stated, "b": stated, "c": stated, "joy": {**stated, "override": True}}
    r = rig(
        {
            "cpu": cpu(4, modules, locks={"calm": {"topic": "/calm", "spares": ["a", "joy"]}}),
            "energy": {"budget": 99, "locks": {"low": {"topic": "/low", "spares": ["b", "joy"]}}},
        }
    )
    r.camera()
    r.at(1, lambda: r.gate.lock("cpu", "calm", True))
    r.at(2, lambda: r.gate.lock("energy", "low", True))
    r.at(3, lambda: r.gate.lock("cpu", "calm", False))
    r.run(4)
    ran = [set(r.ran(second + SLACK, second + 1)) - {"joy"} for second in range(4)]
    assert ran == [{"a", "b", "c"}, {"a"}, set(), {"b"}]
    assert all(r.ran(second, second + 1)["joy"] > 10 for second in range(4))
