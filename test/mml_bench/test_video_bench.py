import cv2
import numpy as np
import pytest

from mml_analysis.recall import matches
from mml_bench.benches._video import Look, full_load, scorer
from mml_bench.benches.video import VIDEO, cpu_for
from mml_core.records import Observation
from perception_modules.pedestrians import region_detectors

# One person walks through the first of four regions, at 10 pixels a frame.
LOOKS = [
    {name: Look([Observation(10.0 * frame, 0.0, 0.0)] * (name == "a"), 0.02) for name in "abcd"}
    for frame in range(300)
]


def test_one_remembered_thing_stands_for_only_one_that_is_there():
    assert matches([(0, 0), (2, 0)], [(1, 0)], 1.5) == 1
    assert matches([(0, 0), (2, 0)], [(1, 0), (-1, 0)], 1.5) == 2


@pytest.mark.parametrize("method", ["round-robin", "throttle"])
def test_equal_shares_spend_the_budget_and_recall_what_is_fresh(method):
    score = scorer(LOOKS, 100)(method, full_load(LOOKS) / 8, 0)
    assert score["cpu"] - score["arbiter_cpu"] == pytest.approx(2.0, rel=0.05)
    assert score["recall"] == pytest.approx(4 / 8, abs=0.03)  # within 32 pixels for four frames


def test_cpu_is_read_off_a_curve_only_within_its_range():
    curve = [(1.0, 0.2), (4.0, 0.6)]
    assert [cpu_for(recall, curve) for recall in (0.1, 0.4, 0.7)] == [None, pytest.approx(2), None]


@pytest.mark.skipif(not VIDEO.is_file(), reason="needs vtest.avi, from opencv-doc")
@pytest.mark.parametrize("zoom", [1.0, 1.5])
def test_a_region_reports_its_own_pedestrians_at_any_frame_size(zoom):
    video = cv2.VideoCapture(str(VIDEO))
    video.set(cv2.CAP_PROP_POS_FRAMES, 150)
    pixels, detectors = cv2.resize(video.read()[1], None, fx=zoom, fy=zoom), region_detectors()
    assert np.divide(detectors["hog_1_3"](pixels), zoom) == pytest.approx(
        np.array([[605, 273]]), abs=15
    )
    assert detectors["hog_2_0"](pixels) == []


def test_a_frame_too_small_for_a_person_has_none():
    tiny = np.zeros((2, 40, 3), np.uint8)
    assert not any(detect(tiny) for detect in region_detectors().values())
