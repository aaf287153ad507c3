"""Plays scenes through the peers, and through the real gate on a simulated clock.

In every method an answer counts from the first frame after it arrives.
"""

import heapq
import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2

from mml_bench.benches._video_scenes import RATE, Replayed, Scene
from mml_bench.benches._video_scores import Held
from mml_manager.gate.config import Config
from mml_manager.gate.gate import Gate
from scene_memory.detections import Track
from scene_memory.doubts import CHANGE
from scene_memory.picture import differing, look_alike, thumbnail_of
from scene_memory.track_memory import TrackMemory

DELAY = 0.035  # seconds from a frame to its answer: that of the slowest detector
REFRESH = 10 * RATE  # frames after which a motion gate runs regardless, as ours does


class Played(NamedTuple):
    held: list[Held]  # at each frame
    runs: list[int]  # their frames
    own_cpu: list[float]  # seconds, for each frame


def peer(scene: Scene, interval: float, phase: float, threshold: float, flow: bool) -> Played:
    """A throttle, or with a `threshold` a motion gate. With `flow` it uses our own memory.

    Args:
        interval: The least mean number of frames from one run to the next.
        phase: The part of an interval by which the second run is early.
        threshold: The part of the view that must have changed since the last run.
    """
    memory = TrackMemory({scene.name: "camera"}, [scene.name], doubts=False)
    played, last_thumbnail, thumbnail, due = Played([], [], []), None, None, 0.0
    held: Held = []
    too_calm = None  # a glance at the last frame that the gate held back
    for number, shot in enumerate(scene.shots):
        played.own_cpu.append(0.0)
        began, runs = time.thread_time(), number >= due
        picture = Replayed(shot, scene.size, played.own_cpu)
        if flow:
            memory.see("camera", picture, number / RATE)
            tracks = memory.tracks(scene.name)
        if looks := bool(runs and threshold):
            may_rest = bool(played.runs) and number < played.runs[-1] + REFRESH
            if may_rest and too_calm is not None and look_alike(picture.glance, too_calm):
                runs = False
            else:
                thumbnail = thumbnail_of(picture.grey)
                if may_rest and last_thumbnail is not None:
                    changed = cv2.countNonZero(differing(thumbnail, last_thumbnail, CHANGE))
                    runs = changed >= threshold * thumbnail.size
                too_calm = None if runs else picture.glance
        if runs and flow:
            memory.sent(scene.name)
            memory.correct(scene.name, shot.answer, number / RATE)
        played.own_cpu[-1] += time.thread_time() - began if flow or looks else 0.0
        played.held.append(_held(tracks) if flow else held)
        if runs:
            held = [(each.box, each.label) for each in shot.answer if each.box]
            due = (due if number - due < 1 else number) + interval * (1 if number else 1 - phase)
            last_thumbnail = thumbnail
            played.runs.append(number)
    return played


def arbitrated(site: Sequence[Scene], interval: float, method: str) -> list[Played]:
    """Under the budget with which each camera could run once in `interval` frames."""
    names = [f"camera_{number}" for number in range(len(site))]
    scenes, played = dict(zip(names, site, strict=True)), {n: Played([], [], []) for n in names}
    budget = len(site) * DELAY * RATE / interval
    now, answers = 0.0, list[tuple[float, str, int]]()
    gate = Gate(Config.model_validate(_keys(names, budget, method)), lambda: now)

    def run(name: str, frame: int) -> None:
        played[name].runs.append(frame)
        heapq.heappush(answers, (now + DELAY, name, frame))

    gate.budgeted["cpu"].relay = run
    sees = method != "round-robin"
    for frame in range(len(site[0].shots)):
        now, end, began, tracks = frame / RATE, (frame + 1) / RATE, time.thread_time(), {}
        for name, scene in scenes.items():
            played[name].own_cpu.append(0.0)
            if sees:
                gate.see(name, Replayed(scene.shots[frame], scene.size, played[name].own_cpu))
            tracks[name] = gate.tracks("cpu", name)
            gate.offer("cpu", name, frame, stamp=frame)
        while (
            now := min(now + gate.update() + 1e-9, answers[0][0] if answers else math.inf)
        ) < end:
            while answers and answers[0][0] <= now:
                _, name, sent = heapq.heappop(answers)
                gate.done("cpu", name, sent, scenes[name].shots[sent].answer)
        each_camera = (time.thread_time() - began) / len(site)
        for name in names:
            played[name].held.append(_held(tracks[name]))
            played[name].own_cpu[-1] += each_camera
    return list(played.values())


def _keys(names: Sequence[str], budget: float, method: str) -> dict[str, Any]:
    modules: dict[str, Any] = {
        name: {"input": name, "output": f"{name}/image", "done": f"{name}/found"} for name in names
    }
    for name, keys in modules.items():
        if method == "default":
            keys["tracked"] = f"{name}/tracked"
        keys["skip_unchanged"] = method == "default-untracked"
    learner = "round-robin" if method == "round-robin" else "default"
    return {"resources": {"cpu": {"budget": budget, "modules": modules}}, "learner": learner}


def _held(tracks: list[Track]) -> Held:
    return [(track.box, track.detection.label) for track in tracks if track.box]
