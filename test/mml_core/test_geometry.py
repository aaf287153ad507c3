import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mml_core import icub
from mml_core.geometry import Lens

LENS = Lens.with_view(160, 120, 55)
in_front = st.tuples(st.floats(0.3, 1.5), st.floats(-0.25, 0.25), st.floats(0.7, 1.05))


@given(in_front, st.sampled_from([icub.LEFT_EYE, icub.RIGHT_EYE]))
def test_fixating_centres_the_target_in_either_eye(target, side):
    column, row, _ = icub.eye_camera(icub.fixate(target), LENS, side).project(target)
    assert (column, row) == pytest.approx((79.5, 59.5), abs=1e-6)


@given(st.tuples(*[st.floats(-5, 5)] * 3))
def test_no_target_takes_a_joint_past_its_limit(target):
    head = icub.fixate(target)
    assert -0.698 < head.neck_pitch < 0.384
    assert abs(head.neck_yaw) < 0.873
    assert all(abs(angle) < 0.5236 for angle in head[2:])


@given(in_front, st.floats(0, 159), st.floats(0, 119), st.floats(0.1, 3))
def test_a_pixel_at_a_depth_projects_back_to_itself(target, column, row, depth):
    camera = icub.eye_camera(icub.fixate(target), LENS)
    seen = camera.project(camera.at_depth(column, row, depth))
    assert seen == pytest.approx((column, row, depth), abs=1e-6)


def test_the_resting_left_eye_is_where_the_robot_model_has_it():
    camera = icub.eye_camera(icub.Head(0, 0, 0, 0, 0), LENS)
    assert camera.position == pytest.approx((0.056, 0.034, 0.977), abs=1e-3)
    assert camera.ahead == pytest.approx((1, 0, 0))
    assert camera.right == pytest.approx((0, -1, 0))
    assert camera.project((-1, 0, 1)) is None
    assert camera.on_plane(79.5, 0, height=0.7) is None
    assert camera.angle_to((1.0564, 1.034, 0.97685)) == pytest.approx(math.pi / 4)


def test_positive_neck_yaw_looks_left_and_positive_pan_right():
    assert icub.eye_camera(icub.Head(0, 0.3, 0, 0, 0), LENS).ahead[1] > 0
    assert icub.eye_camera(icub.Head(0, 0, 0, 0.3, 0), LENS).ahead[1] < 0
