import math
import time
from contextlib import closing
from importlib import import_module

import numpy as np
import pytest

from mml_analysis.tables import read_epochs
from mml_bringup.robots.yarp import use_installed_yarp
from mml_bringup.stand_ins.isolation import is_isolated
from mml_core import topics
from mml_core.files import shared_file
from mml_core.yaml_files import load_yaml
from perception_modules.blobs import HueFinder
from perception_modules.faces import FaceFinder
from world_bridges.yarp.settings import ICubSettings

pytestmark = [
    pytest.mark.robots,
    pytest.mark.skipif(not is_isolated(), reason="needs the network namespace of test-robots"),
]

use_installed_yarp()
SHIPPED = shared_file("config/icub.yaml")
SETTINGS = ICubSettings(**load_yaml(SHIPPED))


@pytest.fixture
def icub(operator):
    stand_in = import_module("mml_bringup.stand_ins.yarp").StandInICub
    with closing(stand_in(operator.node, seed=0, first_epoch=0, gui=False)) as icub:
        yield icub


def bridge(operator, may_move):
    from world_bridges.yarp.icub import YarpICub

    robot = YarpICub(operator.node, SETTINGS, may_move)
    operator.until(lambda: robot.problem() is None)
    return closing(robot)


def joints(icub):
    return icub.degrees("head") + icub.degrees("left_arm")


@pytest.mark.parametrize("width", [320, 322])
def test_a_frame_crosses_yarps_padded_rows_exactly(width):
    import yarp

    from world_bridges.yarp.streams import CameraStream, yarp_image

    rgb, sent = np.random.default_rng(0).integers(0, 256, (5, width, 3), np.uint8), yarp.ImageRgb()
    sent.copy(yarp_image(rgb))
    stream = CameraStream("/camera", "tcp", lambda *_: None)
    stream.received(sent, 0.0)
    assert np.array_equal(stream.latest[0], rgb[..., ::-1])


def test_targets_end_in_the_middle_of_the_eye_and_the_hand_stays_in_its_box(operator, icub):
    gazes = [(0.5, 0.25, 0.9), (0.5, -0.25, 0.9), (0.5, 0.0, 1.15), (0.4, -0.1, 0.72)]
    wild_reaches = [(0.3, 0.2, 0.0), (0.3, 5.0, 0.75), (-1.0, 0.2, 3.0), (0.3, math.nan, 0.75)]
    with bridge(operator, may_move=True) as robot:
        for gaze, reach in zip(gazes, wild_reaches, strict=True):
            icub.scene.objects[0], palm = gaze, icub.palm
            robot.command(topics.GAZE, gaze)
            robot.command(topics.HAND_TARGET, reach)
            operator.watch(1.5)
            senses = robot.senses()
            camera, (ball, *_) = senses[topics.CAMERA], HueFinder(0.0).blobs(senses[topics.FRAME])
            off_centre = math.degrees(camera.angle_to(camera.at_depth(*ball.centre, 1.0)))
            print(f"{gaze}: {off_centre:.1f}° off the centre")
            assert off_centre < 3
            assert math.dist(senses[topics.HAND], icub.palm) < 0.015
            assert math.dist(palm, icub.palm) < SETTINGS.max_hand_speed + 0.02
            assert 0.2 < icub.palm[0] < 0.38
            assert icub.palm[1] < 0.28
            assert icub.palm[2] == pytest.approx(0.75, abs=0.02)
        partner = icub.scene.setup.partners[0]
        robot.command(topics.GAZE, partner)
        finder = FaceFinder(seat=(0.75, 0.3, 0.9), fovea=0.1)

        def face():
            operator.watch(0.2)
            senses = robot.senses()
            return finder.step(None, senses[topics.FRAME], senses[topics.CAMERA])

        operator.until(lambda: face()[1], 10)
        assert math.dist(face()[0].target, partner) < 0.1


def test_the_controllers_are_left_as_found_and_untouched_without_motion(operator, icub):
    import yarp

    options = yarp.Property()
    options.fromString("(device gazecontrollerclient) (remote /iKinGazeCtrl) (local /test/gaze)")
    with closing(yarp.PolyDriver(options)) as driver:
        gaze, before = driver.viewIGazeControl(), joints(icub)
        assert gaze.setNeckTrajTime(1.3)
        with bridge(operator, may_move=False) as robot:
            robot.go_home()
            operator.watch(1)
            assert gaze.getNeckTrajTime() == 1.3
        assert joints(icub) == before
        with bridge(operator, may_move=True):
            assert gaze.getNeckTrajTime() == 0.75
        assert gaze.getNeckTrajTime() == 1.3


def test_it_reaches_and_each_fault_stops_it_within_half_a_second(operator, icub, tmp_path):
    def last_motion(seconds):
        """When the joints last changed, within that time from now."""
        changed_at = start = time.monotonic()
        pose = joints(icub)
        while time.monotonic() - start < seconds:
            operator.watch(0.01)
            before, pose = pose, joints(icub)
            changed_at = changed_at if pose == before else time.monotonic()
        return changed_at - start

    def in_a_gaze_shift():
        before = icub.degrees("head")
        operator.watch(0.03)
        return math.dist(before, icub.degrees("head")) > 0.5

    def stops(blow, cause, mend):
        operator.until_armed(in_a_gaze_shift)
        blow()
        seconds = last_motion(1.2)
        print(f"{cause}: stopped after {seconds:.2f} s")
        assert seconds < 0.5
        assert operator.state == "stopped"
        assert cause in operator.reason
        mend()
        assert last_motion(2) == 0

    def switch_camera(on):
        icub.camera_is_on = on

    programs = icub.programs
    run = ["run", "reaching", "--world", "yarp", "--robot", SHIPPED, "--learner", "round-robin"]
    with operator.mml(*run, "--enable-motion", "--out", "out"):
        operator.until_armed(lambda: "success" in icub.outcomes)
        stops(lambda: switch_camera(False), "/icubSim/camcalib", lambda: switch_camera(True))
        gaze_controller = programs.processes["gaze controller"]
        stops(gaze_controller.kill, "/iKinGazeCtrl", programs.start_gaze_controller)
        stops(operator.process_of("policy").kill, "'policy'", lambda: None)
        stops(programs.processes["name server"].kill, "name server", lambda: None)
    assert "success" in [epoch.outcome for epoch in read_epochs(tmp_path / "out/epochs.csv")]
