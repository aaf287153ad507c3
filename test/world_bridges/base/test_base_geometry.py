import math

import cv2
import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from hypothesis import given
from hypothesis import strategies as st
from sensor_msgs.msg import CameraInfo, RegionOfInterest

from mml_core.errors import MmlError
from mml_core.geometry import Lens
from mml_core.records import Drive, Odometry
from mml_ros.codecs import CameraCodec
from world_bridges.arena import STILL, rover_camera
from world_bridges.base.calibration import undistorted
from world_bridges.base.motion import Trail, limited, mounted_camera
from world_bridges.base.settings import BaseSettings
from world_bridges.robot.robot import scaled_down

SETTINGS = BaseSettings(camera_position=(0, 0, 0.6), camera_tilt_degrees=35)
ORIGIN = Odometry(0.0, 0.0, 0.0)
LENS = Lens.with_view(320, 240, 90)
MATRIX = np.array([[LENS.fx, 0, LENS.cx], [0, LENS.fy, LENS.cy], [0, 0, 1]])


@given(st.floats(), st.floats())
def test_no_command_exceeds_the_limits(speed, turn_rate):
    drive = limited(Drive(speed, turn_rate), ORIGIN, ORIGIN, SETTINGS)
    assert abs(drive.speed) <= SETTINGS.max_speed + 1e-12
    assert abs(drive.turn_rate) <= SETTINGS.max_turn_rate + 1e-12


def test_a_longer_step_keeps_the_stride_and_a_limit_keeps_the_arc():
    assert limited(Drive(0.2, 1.0), ORIGIN, ORIGIN, SETTINGS) == (0.1, 0.5)
    assert limited(Drive(0.8, 1.0), ORIGIN, ORIGIN, SETTINGS) == (0.2, 0.25)
    assert limited(None, ORIGIN, ORIGIN, SETTINGS) == STILL


def test_too_far_from_its_start_it_drives_only_back():
    assert limited(Drive(0.4, 1.0), Odometry(3.1, 0, 0.5), ORIGIN, SETTINGS) == (0.0, 0.5)
    assert limited(Drive(0.4, 1.0), Odometry(3.1, 0, 2.5), ORIGIN, SETTINGS) == (0.2, 0.5)


def test_the_mounting_places_and_turns_the_camera():
    pose = Odometry(1.0, 2.0, math.pi / 2)
    assert mounted_camera(pose, LENS, SETTINGS).ahead == pytest.approx(
        rover_camera(pose, LENS).ahead
    )
    aside = BaseSettings(
        camera_position=(0.2, 0.1, 0.5), camera_tilt_degrees=45, camera_pan_degrees=90
    )
    assert mounted_camera(pose, LENS, aside).on_plane(LENS.cx, LENS.cy, 0) == pytest.approx(
        (0.4, 2.2, 0)
    )


def test_a_late_frame_gets_the_pose_of_its_own_time_even_across_a_half_turn():
    trail = Trail()
    for step in range(5):
        trail.add(10 + step / 10, Odometry.at(step, 0, 2.9 + 0.2 * step))
    assert trail.at(10.15) == pytest.approx(Odometry.at(1.5, 0, 3.2))
    trail.add(0.0, ORIGIN)  # the clock jumped back
    assert trail.at(0.05) == ORIGIN


def info(model="plumb_bob", d=(), k=MATRIX, **fields):
    fields = {"width": 320, "height": 240, **fields}
    return CameraInfo(distortion_model=model, d=list(d), k=k.ravel(), **fields)


def window(left, top, width, height):
    return RegionOfInterest(x_offset=left, y_offset=top, width=width, height=height)


@pytest.mark.parametrize("roi", [(0, 0, 0, 0), (80, 60, 160, 120), (180, 20, 120, 80)])
@pytest.mark.parametrize("binning", [(0, 0), (2, 2), (4, 2)])
@pytest.mark.parametrize("rectified", [False, True])
def test_a_spot_is_where_the_lens_has_it_in_a_cut_and_binned_frame(roi, binning, rectified):
    sensor = np.zeros((240, 320, 3), np.uint8)
    sensor[68:76, 204:212] = 255
    ray = (207.5 - LENS.cx) / LENS.fx, (71.5 - LENS.cy) / LENS.fy
    left, top, width, height = roi if any(roi) else (0, 0, 320, 240)
    across, down = (max(1, each) for each in binning)
    cut = sensor[top : top + height, left : left + width]
    frame = cv2.resize(cut, (width // across, height // down), interpolation=cv2.INTER_AREA)
    projection = np.pad(MATRIX, ((0, 0), (0, 1))).ravel()
    sent = info(roi=window(*roi), binning_x=binning[0], binning_y=binning[1], p=projection)
    pixels, lens = undistorted(frame, sent, rectified)
    found = np.argwhere(pixels[..., 0]).mean(axis=0)[::-1]
    assert found == pytest.approx((lens.cx + ray[0] * lens.fx, lens.cy + ray[1] * lens.fy))
    assert CameraCodec().decode(sent, PoseStamped()).lens == pytest.approx(lens)


def test_a_calibration_of_nearly_the_frames_shape_is_scaled_on_each_axis():
    _, lens = undistorted(np.zeros((240, 320, 3), np.uint8), info(height=244), rectified=False)
    assert lens[:4] == pytest.approx((320, 240, LENS.fx, LENS.fy * 240 / 244))


@pytest.mark.parametrize(
    ("model", "d"), [("plumb_bob", [-0.3, 0.08, 0.0, 0.0, 0.0]), ("equidistant", [0.0] * 4)]
)
def test_a_spot_through_a_real_lens_ends_where_the_ideal_lens_has_it(model, d):
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    point, still = np.array([[[0.7, -0.4, 1.0]]]), np.zeros(3)
    seen = project(point, still, still, MATRIX, np.array(d))[0].ravel()
    raw = cv2.circle(np.zeros((240, 320, 3), np.uint8), seen.round().astype(int), 3, (255,) * 3, -1)
    pixels, lens = scaled_down(*undistorted(raw, info(model, d), rectified=False), width=160)
    found = np.argwhere(pixels[..., 0] > 100).mean(axis=0)[::-1]
    assert found == pytest.approx((lens.cx + 0.7 * lens.fx, lens.cy - 0.4 * lens.fy), abs=0.7)


@pytest.mark.parametrize(
    ("calibration", "shape", "message"),
    [
        (info(k=np.zeros((3, 3))), (240, 320), "not calibrated"),
        (info("double_sphere", [0.1]), (240, 320), "double_sphere"),
        (info(d=[0.1, 0.1]), (240, 320), "2 coefficients"),
        (info(), (180, 320), "calibration is for 320x240"),
        (info(roi=window(0, 0, 160, 120)), (240, 320), "calibration is for 160x120"),
        (info(roi=window(200, 0, 160, 120)), (120, 160), "not within"),
        (info(binning_x=999), (240, 320), "no pixel"),
    ],
)
def test_a_calibration_that_cannot_be_right_is_refused(calibration, shape, message):
    with pytest.raises(MmlError, match=message):
        undistorted(np.zeros((*shape, 3), np.uint8), calibration, rectified=False)
