"""What the default learner takes from the ends of episodes, from hints and from importance."""

import json
from itertools import islice

import numpy as np
import pytest

from mml_bench.benches import goals, synthetic
from mml_bringup.direct import run_direct
from mml_bringup.settings import Settings
from mml_core.errors import MmlError
from mml_manager import Arbiter
from mml_manager.learners.base import Situation
from mml_manager.learners.staleness import StalenessLearner, endings
from mml_manager.learners.staleness.hazards import Hazards
from mml_manager.learners.staleness.priors import Priors

NAMES = list("abcdefgh")
EVERYONE = dict.fromkeys(NAMES, 1.0)


class Robot:
    """The hazards and the priors alone, with no regression and no exploration."""

    def __init__(self, seed=0, importance=None, modules=8):
        self.rng = np.random.default_rng(seed)
        self.hazards, self.priors = Hazards(modules), Priors(modules, importance)
        self.grants = np.zeros(modules)

    def step(self, granted=None, **given):
        situation = Situation(np.ones(len(self.grants)), **given)
        if granted is None:
            granted = int(self.hazards.index(situation, self.priors.weights(situation)).argmax())
        self.priors.observe(situation, granted, False)
        self.hazards.step(situation, granted, False)
        self.grants[granted] += 1
        return granted

    def episodes(self, count, ending, randomly=False, overruled=0.0, rewards=(-1, 1), **given):
        """`ending(waits, step)` is None, or whether it went well. Returns the share that did."""
        results = []
        for _ in range(count):
            waits, step, result, imposed = np.zeros(len(self.grants)), 0, None, False
            while result is None:
                imposed = randomly or (not imposed and self.rng.random() < overruled)
                waits, step = waits + 1, step + 1
                waits[self.step(self.rng.integers(len(waits)) if imposed else None, **given)] = 0
                result = ending(waits, step)
            self.hazards.reward(rewards[bool(result)])
            self.hazards.end_episode(False)
            results.append(result)
        return np.mean(results)

    def found(self):
        return {(each.kind, *each.modules) for each in self.hazards.findings(NAMES)}

    def shares(self, steps=300, **given):
        return np.bincount([self.step(**given) for _ in range(steps)], minlength=8) / steps


def deadline(module, steps=5):
    return lambda waits, step: False if waits[module] >= steps else step == 20 or None


def test_with_nothing_known_it_is_round_robin_and_a_joiner_goes_last():
    robot = Robot(modules=3)
    assert [robot.step() for _ in range(4)] == [0, 1, 2, 0]
    robot.hazards.add_module(), robot.priors.add_module()
    robot.grants = np.zeros(4)
    assert [robot.step() for _ in range(5)] == [1, 2, 0, 3, 1]


def test_a_run_is_charged_only_when_it_would_overrun_a_deadline_of_another():
    robot = Robot(modules=4)
    robot.episodes(60, deadline(0, 5), randomly=True)
    situation, run_times = Situation(np.ones(4)), np.array([3, 1, 2, 3])
    quick = robot.priors.weights(situation)
    assert robot.hazards.overruns(situation, quick) is None
    prior, charged = quick._replace(costs=run_times / run_times.mean(), lap=9.0), []
    for granted in (0, 1, 1, 1):
        robot.step(granted)
        charged.append(robot.hazards.overruns(situation, prior))
    # Using up a deadline's spare step costs a little too.
    in_full = np.array(charged) > np.max(charged) / 4
    assert [row.nonzero()[0].tolist() for row in in_full] == [[], [], [3], [2, 3]]


def test_slow_depth_cues_leave_an_impatient_partner_its_turns():
    result = run_direct(Settings(scenario="reaching-depth", seed=1, epochs=150))
    assert result.percent("bored", first=50) <= 15  # 29 if runs are not charged


@pytest.mark.parametrize("rewards", [(-1, 1), (0, 1), (-1, 0), (-3e6, 2e6), (5e-4, 6e-4)])
def test_a_deadline_is_learned_from_failures_in_any_unit(rewards):
    robot = Robot()
    robot.episodes(25, deadline(6, 12), randomly=True, rewards=rewards)
    outcomes = robot.hazards.tasks[None]
    assert set(outcomes.kinds[1].outcomes) == {rewards[1]}
    assert robot.found() == {("failure", "g")}
    assert robot.episodes(10, deadline(6, 12), rewards=rewards) == 1


def test_a_finding_names_the_deadline_with_an_interval():
    robot = Robot()
    robot.episodes(40, deadline(6), randomly=True)
    (found,) = [each for each in robot.hazards.findings(NAMES) if each.kind == "failure"]
    assert "g waiting 5 steps" in found.sentence
    assert 0.3 < found.low < found.effect <= found.high <= 1


def test_a_deadline_is_met_although_single_steps_are_taken_away():
    robot = Robot()
    robot.episodes(30, deadline(6))
    assert robot.episodes(30, deadline(6), overruled=0.2) >= 0.9


@pytest.mark.parametrize("lag", [0, 7])
def test_successes_show_whose_grants_bring_them(lag):
    robot, waited = Robot(), []

    def ending(waits, step):
        waited.append(waits[2])
        return True if step > lag + 8 and waited[-1 - lag] == 0 else None

    robot.episodes(40, ending, randomly=True)
    assert robot.found() == {("success", "c")}
    assert robot.shares()[2] > 0.3


@pytest.mark.parametrize("seed", range(3))
def test_a_time_limit_and_luck_are_blamed_on_nobody(seed):
    robot = Robot(seed, importance=[1] * 7 + [1e-6])  # the last module never runs

    def ending(waits, step):
        return True if robot.rng.random() < 0.04 else False if step == 20 else None

    robot.episodes(100, ending)
    assert robot.found() == set()


def test_after_a_change_the_new_deadline_is_soon_met_and_the_old_one_returns():
    robot = Robot()
    robot.episodes(
        150, lambda w, s: False if w[6] >= 5 else robot.rng.random() < 0.9 if s == 20 else None
    )
    robot.episodes(25, deadline(1))
    assert robot.episodes(15, deadline(1)) > 0.9
    assert robot.episodes(15, deadline(6)) > 0.75


def test_tasks_keep_their_own_causes_and_a_new_one_inherits():
    robot = Robot()
    for _ in range(25):
        robot.episodes(1, deadline(6), randomly=True, task="dock")
        robot.episodes(1, deadline(1), randomly=True, task="greet")
    found = {(f.task, *f.modules) for f in robot.hazards.findings(NAMES) if f.kind == "failure"}
    assert {each for each in found if each[0]} == {("dock", "g"), ("greet", "b")}
    assert robot.episodes(3, deadline(6), task="new") == 1


def test_robots_together_find_what_none_finds_alone():
    robots = [Robot(seed) for seed in range(10)]
    for robot in robots:
        robot.episodes(2, deadline(6, 8), randomly=True)
    assert not any(robot.found() for robot in robots)
    for other in robots[1:]:
        robots[0].hazards.add(other.hazards, lambda task: task)
    assert ("failure", "g") in robots[0].found()


def test_the_state_is_bounded(monkeypatch):
    monkeypatch.setattr(endings, "MOST_ENDINGS", 10)
    robot, other = Robot(), Robot(1)
    for each in (robot, other):
        each.episodes(30, lambda waits, step: step % 2 == 0 if robot.rng.random() < 0.4 else None)
    robot.hazards.add(other.hazards, lambda task: task)
    assert [len(kind.counts) for kind in robot.hazards.tasks[None].kinds] == [10, 10]


def test_saving_between_episodes_changes_no_later_grant():
    robot, twin = Robot(), Robot()
    robot.episodes(12, deadline(6))
    for part in ("hazards", "priors"):
        getattr(twin, part).restore(json.loads(json.dumps(getattr(robot, part).state())))
    for each in (robot, twin):
        each.grants[:] = 0
        each.episodes(20, deadline(1))
    assert twin.grants.tolist() == robot.grants.tolist()
    assert twin.hazards.state() == robot.hazards.state()


@pytest.mark.parametrize("key", ["clocks", "stages", "counts", "steps", "posterior"])
def test_damaged_endings_are_refused(tmp_path, key):
    arbiter = Arbiter(NAMES, StalenessLearner)
    arbiter.grant(EVERYONE), arbiter.reward(-1), arbiter.end_episode()
    arbiter.save(path := tmp_path / "strategy.json")
    stored = json.loads(path.read_text())
    failures = stored["state"]["hazards"]["tasks"][0]["endings"][0]
    failures[key] = (np.array(failures[key]) - 5000).tolist()
    path.write_text(json.dumps(stored))
    with pytest.raises(MmlError, match=f"{key} of its endings"):
        Arbiter.load(path)


def test_a_reward_just_after_the_end_belongs_to_the_episode_that_ended():
    before, after = Robot(), Robot()
    for number, reward in enumerate([1, -1, 1, 1, -1, 0.5]):
        for robot in (before, after):
            for _ in range(3 + number):
                robot.step(task="dock")
        before.hazards.reward(reward), before.hazards.end_episode(False)
        after.hazards.end_episode(False), after.hazards.reward(reward)
    assert after.hazards.state() == before.hazards.state()
    assert after.hazards.tasks["dock"].kinds[0].outcomes.tolist() == [-1, -1]


def test_importance_sets_the_turns_and_luck_does_not_erode_it():
    robot = Robot(importance=[3] + [1] * 7)
    assert robot.shares()[0] == pytest.approx(0.3, abs=0.05)
    robot.episodes(120, lambda w, s: robot.rng.random() < 0.8 if robot.rng.random() < 0.1 else None)
    assert robot.shares()[0] > 0.24


def test_reward_overrules_importance():
    robot = Robot(importance=[3] * 7 + [0.5])
    robot.episodes(50, deadline(7, 8))
    assert robot.episodes(20, deadline(7, 8)) > 0.9


def test_hints_move_turns_and_modules_that_tell_memory_nothing_lose_theirs():
    robot = Robot()
    robot.shares(hints=np.array([1.0, 1.0, *[0] * 6]))
    shares = robot.shares(hints=np.array([1.0, 0.0, *[0] * 6]))
    assert shares[0] > 1.4 * shares[2] > 5 * shares[1]
    robot, context = Robot(), np.array([0.5] * 4 + [0.0] * 4)
    robot.shares(context=context)
    assert robot.shares(context=context)[4:].sum() < 0.15


def test_the_goals_are_as_hard_as_described():
    case = goals.CASES["2-of-8"]
    assert goals.success(case, "round-robin", 0, 60) == pytest.approx(88, abs=1.5)
    assert goals.success(case, goals.EXPERT, 0, 60) == pytest.approx(96, abs=0.6)
    arbiter = Arbiter(goals.names_of(case), "round-robin")
    assert all(0 < risk < 0.25 for risk in islice(goals.pursue(case, arbiter, [0, 1], 0), 5))


def test_where_only_equal_turns_succeed_it_falls_back_to_them():
    assert synthetic.play("allneeded-exact", "default", 0)[1] > 0.6  # round robin has 0.8


def test_slow_modules_get_equal_turns_while_nothing_is_known():
    arbiter = Arbiter(["a", "b", "c"], run_times={"b": 3})
    assert "".join(arbiter.grant(dict.fromkeys("abc", 1)) for _ in range(50)) == 10 * "abbbc"


def test_looking_at_the_learner_changes_nothing():
    def run(looks):
        arbiter, grants = Arbiter(NAMES), []
        look = (lambda: (arbiter.strategy(), arbiter.learner.reasons(NAMES))) if looks else tuple
        for episode in range(8):
            for _ in range(6):
                grants.append(arbiter.grant(EVERYONE)), look()
            arbiter.end_episode(), look()
            arbiter.reward(episode % 3 - 1), look()
        return grants, arbiter.strategy().state

    assert run(True) == run(False)


def test_episodes_may_end_before_any_module_has_joined():
    arbiter = Arbiter([])
    for _ in range(3):
        arbiter.grant({}), arbiter.reward(1), arbiter.end_episode()
    arbiter.add_module("a")
    assert arbiter.grant({"a": 1}) == "a"


def test_importance_must_fit_the_modules_and_is_kept_when_one_joins(tmp_path):
    with pytest.raises(MmlError, match="3 numbers for 2 modules"):
        Arbiter(["a", "b"], importance=[1, 2, 3])
    arbiter = Arbiter(["a", "b"], importance=[3, 1])
    arbiter.add_module("c")
    arbiter.save(tmp_path / "strategy.json")
    assert Arbiter.load(tmp_path / "strategy.json").wanted_shares()["a"] > 0.45


@pytest.mark.parametrize("is_timed", [True, False])
def test_a_module_is_not_blamed_for_the_endings_that_fall_into_its_long_steps(is_timed):
    arbiter, rng, now, ends_at = Arbiter(NAMES[:4], seed=0), np.random.default_rng(0), 0.0, 0.0
    situation = arbiter.situation(dict.fromkeys(arbiter.modules, 1.0))
    for _ in range(3000):
        granted = arbiter.modules[rng.integers(4)]
        arbiter.record(situation, granted, now if is_timed else None)
        now += 1.0 if granted == "a" else 0.1
        if now > ends_at:
            ends_at = now + rng.exponential(4)
            arbiter.reward(1 if rng.random() < 0.7 else -1)
            arbiter.end_episode()
    blamed = {each.modules for each in arbiter.learner.hazards.findings(arbiter.modules)}
    assert blamed == (set() if is_timed else {("a",)})
