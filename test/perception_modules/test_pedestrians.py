from pathlib import Path

import cv2
import numpy as np
import pytest

from perception_modules.pedestrians import region_detectors

VIDEO = Path("/usr/share/doc/opencv-doc/examples/data/vtest.avi")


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
