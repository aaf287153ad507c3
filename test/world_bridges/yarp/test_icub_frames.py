import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.spatial.transform import Rotation

from mml_core.geometry import Lens
from world_bridges.tabletop import TABLE_HEIGHT
from world_bridges.yarp.frames import Workspace, head_joints
from world_bridges.yarp.settings import ICubSettings

POINTS = st.tuples(*[st.floats(-5, 5)] * 3)


def workspace(**settings):
    return Workspace(ICubSettings(table_above_waist=-0.1, **settings))


def test_the_root_frame_faces_backward_and_the_real_table_becomes_the_simulated_one():
    assert workspace().from_root((-0.3, 0.1, -0.1)) == pytest.approx((0.3, -0.1, TABLE_HEIGHT))
    assert workspace().to_root((0.3, -0.1, TABLE_HEIGHT)) == pytest.approx((-0.3, 0.1, -0.1))


def test_an_eye_that_looks_straight_ahead_in_the_root_frame_does_so_in_ours():
    third = 1 / math.sqrt(3)
    level = (-third, -third, third, 2 * math.pi / 3)
    camera = workspace().camera(Lens.with_view(320, 240, 50), (0, 0, 0), level)
    assert camera.ahead == pytest.approx((1, 0, 0))
    assert camera.down == pytest.approx((0, 0, -1))


@given(POINTS, POINTS, st.sampled_from(["left", "right"]))
def test_every_stride_ends_in_the_box_and_is_no_longer_than_the_speed_allows(first, target, arm):
    space = workspace(arm=arm)
    hand = space.stride(space.hand_home, first)
    x, y, z = end = space.stride(hand, target)
    assert math.dist(hand, end) < 0.06 + 1e-9
    assert 0.2199 < x < 0.3601
    assert -0.1201 < (y if arm == "left" else -y) < 0.2601
    assert z == pytest.approx(TABLE_HEIGHT + 0.07)


@pytest.mark.parametrize(("arm", "side"), [("left", 1), ("right", -1)])
def test_either_palm_faces_down_with_the_fingers_ahead_and_inward(arm, side):
    *axis, angle = workspace(arm=arm).palm_down((0.3, side * 0.1094, 0.75))
    fingers, _, z = Rotation.from_rotvec(angle * np.array(axis)).as_matrix().T
    assert fingers == pytest.approx((-math.cos(0.5), side * math.sin(0.5), 0))
    assert z == pytest.approx((0, 0, side))


@pytest.mark.parametrize("arm", ["left", "right"])
@pytest.mark.parametrize("degrees", [0, 20, 90, 180])
def test_the_twist_is_the_angle_to_palm_down(arm, degrees):
    space, hand = workspace(arm=arm), (0.3, 0.1, 0.75)
    *axis, angle = space.palm_down(hand)
    rolled = Rotation.from_rotvec(angle * np.array(axis)) * Rotation.from_euler("x", degrees, True)
    measured = (*rolled.as_rotvec() / rolled.magnitude(), rolled.magnitude())
    assert math.degrees(space.twist(hand, measured)) == pytest.approx(degrees, abs=1e-3)


def test_the_arm_follows_the_solver_only_into_the_box_and_with_the_palm_down():
    space = workspace()
    home, down = space.to_root(space.hand_home), space.palm_down(space.hand_home)
    assert space.allows(home, down)
    assert not space.allows(home, (*down[:3], down[3] + 0.5))
    assert not space.allows((*home[:2], home[2] - 0.03), down)


def test_a_table_too_low_for_the_arm_is_noticed():
    assert workspace().is_in_reach()
    assert not Workspace(ICubSettings(table_above_waist=-0.25)).is_in_reach()


def test_a_hand_under_the_table_is_not_in_the_box():
    assert workspace().holds((0.3, 0.0, TABLE_HEIGHT + 0.06))
    assert not workspace().holds((0.3, 0.0, TABLE_HEIGHT))


def test_a_box_that_reaches_the_body_is_refused():
    with pytest.raises(ValidationError, match="hand_ahead"):
        workspace(hand_ahead=(0.0, 0.3))


def test_version_and_vergence_become_the_two_eyes_pans():
    joints = head_joints([0, 0, 0, 0, 10, 4])
    assert math.degrees(joints["l_eye_pan_joint"]) == pytest.approx(12)
    assert math.degrees(joints["r_eye_pan_joint"]) == pytest.approx(8)
