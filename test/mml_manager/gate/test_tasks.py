"""The task reaches the learner, and the file's settings for it come into force."""

import random
from itertools import pairwise

import pytest

from mml_core.errors import MmlError
from mml_manager import Arbiter
from mml_manager.gate.loading import load_config
from mml_manager.gate.longest_waits import longest_waits
from mml_manager.gate.rewards import RunningActions
from mml_manager.learners import Learner

NEEDS = {"talk": "faces", "navigate": "floor", "dock": "marker"}
TASK = {"topic": "/task"}


class Told(Learner):
    def choose(self, situation):
        right = list(NEEDS).index(situation.task)
        return right if situation.activity[right] else int(situation.activity.argmax())


def time_on_target(rig, gaze, learner, seed, names_task=True, end=180):
    """After two minutes. The head takes 0.1 s to arrive, and reward comes ten times a second."""
    adviser = Arbiter(NEEDS.values(), learner, seed)
    r = rig({"gaze": gaze({name: {} for name in NEEDS.values()})}, {"gaze": adviser})
    rng, state, scores = random.Random(seed), {"task": None, "aim": None}, []

    def next_task():
        state["task"] = rng.choice([task for task in NEEDS if task != state["task"]])
        r.gate.set_task(state["task"] if names_task else None)

    def score():
        facing, state["aim"] = state["aim"], r.sent[-1][1]
        scores.append(facing == NEEDS[state["task"]])
        r.gate.reward(float(scores[-1]))

    next_task()
    r.every(15, next_task, start=15.02)
    for name in NEEDS.values():
        r.every(0.4, lambda name=name: r.gate.request("gaze", name, name))
    r.every(0.1, score, start=0.05)
    r.run(end)
    return sum(scores[1200:]) / len(scores[1200:])


def test_after_two_minutes_the_learner_is_nearly_as_right_as_one_that_is_told(rig, gaze):
    told, learned, turns = (
        time_on_target(rig, gaze, learner, seed=0) for learner in (Told, "default", "round-robin")
    )
    assert learned >= 0.9 * told > 2 * 0.9 * turns


def test_importance_gives_turns_until_reward_corrects_it(rig, gaze):
    modules = {"a": {"importance": 3, "tasks": {"dock": {"importance": 1}}}, "b": {}}
    r = rig({"gaze": gaze(modules, period=0.1)}, learner="default")
    r.asks("a")
    r.asks("b")
    resource = r.gate.resources["gaze"]

    def share_of_a(seconds):
        resource.grants.clear()
        r.run(r.now + seconds)
        return resource.grants["a"] / resource.grants.total()

    assert share_of_a(10) == pytest.approx(0.75, abs=0.03)
    r.gate.set_importance("gaze", "b", 9)
    assert 0.2 < share_of_a(10) < 0.35
    r.gate.set_task("dock")
    r.gate.set_importance("gaze", "b", 1, task="dock")
    assert share_of_a(10) == pytest.approx(0.5, abs=0.03)
    r.gate.set_task("")
    r.every(0.1, lambda: r.gate.reward(float(resource.holder == "a")), start=r.now + 0.05)
    share_of_a(30)
    assert share_of_a(10) > 0.7


@pytest.mark.parametrize("others", [[], ["other"]])
def test_a_holder_that_is_switched_off_is_stopped_within_its_dwell(rig, gaze, others):
    modules = {"drive": {"min_dwell": 9, "tasks": {"talk": {"enabled": False}}}, "other": {}}
    r = rig({"gaze": gaze(modules)})
    for name in ["drive", *others]:
        r.asks(name)
    r.at(1.05, lambda: r.gate.set_task("talk"))
    r.at(2.05, lambda: r.gate.set_task("walk"))
    r.run(2)
    assert r.heard(1.01, 1.06) == ["stop", *others]
    assert "drive" not in r.heard(1.01)
    assert r.gate.resources["gaze"].state_of("drive", r.now) == "it is off in task 'talk'"
    assert "drive" in r.run(3).heard(2.05, 2.06 + 0.5 * len(others))


def test_a_switch_is_decided_at_once_but_flapping_adds_no_decisions(rig, gaze):
    r = rig({"gaze": gaze({"a": {}, "b": {}})})
    r.asks("a")
    r.asks("b")
    r.at(1.23, lambda: r.gate.set_task("dock"))
    resource = r.run(1.22).gate.resources["gaze"]
    before = resource.holder
    assert r.run(1.24).gate.resources["gaze"].holder != before
    resource.grants.clear()
    r.every(0.01, lambda: r.gate.set_task("dock" if r.gate.task == "go" else "go"), start=r.now)
    assert 19 <= r.run(11.24).gate.resources["gaze"].grants.total() <= 21


def test_a_budget_follows_the_task_without_a_pause(rig, cpu):
    stated = {"done": None, "cost": 0.05}
    modules = {"a": stated, "b": {**stated, "max_wait": 1.5}}
    r = rig({"cpu": cpu(1, modules, tasks={"charge": {"budget": 0.1}})})
    r.camera()
    r.at(10, lambda: r.gate.set_task("charge"))
    r.at(30, lambda: r.gate.set_task("go"))
    r.at(40, lambda: r.gate.set_budget("cpu", 0.5))

    def has_no_warning():
        assert not r.gate.resources["cpu"].warnings(r.now)

    r.run(50, has_no_warning)
    for start, stop, budget in [(0, 10, 1), (10, 30, 0.1), (30, 40, 1), (40, 50, 0.5)]:
        assert 0.05 * r.ran(start, stop).total() == pytest.approx(budget * (stop - start), abs=0.35)
    assert max(b - a for a, b in pairwise(time for time, n in r.runs if n == "b")) <= 1.5


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda gate: gate.set_budget("cpu", 0.02), "1 s cannot be promised"),
        (lambda gate: gate.set_budget("cpu", 0.02, "dock"), "in task 'dock', 1 s cannot"),
        (lambda gate: gate.set_budget("cpu", float("nan")), "cpu.budget: "),
        (lambda gate: gate.set_budget("cpu", True), "cpu.budget: "),
        (lambda gate: gate.set_budget("cpus", 1), "cpu"),
        (lambda gate: gate.set_importance("cpu", "a", 0), "importance: "),
        (lambda gate: gate.set_importance("cpu", "a", "3", "dock"), "importance: "),
        (lambda gate: gate.set_importance("cpu", "a", 2, " "), "task's name"),
        (lambda gate: gate.set_importance("cpu", "b", 2), "module 'b'"),
    ],
)
def test_a_setting_that_the_file_could_not_have_changes_nothing(rig, cpu, change, cause):
    gate = rig({"cpu": cpu(1, {"a": {"cost": 0.05, "max_wait": 1}})}).gate
    before = gate.config
    with pytest.raises(MmlError, match=cause):
        change(gate)
    assert gate.config is before
    assert gate.budgeted["cpu"].budget.rate == 1


def test_any_text_is_a_task_and_too_many_share_one_strategy(rig, gaze, tmp_path):
    r = rig({"gaze": gaze({"a": {}, "b": {}}, period=0.1)}, learner="default")
    r.asks("a")
    r.asks("b")
    odd = ["x" * 10**6 + "1", "x" * 10**6 + "2", "\0\x1b[2J'\"<b>\n=1", "\ud800", "去 🤖", "None"]
    for number, text in enumerate([*odd, *map(str, range(150))]):
        assert (r.gate.task_count.warning is None) == (number <= 100)
        r.gate.set_task(text)
        r.run(r.now + 0.11).gate.reward(1.0)
    adviser = r.gate.resources["gaze"].adviser
    adviser.save(tmp_path / "strategy.json")
    assert Arbiter.load(tmp_path / "strategy.json").grants == adviser.grants
    for text, name in [(" dock\n", "dock"), (" \t", None), ("", None)]:
        r.gate.set_task(text)
        assert r.gate.task == name


def test_of_nested_actions_the_later_one_is_running():
    actions = RunningActions()
    for action, status, rewards, running in [
        ("dock", 2, [], "dock"),
        ("navigate", 2, [], "navigate"),
        ("dock", 2, [], "navigate"),
        ("navigate", 4, [1.0], "dock"),
        ("dock", 6, [-1.0], None),
    ]:
        assert actions.rewards(action, [(action.encode(), status)]) == rewards
        assert actions.running == running


def loaded(tmp_path, top, module):
    resource = (
        f"{{output: /o, period: 0.5, modules: {{a: {{topic: /a}}, b: {{topic: /b, {module}}}}}}}"
    )
    text = f"arbiter: {{ros__parameters: {{{top}, resources: {{gaze: {resource}}}}}}}"
    (tmp_path / "a.yaml").write_text(text)
    return load_config(tmp_path / "a.yaml").config


def test_a_task_in_the_file_may_be_called_anything(tmp_path):
    names = ["1", "on", "pick", "pick.grasp", "pick.a.b", "go home", "/dock", "去"]
    tasks = ", ".join(f"{name}: {{importance: 2}}" for name in names)
    config = loaded(tmp_path, "task: {topic: /t}", f"tasks: {{{tasks}}}")
    assert sorted(config.resources["gaze"].modules["b"].tasks) == sorted(names)


def test_the_longest_waits_are_given_for_each_task(tmp_path):
    tasks = "tasks: {go: {max_wait: 1.0}, talk: {enabled: false}, dock: {importance: 2}}"
    assert longest_waits(loaded(tmp_path, "task: {topic: /t}", tasks))["gaze"]["b"] == (
        "2 s, 4 rounds; in task 'go', 1 s, its max_wait; in task 'talk', it is off"
    )


@pytest.mark.parametrize(
    ("top", "module", "cause"),
    [
        ("task: {topic: /t}", "tasks: {go: {max_wait: 0.1}}", "in task 'go', 0.1 s cannot be"),
        ("task: {topic: /t}", "tasks: {go: {enable: false}}", "Did you mean 'enabled'"),
        ("task: {topic: /t}", "tasks: {go: {enabled: }}", "go.enabled: this key has no value"),
        ("task: {topic: /t}", "tasks: {go: off}", "tasks.go: this needs keys"),
        ("task: {topic: /t}", "tasks: {' go': {importance: 2}}", "a task's name"),
        ("task: /t", "importance: 2", "task: this needs keys"),
        ("seed: 0", "tasks: {go: {importance: 2}}", "nothing says which task"),
        ("reward: {action: [/dock, /go]}", "tasks: {/dock: {importance: 2}}", "mean 'dock'"),
        ("reward: {action: [/go, /go]}", "importance: 2", "listed twice"),
        ("seed: 0", "importance: 2, override: true", "no meaning beside"),
    ],
)
def test_a_mistake_in_the_settings_is_named(tmp_path, top, module, cause):
    with pytest.raises(MmlError, match=cause):
        loaded(tmp_path, top, module)
