import math
from contextlib import closing

import numpy as np
import pytest

from mml_core import topics
from mml_core.geometry import Lens
from mml_core.records import Drive
from perception_modules.blobs import HueFinder
from world_bridges.arena import Arena, ArenaSetup, Item, driven
from world_bridges.gazebo.rover_world import GazeboRover

pytestmark = pytest.mark.robots

ITEMS = tuple(Item(hue, moves=hue > 200) for hue in (0.0, 120.0, 240.0))
SETUP = ArenaSetup(Lens.with_view(128, 96, 90), half_width=1.0, items=ITEMS, clearance=0.5)


@pytest.fixture(scope="module")
def world():
    with closing(GazeboRover(Arena(SETUP, seed=0))) as world:
        yield world


def wander(world, steps, seed=0):
    rng = np.random.default_rng(seed)
    for _ in range(steps):
        drive = Drive(rng.choice([0.0, 0.2, 0.4]), rng.choice([-1, 0, 1]) * math.pi / 2)
        ideal = driven(world.scene.rover, world.scene.fenced(drive))
        yield ideal, world.step({topics.DRIVE: drive})


def test_its_wheels_take_it_near_the_ideal_arc_and_keep_it_in_the_arena(world):
    world.reset()
    for ideal, senses in wander(world, 150):
        pose = senses[topics.ODOMETRY]
        assert math.dist(pose[:2], ideal[:2]) < 0.03
        assert abs(math.remainder(pose.heading - ideal.heading, math.tau)) < 0.15
        assert max(abs(pose.x), abs(pose.y)) < SETUP.half_width + 0.1


def test_the_camera_sees_each_ball_where_the_odometry_says(world):
    misses = []
    for epoch in range(8):
        world.reset()
        for _, senses in wander(world, 10, epoch):
            for ball in senses[topics.TRUTH]:
                column, row, _ = senses[topics.CAMERA].project(ball.position) or (0, 0, 0)
                if 25 < column < 103 and 15 < row < 75:
                    blobs = HueFinder(ball.hue).blobs(senses[topics.FRAME])
                    misses.append(math.dist(blobs[0].centre, (column, row)) if blobs else math.inf)
    assert len(misses) > 10
    assert np.percentile(misses, 90) < 1.5


def test_an_epoch_starts_at_rest_at_the_arenas_pose(world):
    world.reset()
    world.step({topics.DRIVE: Drive(0.4, 1.5)})
    expected = Arena(SETUP, seed=0)
    expected.epoch = world.scene.epoch
    expected.reset()
    assert world.reset()[topics.ODOMETRY] == pytest.approx(expected.rover, abs=1e-4)
    still = world.step({topics.DRIVE: None})
    assert still[topics.ODOMETRY] == pytest.approx(expected.rover, abs=1e-4)
