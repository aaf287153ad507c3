import math

import cv2
import numpy as np
import pytest

from mml_bench.benches.depth import compare
from mml_core import icub
from mml_core.records import Frame
from perception_modules.blobs import HueFinder
from perception_modules.depth import cues
from perception_modules.depth.view import sight
from world_bridges.embedded import linear_unit
from world_bridges.embedded.eye_encoders import eye_cameras

THING = linear_unit.Thing.drawn(np.random.default_rng(0))._replace(hue=60.0, width=0.07)


def both_eyes(place, gaze=None):
    head = icub.fixate(gaze) if gaze else icub.Head(0, 0, 0, 0, 0)
    rng = np.random.default_rng(0)
    return [
        sight(HueFinder(THING.hue), Frame(linear_unit.render(eye, THING, place, rng).view), eye)
        for eye in eye_cameras(head, linear_unit.LENS)
    ]


@pytest.mark.parametrize("seed", range(6))
def test_every_cue_finds_the_distance_in_any_direction(seed):
    place = tuple(np.random.default_rng(seed).uniform((0.4, -0.12, 0.85), (0.7, 0.12, 1.05)))
    left, right = both_eyes(place, place)
    truth = math.dist(left.camera.position, place)
    read = cues.read_cues(cues.CUES, left, right, THING.width)
    assert read["vergence"] == pytest.approx(truth, abs=1e-6)
    assert read["active-stereo"] == pytest.approx(truth - 0.015, abs=0.012)  # it sees the front
    assert read["familiar-size"] == pytest.approx(truth, rel=0.15)  # colour bleeds at its edge


def test_vergence_waits_for_a_fixation_that_one_glance_gives():
    place = linear_unit.on_rail(0.4)
    left, right = both_eyes(place, linear_unit.on_rail(0.9))
    assert cues.vergence(left, right) is None
    assert math.dist(cues.fixation_target(left, right), place) < 0.005


def test_parallel_eyes_need_a_search_as_wide_as_the_disparity():
    left, right = both_eyes(linear_unit.on_rail(0.35))
    wide, narrow = (cues.static_stereo(left, right.frame, right.camera, n) for n in (96, 48))
    assert wide == pytest.approx(0.335, abs=0.012)
    assert narrow is None or narrow > 0.45


def test_an_object_cut_by_the_edge_has_no_familiar_size():
    x, _, z = linear_unit.on_rail(0.5)
    left, _ = both_eyes((x, 0.26, z))
    assert cues.familiar_size(left, THING.width) is None


def test_a_half_hidden_object_has_no_familiar_size():
    left, _ = both_eyes(linear_unit.on_rail(0.5))
    column, row = map(round, left.silhouette.centre)
    hidden = cv2.rectangle(left.frame.pixels.copy(), (column, 0), (column + 99, 2 * row), 0, -1)
    seen = sight(HueFinder(THING.hue), Frame(hidden.view), left.camera)
    assert cues.familiar_size(seen, THING.width) is None


def test_the_matcher_is_right_on_a_real_pair():
    measured = {row.metric: row.value for row in compare({})}
    if not measured:
        pytest.skip("the aloe pair comes with Debian's opencv-doc")
    assert measured["median_error_pixels"] < 0.5
    assert measured["percent_matched"] > 55
