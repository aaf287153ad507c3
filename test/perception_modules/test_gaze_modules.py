import math

import numpy as np
import pytest

from mml_core import icub
from mml_core.geometry import Lens
from mml_core.records import NO_REQUEST, Frame, Kind, Tick
from perception_modules.colour_tracker import ColourTracker
from perception_modules.exploration import Explorer
from perception_modules.human import HumanInteraction
from perception_modules.motion import MotionDetector
from world_bridges.embedded.canvas import Ball, Canvas, colour_of_hue

TICK = Tick(1.0, starts_epoch=False)
BALL, BESIDE, AWAY = (0.4, 0.0, 0.7), (0.4, 0.1, 0.7), (0.8, 0.0, 1.1)
FOVEA = math.radians(6)


def view(gaze, ball=BALL, hue=0.0, light=1.0, width=160):
    camera = icub.eye_camera(icub.fixate(gaze), Lens.with_view(width, width * 3 // 4, 55))
    canvas = Canvas(camera, (140, 150, 158))
    canvas.balls([Ball(ball, 0.025, colour_of_hue(hue))])
    return Frame(lambda: (canvas.pixels * light).astype(np.uint8)), camera


@pytest.mark.parametrize("hue", [0.0, 355.0, 120.0, 240.0])
@pytest.mark.parametrize(("light", "width"), [(1.0, 160), (0.35, 160), (1.0, 1280)])
def test_a_tracker_finds_its_ball_within_five_millimetres(hue, light, width):
    tracker = ColourTracker(round(hue / 120) * 120 % 360, 0.7, FOVEA)
    request, (seen,) = tracker.step(TICK, *view(BALL, hue=hue, light=light, width=width))
    assert math.dist(seen.position, BALL) < 0.005
    assert request == (1.0, seen.position)


def test_a_ball_outside_the_fovea_is_asked_for_but_not_reported():
    request, seen = ColourTracker(0, 0.7, FOVEA).step(TICK, *view(BESIDE))
    assert math.dist(request.target, BALL) < 0.005
    assert seen == []


def test_a_tracker_ignores_other_hues_and_what_is_out_of_view():
    assert ColourTracker(120, 0.7, FOVEA).step(TICK, *view(BALL)) == (NO_REQUEST, [])
    assert ColourTracker(0, 0.7, FOVEA).step(TICK, *view(AWAY)) == (NO_REQUEST, [])


def test_motion_draws_the_gaze_between_the_old_and_the_new_place():
    detector = MotionDetector()
    detector.step(TICK, *view(BALL))
    assert detector.step(TICK, *view(BALL))[0] == NO_REQUEST
    frame, camera = view(BALL, ball=BESIDE)
    request, _ = detector.step(TICK, frame, camera)
    assert camera.project(request.target)[:2] == pytest.approx(
        camera.project((0.4, 0.05, 0.7))[:2], abs=2
    )


def test_motion_is_blind_while_the_eyes_move_and_across_epochs():
    detector = MotionDetector()
    detector.step(TICK, *view(BALL))
    assert detector.step(TICK, *view(BESIDE))[0] == NO_REQUEST
    assert detector.step(Tick(2.0, True), *view(BESIDE, ball=BESIDE))[0] == NO_REQUEST


def test_exploration_avoids_where_the_gaze_has_been():
    frame, camera = view(BALL)
    explorer = Explorer(np.random.default_rng(0))
    angles = [camera.angle_to(explorer.step(TICK, frame, camera)[0].target) for _ in range(300)]
    assert sum(angle < math.radians(10) for angle in angles) <= 3
    assert max(angles) > math.radians(45)


def test_the_human_module_always_asks_and_reports_on_eye_contact():
    module = HumanInteraction(AWAY, FOVEA)
    assert module.step(TICK, *view(BALL)) == ((1.0, AWAY), [])
    assert module.step(TICK, *view(AWAY))[1][0].kind == Kind.PERSON
