from pathlib import Path

import cv2
import numpy as np
import pytest

from mml_bench.benches import video
from mml_bench.benches._video_detectors import detector_from
from mml_bench.benches._video_methods import arbitrated, peer
from mml_bench.benches._video_scenes import FRAMES, Scene, mostly_idle, scenes_of, shot_of
from mml_bench.benches._video_scores import Judge, Tally, overlaps, total
from mml_bench.experiment import Measured
from mml_core.errors import MmlError
from scene_memory.detections import Detection

STREET = Path(video.OPENCV_CLIPS, "vtest.avi")
FASTEST_DET = Path(__file__).parents[3] / "shared/data/models/FastestDet.onnx"
RNG = np.random.default_rng(0)
WALL = cv2.resize(RNG.integers(0, 100, (12, 60), np.uint8), (600, 120))
THING = cv2.resize(RNG.integers(140, 255, (6, 6), np.uint8), (30, 30))


def picture(left):
    grey = WALL[:, :320].copy()
    if left is not None:
        grey[40:70, left : left + 30] = THING
    return grey


def scene(lefts):
    def found(left):
        return [] if left is None else [Detection((left, 40, left + 30, 70), None, "thing")]

    shots = [shot_of(picture(left), lambda _, left=left: found(left)) for left in lefts]
    return Scene("scene", "clip", "fixed", (320, 120), shots)


WALKING, EMPTY = scene([abs(4 * n % 400 - 200) + 30 for n in range(150)]), scene([None] * 150)


def test_a_throttle_keeps_its_rate_and_holds_an_answer_from_the_next_frame():
    tally = Judge(WALKING).tally(*peer(WALKING, 10, 0.0, 0.0, flow=False))
    assert (tally.runs, tally.own_cpu) == (12, 0)
    assert tally.f1 == pytest.approx(0.2)  # boxes 4 and 8 pixels behind still overlap by half
    assert len(peer(WALKING, 1.5, 0.0, 0.0, flow=False).runs) == 100


def test_a_motion_gate_rests_on_a_still_scene():
    assert peer(EMPTY, 2, 0.0, 0.002, flow=False).runs == [0, 100]


@pytest.mark.parametrize(("interval", "delay", "unreported"), [(35, 1.1, 0), (140, 2.9, 1)])
def test_a_new_thing_counts_from_its_first_frame(interval, delay, unreported):
    visit = scene([100 if 60 <= n < 90 else None for n in range(150)])
    tally = Judge(visit).tally(*peer(visit, interval, 0.0, 0.0, flow=False))
    assert (tally.new_things, tally.delays, tally.unreported) == (1, delay, unreported)


def test_the_gate_spends_its_budget_where_things_move_and_follows_them():
    def tallies(method):
        site = [WALKING, EMPTY]
        plays = arbitrated(site, 16, method)
        return [Judge(each).tally(*played) for each, played in zip(site, plays, strict=True)]

    ours, turns = tallies("default"), tallies("round-robin")
    assert ours[0].f1 > 0.95 > 0.3 > turns[0].f1
    assert ours[1].runs == 1
    assert max(total(ours).runs, total(turns).runs) <= 2 * 120 / 16
    assert total(ours).own_cpu > 0


def test_cpu_is_read_off_between_the_two_settings_around_the_quality():
    def play(interval):
        return [Tally(1 / interval, 1, 1, 0, 0, 0, 1, 1 / interval, 0)]

    assert video.cores_at(0.3, video.crossing(play, 0.3), 1.0) == pytest.approx(0.3, rel=0.02)
    assert video.crossing(play, 1.1) is None


def test_a_quiet_scene_is_idle_for_four_fifths_and_never_jumps():
    still = np.arange(400) % 100 < 25
    orders = list(mostly_idle(still, "clip"))
    assert len({still[order].argmin() for order in orders}) == 4  # each at a time of its own
    for order in orders:
        assert (len(order), still[order].mean()) == (FRAMES, pytest.approx(0.8, abs=0.01))
        assert set(np.abs(np.diff(order))) == {1}


@pytest.mark.parametrize(("pan", "kinds"), [(0, ["fixed", "panned"]), (3, ["moving"])])
def test_a_clip_is_sorted_by_whether_its_camera_moves(tmp_path, pan, kinds):
    clip = cv2.VideoWriter(str(tmp_path / "a.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 20, (320, 120))
    for n in range(40):
        grey = np.roll(WALL[:, :320] * 2, pan * n, axis=1)
        grey[50:60, 5 * n : 5 * n + 10] //= 2
        clip.write(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR))
    clip.release()
    scenes = scenes_of(tmp_path / "a.avi", lambda pixels: [])
    assert [(each.kind, len(each.shots)) for each in scenes] == [(kind, FRAMES) for kind in kinds]


def test_wrong_folders_files_and_mixed_trials_are_named(tmp_path, monkeypatch):
    monkeypatch.setenv("MML_CLIPS", str(tmp_path))
    assert f"{tmp_path} holds no video" in video.problem()
    (tmp_path / "text.mp4").write_text("no video")
    assert scenes_of(tmp_path / "text.mp4", lambda pixels: []) == []
    with pytest.raises(MmlError, match=r"text\.mp4 is no \.param"):
        detector_from(tmp_path / "text.mp4")
    with pytest.raises(MmlError, match="different clips"):
        video.compare({("default", seed): Measured([], {"source": [seed]}) for seed in (0, 1)})


@pytest.mark.skipif(not STREET.is_file(), reason="needs vtest.avi, from opencv-doc")
@pytest.mark.parametrize("model", [None, FASTEST_DET])
def test_a_detector_finds_a_pedestrian(model):
    if model and not model.is_file():
        pytest.skip(f"needs {model}")
    clip = cv2.VideoCapture(str(STREET))
    clip.set(cv2.CAP_PROP_POS_FRAMES, 150)
    found = detector_from(model)(cv2.resize(clip.read()[1], (640, 480)))
    assert overlaps([((491, 190, 518, 264), "0")], [(d.box, d.label) for d in found]).max() > 0.4
