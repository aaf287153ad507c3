import math
from contextlib import closing

import numpy as np
import pytest

from mml_bringup.scenarios.reaching import Parameters, draw_setup
from mml_core import icub, topics
from mml_core.records import Frame
from perception_modules.blobs import HueFinder
from world_bridges.embedded.icub_world import EmbeddedICub
from world_bridges.gazebo.arm import Arm
from world_bridges.gazebo.description import robot_description
from world_bridges.gazebo.icub_world import LEFT_EYE, PALM, GazeboICub
from world_bridges.gazebo.protocol import Motion
from world_bridges.tabletop import HAND_HEIGHT, Tabletop

pytestmark = pytest.mark.robots

SETUP, _ = draw_setup(Parameters(), seed=0)


@pytest.fixture(scope="module")
def world():
    with closing(GazeboICub(Tabletop(SETUP, seed=0), stereo=True)) as world:
        yield world


def step(world, gaze=None, hand=None):
    return world.step({topics.GAZE: gaze, topics.HAND_TARGET: hand})


def test_both_eyes_see_each_object_where_the_kinematics_say(world):
    misses = []
    for _ in range(10):
        world.reset()
        for number, hue in enumerate(SETUP.hues):
            senses = step(world, gaze=world.scene.objects[number])
            head = icub.Head(*(senses[topics.JOINTS][name] for name in icub.Head._fields))
            right_eye = icub.eye_camera(head, SETUP.lens, icub.RIGHT_EYE)
            for frame, camera in (
                (senses[topics.FRAME], senses[topics.CAMERA]),
                (senses[topics.RIGHT_FRAME], right_eye),
            ):
                expected = camera.project(senses[topics.TRUTH][number].position)[:2]
                blobs = HueFinder(hue).blobs(frame)
                misses.append(math.dist(blobs[0].centre, expected) if blobs else math.inf)
    assert np.percentile(misses, 80) < 1.0  # in pixels; some objects hide behind others


def test_the_widest_gaze_shifts_settle_within_a_step_and_no_joint_sticks(world):
    world.reset()
    for target in [(0.1, 2, 3), (0.1, -2, -1), (0.1, 2, -1), (0.1, -2, 3), (1, 0, 1)]:
        joints = step(world, gaze=target)[topics.JOINTS]
        measured = [joints[name] for name in icub.Head._fields]
        assert measured == pytest.approx(list(icub.fixate(target)), abs=1e-4)


def test_without_commands_the_robot_stays_still(world):
    before = world.reset()
    after = step(world)
    assert after[topics.JOINTS] == pytest.approx(before[topics.JOINTS], abs=1e-6)


def test_the_measured_hand_follows_the_embedded_one_over_the_table(world):
    embedded = EmbeddedICub(Tabletop(SETUP, seed=0))
    embedded.scene.epoch = world.scene.epoch
    for epoch in range(6):
        pairs = [(world.reset(), embedded.reset())]
        for _ in range(15):
            target = world.scene.objects[epoch % 3]
            pairs.append((step(world, hand=target), step(embedded, hand=target)))
        hands = [(a[topics.HAND], b[topics.HAND]) for a, b in pairs]
        assert max(math.dist(real, ideal) for real, ideal in hands if ideal[0] > 0.2) < 0.015
        assert all(a[topics.TRUTH] == b[topics.TRUTH] for a, b in pairs)
        assert math.dist(hands[0][0], hands[-1][0]) > 0.1


def test_the_eye_sees_the_hand_where_the_joints_say_and_takes_no_part_of_it_for_an_object(world):
    world.reset()
    for _ in range(20):
        senses = step(world, gaze=world.scene.hand, hand=(0.3, 0.2, HAND_HEIGHT))
    column, row, _ = senses[topics.CAMERA].project(senses[topics.HAND])
    pixel = senses[topics.FRAME].pixels[round(row), round(column)]
    assert pixel.min() > 170
    assert np.ptp(pixel) < 6
    for gaze in [(0.15, 0.25, HAND_HEIGHT), (0.15, 0.0, 0.7), (0.15, -0.25, 0.7)]:
        hidden = {f"object_{n}": (-5.0, 0.0, 0.0, 0.0) for n in range(3)}
        reading = world.server.step(Motion(icub.fixate(gaze)._asdict(), places=hidden))
        frame = Frame(reading.frames[LEFT_EYE].view)
        assert not any(HueFinder(hue).blobs(frame) for hue in SETUP.hues)


def test_an_epoch_repeats_exactly_whatever_came_before(world):
    def frames_of_epoch(number):
        world.scene.epoch = number - 1
        world.reset()
        targets = [world.scene.objects[n % 3] for n in range(12)]
        return [step(world, target, targets[0])[topics.FRAME].pixels for target in targets]

    first, other, again = frames_of_epoch(3), frames_of_epoch(4), frames_of_epoch(3)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_inverse_kinematics_finds_what_is_in_reach_and_keeps_to_the_limits():
    arm, rng = Arm(robot_description("icub"), PALM), np.random.default_rng(0)
    for _ in range(50):
        angles = rng.uniform(arm.lowest, arm.highest)
        target = arm.position(angles)
        found = arm.angles_for(target, angles + rng.uniform(-0.2, 0.2, 4))
        assert math.dist(arm.position(found), target) < 0.002
        stretched = arm.angles_for(tuple(rng.uniform(-2, 2, 3)), angles)
        assert np.all((arm.lowest <= stretched) & (stretched <= arm.highest))
