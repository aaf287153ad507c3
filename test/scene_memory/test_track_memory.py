import math

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mml_core.errors import MmlError
from scene_memory.detections import Detection
from scene_memory.picture import Picture
from scene_memory.track_memory import TrackMemory


def looking(frame, found, tracked=True, **options):
    memory = TrackMemory({"a": "camera"}, ["a"] * tracked, **options)
    memory.see("camera", frame, 0.0)
    memory.sent("a", 0)
    memory.correct("a", found, 0.0, 0)
    return memory


def play(memory, frames, rate=10, first=1):
    return [memory.see("camera", f, n / rate)["a"] for n, f in enumerate(frames, first)][-1]


@pytest.mark.parametrize("rate", [10, 30, 60])
def test_a_box_follows_its_thing_at_every_frame_and_keeps_its_label(stage, rate):
    memory, step = looking(stage.frame((100, 100)), stage.found((100, 100))), 120 // rate
    for number in range(1, rate + 1):
        corner = 100 + step * number, 100 + step * number // 2
        memory.see("camera", stage.frame(corner), number / rate)
        (track,) = memory.tracks("a")
        if number >= 3:
            assert track.box == pytest.approx(stage.found(corner)[0].box, abs=3)
        assert (track.fresh, track.age) == (number == 1, pytest.approx(number / rate))
    assert track.detection == stage.found((100, 100))[0]


def test_boxes_are_in_the_full_frame_whatever_the_pixels_given(stage):
    memory = TrackMemory({"a": "camera"}, ["a"])
    for number in range(5):
        pixels = stage.frame((100 + 10 * number, 100), size=(960, 720))
        memory.see("camera", cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR), number / 10, (1920, 1440))
        if number == 0:
            memory.sent("a")
            memory.correct("a", [Detection((300, 300, 540, 660))], 0.0)
    assert memory.tracks("a")[0].box == pytest.approx((420, 300, 660, 660), abs=6)


def test_a_box_grows_with_a_thing_that_comes_closer(stage):
    start = stage.frame((280, 180))
    memory = looking(start, stage.found((280, 180)))
    zooms = (cv2.getRotationMatrix2D((320, 240), 0, 1.04**n) for n in range(1, 11))
    play(memory, [cv2.warpAffine(start, zoom, (640, 480)) for zoom in zooms])
    left, _, right, _ = memory.tracks("a")[0].box
    assert right - left == pytest.approx(80 * 1.04**10, rel=0.07)


def test_a_thing_too_slow_to_show_between_two_frames_is_followed(stage):
    start = stage.frame((100, 100))
    memory = looking(start, stage.found((100, 100)))
    shifts = (np.array([[1, 0, n / 8], [0, 1, 0]]) for n in range(1, 97))
    play(memory, [cv2.warpAffine(start, shift, (640, 480), borderMode=1) for shift in shifts])
    assert memory.tracks("a")[0].box[0] == pytest.approx(112, abs=1.5)


@pytest.mark.parametrize("late", [1, 6, 30])
def test_a_late_answer_is_carried_from_its_own_frame_to_the_present(stage, late):
    memory = looking(stage.frame((100, 100)), [])
    play(memory, [stage.frame((100 + 5 * n, 100)) for n in range(1, late + 1)])
    memory.sent("a", "a later run")
    memory.correct("a", stage.found((100, 100)), late / 10, 0)
    (track,) = memory.tracks("a")
    assert track.box == pytest.approx(stage.found((100 + 5 * late, 100))[0].box, abs=3)
    assert track.age == pytest.approx(late / 10)


@pytest.mark.parametrize("rate", [10, 30])
@pytest.mark.parametrize("behind", [1, 2, 3])
def test_a_module_may_be_sent_a_frame_before_the_latest(stage, rate, behind):
    memory = looking(stage.frame((100, 100)), [])
    for number in range(1, 9):
        memory.see("camera", stage.frame((100 + 6 * number, 100)), number / rate, stamp=number)
    memory.sent("a", 8 - behind)
    memory.correct("a", stage.found((148 - 6 * behind, 100)), 8 / rate, 8 - behind)
    (track,) = memory.tracks("a")
    assert track.box == pytest.approx(stage.found((148, 100))[0].box, abs=2)
    assert track.age == pytest.approx(behind / rate)


def test_the_caller_may_overwrite_its_pixels(stage):
    memory = looking(stage.frame((100, 100)), stage.found((100, 100)))
    pixels = stage.frame((108, 100))
    memory.see("camera", pixels, 0.03)
    pixels[:] = 0
    memory.sent("a")
    assert memory.tracks("a")[0].box[0] == pytest.approx(108, abs=1)


def test_a_still_view_gets_a_glance_and_a_full_look_once_a_second(stage):
    still = stage.frame((100, 100))
    memory, pictures = looking(still, []), [Picture(still) for _ in range(90)]
    play(memory, pictures, rate=30)
    assert sum("grey" in vars(picture) for picture in pictures) == 3
    between_its_points = still.copy()
    between_its_points[:16, :3] = between_its_points[:16, 5:8] = 255
    assert not play(memory, [between_its_points], rate=30, first=91).changed
    assert play(memory, [between_its_points] * 31, rate=30, first=92).changed


def test_what_vanishes_leaves_or_gets_old_is_dropped(stage):
    corners = (100, 100), (300, 200), (520, 300)
    memory = looking(stage.frame(*corners), stage.found(*corners))
    play(memory, [stage.frame((300, 200), (520 + 10 * n, 300)) for n in range(1, 20)])
    assert [track.detection.item for track in memory.tracks("a")] == [1]
    memory.see("camera", stage.frame((300, 200)), 16.0)
    assert memory.tracks("a") == []


def test_a_track_keeps_its_id_and_earns_nothing_for_motion_that_was_followed(stage):
    memory = looking(stage.frame((100, 100)), stage.found((100, 100)), radius=30)
    (before,) = memory.tracks("a")
    play(memory, [stage.frame((100 + 10 * n, 100)) for n in range(1, 16)])
    memory.sent("a", 1)
    earned = memory.correct("a", stage.found((500, 300), (250, 100)), 1.5, 1)
    assert earned == pytest.approx(1, abs=0.1)
    assert [track.id == before.id for track in memory.tracks("a")] == [False, True]


def test_several_messages_with_one_stamp_are_one_answer(stage):
    first, second = stage.found((100, 100), (300, 200))
    memory = looking(stage.frame((100, 100), (300, 200)), [first])
    for stamp in (0, 0, "another", None):
        memory.extend("a", [second._replace(label=f"of {stamp}")], stamp)
    assert [track.detection.label for track in memory.tracks("a")] == ["thing", "of 0"]


def test_modules_on_one_camera_share_one_call_of_the_flow(stage, monkeypatch):
    corners = {"a": (100, 100), "b": (400, 200), "held": (100, 100)}
    memory = TrackMemory(dict.fromkeys(corners, "camera"), ["a", "b"])
    memory.see("camera", stage.frame(*corners.values()), 0.0)
    for name, corner in corners.items():
        memory.sent(name)
        memory.correct(name, stage.found(corner), 0.0)
    calls, flow = [], cv2.calcOpticalFlowPyrLK
    monkeypatch.setattr(
        cv2, "calcOpticalFlowPyrLK", lambda *a, **k: calls.append(1) or flow(*a, **k)
    )
    memory.see("camera", stage.frame((108, 100), (392, 200)), 0.1)
    lefts = [memory.tracks(name)[0].box[0] for name in corners]
    assert (lefts, len(calls)) == (pytest.approx([108, 392, 100], abs=1), 1)


def test_a_camera_that_changes_its_size_starts_again(stage):
    memory = looking(stage.frame((100, 100)), stage.found((100, 100)))
    doubt = play(memory, [stage.frame((100, 100), size=(320, 180))])
    assert (memory.tracks("a"), doubt.changed) == ([], True)


@pytest.mark.parametrize("pixels", [np.zeros((4, 4)), np.zeros((0, 4), "u1"), np.zeros(4, "u1")])
def test_what_is_no_image_is_refused_and_loses_no_track(stage, pixels):
    memory = looking(stage.frame((100, 100)), stage.found((100, 100)))
    with pytest.raises(MmlError, match="grey or BGR bytes"):
        memory.see("camera", pixels, 0.1)
    assert len(memory.tracks("a")) == 1


def test_noise_is_no_change_and_a_small_thing_is(stage):
    still, rng = stage.frame((100, 100)), np.random.default_rng(0)
    memory = looking(still, stage.found((100, 100)))
    noisy = [(still + rng.normal(0, 6, still.shape)).clip(0, 255).astype("u1") for _ in range(10)]
    assert play(memory, noisy)[:2] == (0, False)
    doubt = play(memory, [cv2.rectangle(still, (403, 303), (417, 317), 255, -1)], first=11)
    assert doubt.changed
    assert doubt.debt > 0


def test_the_cameras_own_motion_is_little_news_about_what_was_followed(stage):
    corners = [(200, 50), (350, 200), (450, 320)]

    def debt(tracked, *newcomers):
        memory = looking(stage.frame(*corners), stage.found(*corners), tracked)
        sways = [round(12 * math.sin(n / 3) ** 2) + 4 for n in range(20)]
        return play(memory, [stage.frame(*corners, *newcomers, pan=pan) for pan in sways]).debt

    assert debt(True) < 0.35 * debt(False)
    assert debt(True, (30, 300)) > 1.1 * debt(True)  # 1.18 with OpenCV 4.6, and 1.27 with 4.14


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(*[st.floats(-50, 700) | st.floats()] * 4), max_size=4),
    st.sampled_from([(640, 480), (1, 1), (3, 900), (900, 2)]),
)
def test_any_boxes_on_any_frame_give_finite_tracks(stage, boxes, size):
    found = [*map(Detection, boxes), Detection(label="id"), Detection(place=(1.0, 2.0, 3.0))]
    memory = looking(stage.frame(size=size), found, radius=1)
    doubt = play(memory, [stage.frame(pan=9 * n, size=size) for n in (1, 2)])
    assert np.isfinite([track.box for track in memory.tracks("a") if track.box]).all()
    assert math.isfinite(doubt.debt + memory.correct("a", found, 0.2))
    assert [track.detection for track in memory.tracks("a")][-2:] == found[-2:]


@pytest.mark.parametrize("was_readable", [True, False])
def test_tracks_grow_old_on_frames_that_cannot_be_read(stage, was_readable):
    memory = TrackMemory({"a": "camera"}, ["a"])
    if was_readable:
        memory.see("camera", stage.frame((100, 100)), 0.0)
    memory.pass_frame("camera", 100.0)
    memory.sent("a")
    memory.correct("a", stage.found((100, 100)), 100.0)
    held = {}
    for now in (101.0, 102.0, 116.0):
        memory.pass_frame("camera", now)
        held[now] = [(track.age, track.fresh) for track in memory.tracks("a")]
    assert held == {101: [(1, True)], 102: [(2, False)], 116: []}


def test_a_point_on_a_fine_pattern_is_held_at_every_frame(stage):
    """As the centre of a fiducial marker is."""
    for seed in range(6):
        cells = np.random.default_rng(seed).integers(0, 2, (7, 7), np.uint8) * 255
        frames = [stage.frame() for _ in range(20)]
        for n, frame in enumerate(frames):
            frame[200 + n : 270 + n, 50 + 7 * n : 120 + 7 * n] = cells.repeat(10, 0).repeat(10, 1)
        memory = looking(frames[0], [Detection((85, 235, 85, 235))])
        for n in range(1, 20):
            memory.see("camera", frames[n], n / 10)
            (track,) = memory.tracks("a")
        assert track.box == pytest.approx((85 + 7 * 19, 235 + 19) * 2, abs=10)
