import json
import math
import shutil
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import yaml

from mml_bench.benches._compared_robots import Robot, looks
from mml_bench.benches.comparison import ending, figures
from mml_core.errors import MmlError
from mml_manager import Arbiter
from mml_manager.gate.confidence import ConfidenceSequence, Outcome
from mml_manager.gate.config import Config
from mml_manager.gate.gate import Gate
from mml_manager.gate.in_step import InStepArbiter
from mml_manager.gate.learning import Learning
from mml_manager.gate.loading import load_config
from mml_manager.gate.store import Store

STORED = Path(__file__).parents[2] / "stored/version-1/live-comparison.json"
ONLY_A = {"learner": "fixed", "learner_options": {"schedule": [0]}}
PAID = {"reward": {"topic": "/reward"}}


def measured(robot, method, robots):
    return figures(robot, [ending(robot, method, seed) for seed in range(robots)])


def test_equal_arms_seldom_get_a_verdict_where_a_t_test_often_gives_one():
    robot = Robot(length=400)
    assert measured(robot, "default", 40)["wrong_verdicts"] <= 5
    assert measured(robot, "t-test", 10)["wrong_verdicts"] >= 20


def test_ten_points_are_found_in_600_episodes_though_each_shows_an_episode_late():
    found = measured(Robot(0.1, length=600, conditions=0.0, carried=1.0), "default", 21)
    assert found["median_episodes"] < 600
    assert found["interval_misses"] <= 5


def test_a_learner_that_only_borrows_from_the_next_episode_is_not_better():
    assert (
        measured(Robot(chance=0.5, borrowed=0.4, length=600), "default", 5)["wrong_verdicts"] == 0
    )


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (1e6, -3e8)])
def test_the_interval_follows_the_scale_of_reward_under_drift_and_changing_chances(scale, offset):
    rng, sequence = np.random.default_rng(0), ConfidenceSequence()
    for number in range(600):
        chance = 0.5 if number < 100 else 0.95
        arm = bool(rng.random() < chance)
        total = 2 * arm + number / 20 + rng.normal()
        sequence.add(Outcome(scale * total + offset, 1, arm, arm, chance))
    _, low, high = sequence.interval()
    assert 1 < low / scale < 2 < high / scale < 3


def test_the_baseline_keeps_a_few_percent_and_takes_over_if_the_learner_turns_bad():
    seen = list(looks(Robot(0.45, chance=0.5, length=3000, turns_at=1200), seed=0))
    assert {look.standing.verdict for look in seen[300:1200]} == {"better"}
    assert 0.01 < np.mean([not look.is_learner for look in seen[300:1200]]) < 0.1
    assert seen[1199].standing.reward.low > 0 > seen[-1].standing.reward.high
    assert not any(look.is_learner for look in seen[-100:])
    assert seen[-1].standing.sentence().startswith("worse than round-robin, which has taken over")


def test_it_says_about_how_long_a_verdict_will_take():
    seen = [look.standing for look in looks(Robot(0.1, length=100), seed=1)]
    assert seen[0].sentence() == (
        "too early, about 80 more episodes are needed. The baseline is round-robin. "
        "Difference in reward per episode: not yet known"
    )
    assert 100 < seen[-1].more <= 8 * 100


def paid_for(rig, resources, module, **keys):
    r = rig(resources, **{"compare": "round-robin", **PAID, **ONLY_A, **keys})
    r.held = []

    def pay():
        r.held.append((r.gate.comparison.standing().arm, r.gate.resources["gaze"].holder))
        r.gate.reward(float(r.held[-1][1] == module))

    r.every(0.5, pay, start=0.25)
    for name in resources["gaze"]["modules"]:
        r.every(0.4, lambda name=name: r.gate.request("gaze", name, name))
    return r


def test_both_arms_keep_the_guarantees_and_teach_the_learner(rig, gaze):
    r = paid_for(rig, {"gaze": gaze({"a": {}, "b": {}, "c": {"max_wait": 1.0}})}, "a")
    standing = r.run(200).gate.comparison.standing()
    assert (standing.verdict, standing.per) == ("better", "second")
    held = Counter(r.held)
    assert held["baseline", "b"] > 0.8 * held["baseline", "a"] > 0
    assert held["learner", "b"] < 0.3 * held["learner", "a"]
    turns = [place for place, (_, holder) in enumerate(r.held) if holder == "c"]
    assert max(later - earlier for earlier, later in pairwise(turns)) <= 3
    resource = r.gate.resources["gaze"]
    assert resource.adviser.grants == resource.grants


def test_a_saved_strategy_is_the_baseline(rig, gaze, tmp_path):
    Arbiter(["b", "a"], "fixed", schedule=[0]).save(path := tmp_path / "shipped.json")
    r = paid_for(rig, {"gaze": gaze({"a": {}, "b": {}})}, "b", compare=str(path)).run(200)
    assert r.gate.comparison.standing().sentence().startswith("worse than shipped.json")
    assert Counter(r.held[-40:])["baseline", "b"] >= 30
    assert r.gate.resources["gaze"].reason in ("the baseline chose it", "it had waited long enough")


@pytest.mark.parametrize(
    ("compare", "rates"),
    [
        ("round-robin", (4, 4)),
        ("throttle", (10, 2.5)),
        ({"baseline": "throttle", "rates": {"a": 2.0, "b": 0.01}}, (2, 1)),  # b has a max_wait
    ],
)
def test_a_baseline_on_a_budget_has_its_rates_and_its_cost(rig, cpu, compare, rates):
    modules = {"a": {"cost": 0.01, "done": None}, "b": {"cost": 0.04, "done": None, "max_wait": 1}}
    r = rig({"cpu": cpu(0.2, modules)}, compare=compare, **PAID, **ONLY_A)
    r.camera()
    r.every(0.5, lambda: r.gate.reward(float(r.gate.comparison.standing().arm == "baseline")))
    standing = r.run(110).gate.comparison.standing()
    assert standing.verdict == "worse"
    ran = r.ran(100)
    assert (ran["a"] / 10, ran["b"] / 10) == pytest.approx(rates, rel=0.25)
    saved = 0.2 - 0.01 * ran["a"] / 10 - 0.04 * ran["b"] / 10
    assert standing.costs["cpu"].estimate == pytest.approx(saved, abs=0.02)


def test_round_robin_runs_a_detector_that_would_rest(rig, cpu):
    modules = {"a": {"cost": 0.1, "done": None, "skip_unchanged": True}}
    r = rig({"cpu": cpu(0.5, modules)}, compare="round-robin", **PAID)
    r.every(0.2, lambda: r.gate.see("/image", np.zeros((24, 32), np.uint8)))
    r.every(0.2, lambda: r.gate.offer("cpu", "a", None))
    r.every(0.5, lambda: r.gate.reward(1.0))
    standing = r.run(90).gate.comparison.standing()
    assert standing.costs["cpu"].low < -0.4 < standing.costs["cpu"].high + 0.1 < 0
    assert standing.verdict == "too early"


@pytest.mark.parametrize(("task", "sign"), [({}, 1), ({"topic": "/reward"}, 0)])
def test_the_reward_of_memory_counts_only_where_there_is_no_other(rig, cpu, task, sign):
    reward = {"memory": {"radius": 1.0}, **task}
    r = rig({"cpu": cpu(0.2, {"a": {}, "b": {}})}, compare="round-robin", reward=reward, **ONLY_A)
    r.seconds, r.points = {"a": 0.1, "b": 0.1}, {"a": lambda: [(10 * r.now, 0.0)]}
    r.every(0.25, lambda: [r.gate.offer("cpu", name, None, r.now) for name in "ab"])
    assert np.sign(r.run(50).gate.comparison.standing().reward.estimate) == sign


def test_stretches_grow_to_hold_rare_rewards_and_outlast_a_jump_back_in_time(gaze):
    now, keys = 0.0, {"resources": {"gaze": gaze({"a": {}})}, "compare": "round-robin", **PAID}
    gate = Gate(Config.model_validate(keys), lambda: now)
    for second in range(0, 3600, 3):
        now = second % 21
        gate.reward(float(second % 60 == 0))
    standing = gate.comparison.standing()
    assert 2700 < standing.seen < 3100
    assert 20 < standing.stretches < 45


@pytest.fixture
def start(tmp_path, gaze):
    """Starts an arbiter, runs episodes that only the baseline wins, and stops it."""

    def start(episodes=0, then=lambda learning: None, seed=0, **keys):
        keys |= {} if seed is None else {"seed": seed}
        resources = {"gaze": gaze({"a": {}, "b": {}})}
        keys = {"compare": "round-robin", "reward": {"action": "/go"}, "learner": "mml", **keys}
        config, now = Config.model_validate({"resources": resources, **keys}), 0.0
        learning = Learning(config, Store(tmp_path, config), InStepArbiter)
        gate = Gate(config, lambda: now, None, learning.advisers, learning.comparison)
        gate.update()
        for _ in range(episodes):
            now += 30
            gate.outcome(float(gate.comparison.standing().arm == "baseline"))
        then(learning)
        learning.close()
        return gate.comparison and gate.comparison.standing(), learning.store.notes

    return start


@pytest.mark.parametrize("frozen", [False, True])
def test_restarts_lose_no_evidence(start, tmp_path, frozen):
    whole, _ = start(130, frozen=frozen)
    (tmp_path / "live-comparison.json").unlink()
    for episodes in (1, 2, 3, 50, 74):
        pieces, _ = start(episodes, frozen=frozen)
    assert pieces == whole
    assert whole.verdict == "worse"


def test_each_comparison_tosses_its_own_coins_unless_the_file_states_a_seed(start):
    def arms(learning):
        for _ in range(64):
            learning.comparison.restart()
            learning.comparison.advance(0.0)
            seen.add(learning.comparison.standing().arm)

    for seed, count in ((None, 2), (0, 1)):
        seen = set()
        start(then=arms, seed=seed)
        assert len(seen) == count


def test_the_file_of_version_1_opens(start, tmp_path):
    shutil.copy(STORED, tmp_path)
    standing, notes = start()
    assert (standing.verdict, standing.seen, notes) == ("too early", 48, [])
    assert standing.reward.estimate == json.loads(STORED.read_text())["trial"]["shown"][0] < 0
    assert start(60)[0].verdict == "worse"


def test_other_settings_or_a_request_start_it_again_and_keep_the_old_one(start, tmp_path):
    start(130)
    standing, notes = start(compare="throttle")
    assert standing.verdict == "too early"
    assert "since `compare` has changed. The earlier one (worse) is kept" in notes[0]
    for request in (Learning.compare, Learning.reset):
        assert start(130, request, compare="throttle")[0].stretches == 0
    assert len(list(tmp_path.glob("live-comparison.?.json"))) == 3


def test_shadow_mode_compares_nothing_and_a_damaged_file_is_named(start, tmp_path):
    assert start(shadow=True)[0] is None
    start(10)
    path = tmp_path / "live-comparison.json"
    document = json.loads(path.read_text())
    document["trial"]["seen"] = math.nan
    path.write_text(json.dumps(document))
    with pytest.raises(MmlError, match=r"live-comparison\.json"):
        start()


def test_the_strategy_that_is_being_saved_is_no_baseline(start, tmp_path):
    start()
    with pytest.raises(MmlError, match="would overwrite the baseline"):
        start(compare=str(tmp_path / "gaze.json"))


@pytest.mark.parametrize(
    ("keys", "mistake"),
    [
        ({"compare": "round_robin"}, "compare: it should be round-robin, throttle or a strategy"),
        ({"compare": True}, "compare: it should be round-robin, throttle or the path"),
        ({"compare": "throttle", "reward": {}}, "compare: there is no `reward`"),
        ({"compare": {"baseline": "throttle", "by": "episode"}}, "no episode would end"),
        ({"compare": {"baseline": "throttle", "rates": {"x": 1}}}, "budgeted module 'x'"),
        ({"compare": {"baseline": "throttle", "carryover": 1}}, "carry_over"),
        ({"compare": "other.json"}, "other.json knows none of the modules of gaze"),
        ({"compare": "."}, "gaze.json"),
    ],
)
def test_a_mistake_in_the_file_is_named(gaze, tmp_path, keys, mistake):
    Arbiter(["x"]).save(tmp_path / "other.json")
    keys = {"resources": {"gaze": gaze({"a": {}})}, **PAID, **keys}
    (path := tmp_path / "robot.yaml").write_text(yaml.dump({"arbiter": {"ros__parameters": keys}}))
    with pytest.raises(MmlError, match=mistake):
        load_config(path)
