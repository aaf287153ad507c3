"""Serving modules by doubt, through the real gate and memory, on frames that the test draws."""

import heapq
import math
from collections import defaultdict

import cv2
import numpy as np
import pytest

from mml_manager.gate.config import Config
from mml_manager.gate.gate import Gate
from mml_manager.learners import Learner
from scene_memory.detections import Detection

COST = 0.02
WALL = cv2.resize(np.random.default_rng(0).integers(0, 100, (8, 32), np.uint8), (320, 80))
SKIPS = {"skip_unchanged": True}


def still(time):
    return WALL


def lit(width, start=0.0):
    """A patch that flashes from `start` on, and never twice alike."""

    def frame(time):
        if time < start:
            return WALL
        grey, rng = WALL.copy(), np.random.default_rng(round(time * 10))
        grey[20:60, :width] = cv2.resize(rng.integers(0, 255, (4, 32), np.uint8), (width, 40))
        return grey

    return frame


class Site:
    """Cameras at 10 Hz, each with one module. A camera that gives None is no image."""

    def __init__(self, budget, modules, **keys):
        self.now, self.runs, self._frame, self._answers = 0.0, defaultdict(list), 0, []
        self.cameras = {name: camera for name, (camera, _) in modules.items()}
        self.costs, self.found = defaultdict(lambda: COST), lambda name, time: []
        workers = {
            name: {"input": name, "output": f"{name}/in", "done": f"{name}/done", **own}
            for name, (_, own) in modules.items()
        }
        resources = {"cpu": {"budget": budget, "modules": workers}}
        self.gate = Gate(Config.model_validate({"resources": resources, **keys}), lambda: self.now)
        self.gate.budgeted["cpu"].relay = self._run

    def _run(self, name, stamp):
        self.runs[name].append(self.now)
        heapq.heappush(self._answers, (self.now + self.costs[name], name, stamp))

    def play(self, until):
        while self._frame < round(until * 10):
            self.now, self._frame = self._frame / 10, self._frame + 1
            for name, camera in self.cameras.items():
                if (pixels := camera(self.now)) is not None:
                    self.gate.see(name, pixels)
                self.gate.offer("cpu", name, self.now, self.now)
            while (due := self._due()) < self._frame / 10:
                self.now = due
                if self._answers and self._answers[0][0] <= due:
                    _, name, stamp = heapq.heappop(self._answers)
                    self.gate.done("cpu", name, stamp, self.found(name, stamp))
        return self

    def _due(self):
        due = self.now + self.gate.update() + 1e-9
        return min(due, self._answers[0][0] if self._answers else math.inf)

    def longest_gap(self, name):
        return max(np.diff([*self.runs[name], self.now]))


@pytest.mark.parametrize("keys", [SKIPS, {"tracked": "tracks"}])
def test_a_still_scene_runs_every_ten_seconds_and_what_enters_at_once(keys):
    site = Site(0.2, {"a": (lit(20, start=25.0), keys), "b": (still, SKIPS)}).play(24)
    assert len(site.runs["a"]) == 3
    assert "has not changed" in site.gate.budgeted["cpu"].state_of("a", site.now)
    assert site.gate.budgeted["cpu"].warnings(site.now) == []
    assert site.play(26).runs["a"][3] == pytest.approx(25.0, abs=0.11)
    assert 9 < site.longest_gap("b") <= 10


@pytest.mark.parametrize(("resting", "busy", "budget"), [(4, 2, 0.03), (1, 4, 0.04), (8, 1, 0.07)])
def test_still_scenes_keep_their_ten_seconds_beside_busy_ones(resting, busy, budget):
    modules = {f"m{n}": (still if n < resting else lit(300), SKIPS) for n in range(resting + busy)}
    site = Site(budget, modules).play(35)
    assert max(site.longest_gap(name) for name in modules) <= 10
    assert sum(map(len, site.runs.values())) * COST <= 1.06 * budget * 35


def test_still_scenes_on_a_tight_budget_do_not_run_long_before_their_time():
    site = Site(0.02, dict.fromkeys("abcde", (still, SKIPS))).play(40)
    gaps = np.concatenate([np.diff(runs) for runs in site.runs.values()])
    assert 7.5 < np.median(gaps) <= gaps.max() <= 10


@pytest.mark.parametrize("seed", range(4))
def test_ten_seconds_hold_with_any_costs_and_neighbours(seed):
    rng = np.random.default_rng(seed)
    kinds = [(still, SKIPS), (still, SKIPS), (lit(300), SKIPS), (lit(100), {})]
    modules = {f"m{n}": kinds[n if n < 3 else rng.integers(4)] for n in range(6)}
    costs = dict(zip(modules, rng.uniform(0.01, 0.04, 6), strict=True))
    site = Site(sum(costs.values()) / rng.uniform(1, 2.5), modules)
    site.costs.update(costs)
    assert max(map(site.play(25).longest_gap, modules)) <= 10


def test_change_that_never_brings_a_detection_comes_to_count_for_less():
    site = Site(0.08, dict.fromkeys(["leaves", "street"], (lit(200), SKIPS)))
    site.found = lambda name, time: [Detection((0, 0, 9, 9), label=f"{time}")] * (name == "street")
    runs = site.play(20).runs
    assert len(runs["street"]) > 1.5 * len(runs["leaves"])
    assert site.longest_gap("leaves") <= 4 * 2 * COST / 0.08 + 0.1


def test_without_those_keys_the_budget_is_spent_and_the_ordinary_bound_holds():
    site = Site(0.06, {"calm": (still, {}), "busy": (lit(200), {})}).play(20)
    assert sum(map(len, site.runs.values())) * COST == pytest.approx(0.06 * 20, rel=0.06)
    assert len(site.runs["busy"]) > 4 * len(site.runs["calm"])
    assert site.longest_gap("calm") <= 4 * 2 * COST / 0.06 + 0.01


def test_a_busy_view_whose_first_answer_is_lost_runs_again():
    site = Site(0.15, {name: (lit(200), SKIPS) for name in "abcd"})
    site.costs["d"] = math.inf
    assert len(site.play(2).runs["d"]) == 1
    site.costs["d"] = COST
    assert len(site.play(20).runs["d"]) > len(site.runs["a"]) / 2


def test_the_wait_bound_counts_from_when_the_view_changed():
    speck = cv2.rectangle(WALL.copy(), (100, 8), (111, 15), 255, -1)
    modules = {"a": (lambda time: speck if time >= 5 else WALL, SKIPS), "b": (lit(320), SKIPS)}
    site = Site(0.1, modules).play(9)
    assert 5 <= site.runs["a"][1] <= 5 + 4 * 2 * COST / 0.1


def test_a_stated_max_wait_holds_on_a_still_scene():
    site = Site(0.1, {"a": (still, SKIPS | {"max_wait": 1.0}), "b": (lit(300), SKIPS)}).play(12)
    assert 0.8 < site.longest_gap("a") <= 1.0


def test_a_still_module_with_a_max_wait_does_not_keep_the_arbiter_awake():
    site = Site(2.0, {"a": (still, SKIPS | {"max_wait": 5.0})}).play(1)
    assert site.gate.update() > 3


def test_a_dearer_module_runs_less_often():
    site = Site(0.15, dict.fromkeys(["cheap", "dear", "a", "b", "c"], (lit(200), {})))
    site.costs.update(cheap=0.01, dear=0.03)
    runs = site.play(12).runs
    assert len(runs["cheap"]) > 1.7 * len(runs["dear"]) > 15


def test_a_module_whose_frames_cannot_be_read_is_served_as_any_other():
    modules = {"a": (lambda time: WALL if time < 3 else None, SKIPS), "b": (lit(200), SKIPS)}
    runs = Site(0.08, modules).play(15).runs
    assert sum(time < 3 for time in runs["a"]) == 1
    assert sum(time > 5 for time in runs["a"]) >= 15


class Last(Learner):
    def choose(self, situation):
        return int(np.flatnonzero(situation.activity)[-1])


@pytest.mark.parametrize("advice", ["none", "hint", "reward"])
def test_with_task_reward_or_hints_the_learners_choice_weighs_on_doubt(advice):
    site = Site(0.08, dict.fromkeys("abc", (lit(200), SKIPS)))
    site.gate.budgeted["cpu"].adviser.learner = Last(3, np.random.default_rng(0))
    if advice == "hint":
        site.gate.hint("cpu", "c", 1.0)
    if advice == "reward":
        site.gate.reward(1.0)
    runs = site.play(15).runs
    ratio = len(runs["c"]) / len(runs["a"])
    assert ratio == pytest.approx(1, abs=0.15) if advice == "none" else ratio > 2


def test_the_default_learner_follows_a_hint():
    site = Site(0.08, dict.fromkeys("abc", (lit(200), SKIPS)))
    site.gate.hint("cpu", "b", 1.0)
    runs = site.play(15).runs
    assert len(runs["b"]) > 1.3 * max(len(runs["a"]), len(runs["c"]))


def test_the_default_learner_finds_the_camera_that_earns_task_reward():
    site = Site(0.1, dict.fromkeys("abc", (lit(200), SKIPS)))
    site.found = lambda name, time: site.gate.reward(float(name == "b")) or []
    late = {name: sum(time > 20 for time in runs) for name, runs in site.play(40).runs.items()}
    assert late["b"] > 1.5 * max(late["a"], late["c"])


def test_another_learner_decides_for_itself():
    site = Site(0.06, {"calm": (still, {}), "busy": (lit(200), {})}, learner="round-robin").play(8)
    assert len(site.runs["calm"]) == pytest.approx(len(site.runs["busy"]), abs=1)


def test_a_slow_answer_is_tracked_at_the_present_frame():
    def walker(time):
        grey, left = WALL.copy(), 20 + round(30 * time)
        grey[20:60, left : left + 40] = WALL[:40, :40] + 150
        return grey

    site = Site(0.2, {"a": (walker, {"tracked": "tracks"})})
    site.costs["a"] = 0.45
    site.found = lambda name, time: [Detection((30 * time + 20, 20, 30 * time + 60, 60))]
    for frames in range(6, 60):
        (track,) = site.play(frames / 10).gate.tracks("cpu", "a")
        assert track.box[0] == pytest.approx(20 + 3 * (frames - 1), abs=3)


def test_a_memory_on_a_slow_thread_causes_no_second_run_and_misplaces_no_reward():
    site = Site(1.0, dict.fromkeys("ab", (still, SKIPS)), reward={"memory": {"radius": 1.0}})
    gate, queue, heard = site.gate, [], []
    gate.in_memory = lambda work, then: queue.append((work, then))
    adviser = gate.budgeted["cpu"].adviser
    adviser.record, adviser.reward = lambda _, name, time: heard.append(name), heard.append
    site.found = lambda name, time: [Detection(label=f"{n}") for n in range("ab".index(name) + 1)]
    site.play(0.5)
    for work, then in queue:
        then(work())
    assert heard == ["a", 1, "b", 2]
