import math
from functools import partial

import numpy as np
import pytest

from mml_core.geometry import Lens
from mml_core.records import Frame, Observation, Odometry, Tick
from perception_modules.localization import Localizer, MovementDetector
from world_bridges.arena import BALL_RADIUS, rover_camera
from world_bridges.embedded.rover_world import render

GREEN = 120.0
AHEAD = Odometry(0.0, 0.0, 0.0)


def shown(module, *places, grant="it", pose=AHEAD, hue=GREEN, starts_epoch=False):
    camera = rover_camera(pose, Lens.with_view(64, 48, 90))
    balls = [Observation(x, y, BALL_RADIUS, hue=hue) for x, y in places]
    frame = Frame(partial(render, camera, balls))
    return module.step(Tick(0.0, starts_epoch), grant, frame, camera)[1]


def localizer(run_time=2, name="it"):
    return Localizer(name, run_time, GREEN, BALL_RADIUS)


def test_without_the_grant_a_module_asks_and_reads_no_pixel():
    frame = Frame(lambda: pytest.fail("the frame was read"))
    for module in localizer(1), MovementDetector("it", 2, GREEN, BALL_RADIUS):
        for grant in "other", None:
            request, result = module.step(Tick(0.0, False), grant, frame, None)
            assert (request.activity, result) == (1, None)


def test_a_result_needs_the_whole_run_time_without_a_break():
    module = localizer()
    grants = ["it", "other", "it", "it", "it", "it"]
    finished = [shown(module, (1, 0), grant=grant) is not None for grant in grants]
    assert finished == [False, False, False, True, False, True]


def test_an_unconstrained_module_needs_no_grant_but_starts_afresh_each_epoch():
    module = localizer(name=None)
    starts = [True, True, False]
    finished = [bool(shown(module, (1, 0), grant=None, starts_epoch=s)) for s in starts]
    assert finished == [False, False, True]


@pytest.mark.parametrize(("place", "hue"), [((0.5, 1.0), GREEN), ((-1, 0), GREEN), ((1, 0), 240.0)])
def test_a_look_that_finds_nothing_is_an_empty_result(place, hue):
    assert shown(localizer(1), place, hue=hue) == []


def test_positions_are_as_good_as_their_stated_sigma_from_any_pose():
    rng, errors = np.random.default_rng(0), []
    for _ in range(200):
        pose = Odometry(*rng.uniform(-3, 3, 3).tolist())
        distance, direction = rng.uniform(0.3, 2.5), pose.heading + rng.uniform(-0.75, 0.75)
        place = pose.x + distance * math.cos(direction), pose.y + distance * math.sin(direction)
        (seen,) = shown(localizer(1), place, pose=pose)
        errors.append(math.dist(seen[:2], place) / seen.sigma)
    assert 0.3 < np.median(errors) < 1.3
    assert max(errors) < 4


def test_movement_is_told_apart_from_the_rovers_own():
    module = MovementDetector("it", 4, GREEN, BALL_RADIUS)
    for step in range(4):
        pose = Odometry(0.08 * step, 0.0, 0.05 * step)
        result = shown(module, (1.0, -0.2), (1.0, 0.2 + 0.08 * step), pose=pose)
    assert [seen.moving for seen in sorted(result, key=lambda seen: seen.y)] == [0, 1]


def test_what_has_just_come_into_view_is_neither_moving_nor_absent():
    module = MovementDetector("it", 4, GREEN, BALL_RADIUS)
    results = [shown(module, *places) for places in ([], [], [], [(1, 0)])]
    assert results == [None] * 4
