import json
import math
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from importlib import import_module

import numpy as np
import pytest
import yaml
from std_msgs.msg import Bool, String

from mml_analysis.tables import read_epochs
from mml_bench.stand_ins.isolation import is_isolated
from mml_bringup.robots.yarp import use_installed_yarp
from mml_core import topics
from mml_core.files import shared_file
from mml_core.yaml_files import load_yaml
from perception_modules.blobs import HueFinder
from perception_modules.faces import FaceFinder
from test.mml_bringup.robots.test_tf import assert_places_the_camera, poses_of_links
from world_bridges.body_models import ICubModel
from world_bridges.yarp.frames import Workspace
from world_bridges.yarp.settings import ICubSettings

pytestmark = [
    pytest.mark.robots,
    pytest.mark.skipif(not is_isolated(), reason="needs the network namespace of test-robots"),
]

use_installed_yarp()
SHIPPED = shared_file("config/icub.yaml")
SETTINGS = ICubSettings(**load_yaml(SHIPPED))
RUN = ("run", "reaching", "--world", "yarp", "--out", "out")
WANDERING = "--policy=programmed", "--learner=random"  # so the hand is seldom at rest


@pytest.fixture
def icub(operator, request):
    arm = getattr(request, "param", "left")
    stand_in = import_module("mml_bench.stand_ins.yarp").StandInICub
    with closing(stand_in(operator.node, seed=0, first_epoch=0, gui=False, arm=arm)) as icub:
        yield icub


def bridge(operator, may_move):
    from world_bridges.yarp.icub import YarpICub

    robot = YarpICub(operator.node, SETTINGS, may_move)
    operator.until(lambda: robot.problem() is None)
    return closing(robot)


def joints(icub):
    return icub.degrees("head") + icub.degrees(icub.arm_board)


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
    model = ICubModel(SETTINGS.table_above_waist)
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
            poses = poses_of_links(model.urdf, model.joints(senses))
            assert_places_the_camera(poses, camera, metres=0.015, degrees=2)
            assert math.dist(poses["l_hand_dh_frame"][0], icub.palm) < 0.015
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


def test_a_calibration_for_another_shape_of_frame_is_scaled_as_cam_calib_scales_it(operator, icub):
    import yarp

    from world_bridges.yarp.icub import YarpICub

    options, calibration = yarp.Property(), yarp.Bottle()
    options.fromString("(device gazecontrollerclient) (remote /iKinGazeCtrl) (local /test/gaze)")
    calibration.fromString(
        "(camera_intrinsics_left (220.0 0.0 160.0 0.0 0.0 244.0 122.0 0.0 0.0 0.0 1.0 0.0)) "
        "(camera_width_left 320) (camera_height_left 244)"
    )
    with closing(yarp.PolyDriver(options)) as driver:
        assert driver.viewIGazeControl().tweakSet(calibration)
    with closing(YarpICub(operator.node, SETTINGS, may_move=False)) as robot:
        operator.until(lambda: robot.problem() is None)
        assert any("320x244" in finding.text for finding in robot.findings())
        assert robot.senses()[topics.CAMERA].lens == pytest.approx((320, 240, 220, 240, 160, 120))


def test_without_motion_enabled_the_controllers_are_only_asked(operator, icub, mml):
    import yarp

    from mml_bench.stand_ins.icub_quirks import Relay

    calls, grants, before = [], [], joints(icub)
    operator.node.create_subscription(String, "/mml/grant", grants.append, 10)
    with ExitStack() as spies:
        for port in ("/iKinGazeCtrl/rpc", f"{SETTINGS.arm_port}/rpc:i"):
            spies.enter_context(closing(Relay(port, lambda call: calls.append(call.toString()))))
        streamed = spies.enter_context(closing(yarp.BufferedPortBottle()))
        streamed.open("/spy")
        inlets = [f"/iKinGazeCtrl/{name}:i" for name in ("xd", "angles", "mono", "stereo")]
        for port in (*inlets, f"{SETTINGS.arm_port}/command:i"):
            address = streamed.where()
            address.setName(port)
            yarp.Network.registerContact(address)
        with operator.mml(*RUN, "--robot", SHIPPED):
            operator.until(lambda: sum(bool(grant.data) for grant in grants) >= 3)
            for service in ("stop", "arm", "success"):
                operator.call(service)
            operator.watch(1.5)
        with ThreadPoolExecutor() as beside:
            doctor = beside.submit(mml, "doctor", "--world", "yarp", "--robot", SHIPPED)
            operator.until(doctor.done)
        assert "ok       calibration: calibrated, 320x240, 50° wide" in doctor.result().stdout
        assert "ok       frame: 320x240" in doctor.result().stdout
        assert {call.split()[0].strip("[]") for call in calls} <= {"get", "del"}
        assert not streamed.getPendingReads()
        assert joints(icub) == before
        with bridge(operator, may_move=True) as robot:  # the spies do notice commands
            robot.go_home()
            operator.until(lambda: streamed.getPendingReads() and "look" in " ".join(calls), 20)


def test_the_arm_does_not_follow_a_solver_that_turns_the_palm(operator, icub, capfd):
    from world_bridges.yarp.controllers import Access, Move, Reach
    from world_bridges.yarp.link import close_links

    space = Workspace(SETTINGS)
    arm = Reach(SETTINGS.arm_port, Access.MOVE, space.allows)
    arm.start()
    operator.until(lambda: arm.finding().ok)
    before, too_far = icub.degrees("left_arm"), (0.25, -0.12, 0.75)
    arm.move(Move(space.to_root(too_far), space.palm_down(too_far), 1.0))
    operator.watch(1.5)
    close_links([arm])
    assert icub.degrees("left_arm") == pytest.approx(before, abs=3)
    assert "The arm stays" in capfd.readouterr().err


class Faults:
    """Strikes while a part of the robot moves, and times its stop by the boards' encoders."""

    def __init__(self, operator, icub):
        self.operator, self.icub = operator, icub

    def is_moving(self, board):
        before = self.icub.degrees(board)
        time.sleep(0.02)
        self.operator.watch(0.01)
        return math.dist(before, self.icub.degrees(board)) > 0.5

    def last_motion(self, seconds):
        """When the joints last changed, within that time from now."""

        def sample():  # in a thread, since the stand-in's steps hold this one up
            changed_at, pose = start, joints(self.icub)
            while time.monotonic() - start < seconds:
                time.sleep(0.005)
                before, pose = pose, joints(self.icub)
                changed_at = changed_at if pose == before else time.monotonic()
            return changed_at - start

        start = time.monotonic()
        with ThreadPoolExecutor() as beside:
            sampled = beside.submit(sample)
            self.operator.until(sampled.done)
        return sampled.result()

    def stop(self, board, blow, cause, mend=lambda: None):
        self.operator.until_armed(lambda: self.is_moving(board))
        blow()
        seconds = self.last_motion(0.8)
        print(f"{cause}: stopped after {seconds:.2f} s")
        assert seconds < 0.5
        if cause:
            assert "'world'" in cause or self.operator.is_told(cause), self.operator.reason
            mend()
            assert self.last_motion(1.2) == 0
            assert "'world'" not in cause or self.operator.is_told(cause), self.operator.reason


def test_a_suspended_client_holds_up_neither_controller(operator, icub):
    """Each move and each stop is an event, which a controller would wait to deliver."""
    client = (
        "import time; from world_bridges.yarp.icub import ICubBrake, ICubSettings\n"
        "brake = ICubBrake(ICubSettings(robot='/icubSim', table_above_waist=0.05))\n"
        "while brake.problem(): time.sleep(0.1)\n"
        "print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", client], **pipes) as other:
        try:
            other.stdout.readline()
            other.send_signal(signal.SIGSTOP)
            with bridge(operator, may_move=True) as robot:
                for side in (0.25, -0.25, 0.25):
                    head, arm = icub.degrees("head"), icub.degrees("left_arm")
                    robot.command(topics.GAZE, (0.5, side, 0.9))
                    robot.command(topics.HAND_TARGET, (0.3, 0.1 - side, 0.75))
                    operator.until(partial(has_left, icub, "head", head), 10)
                    operator.until(partial(has_left, icub, "left_arm", arm), 10)
                    robot.stop()
                    operator.watch(0.3)
                    operator.until(lambda: robot.problem() is None, 10)
        finally:
            other.kill()


def has_left(icub, board, degrees):
    return math.dist(icub.degrees(board), degrees) > 2


def moving(tmp_path, **changes):
    (tmp_path / "robot.yaml").write_text(yaml.dump(load_yaml(SHIPPED) | changes))
    return *RUN, "--robot=robot.yaml", "--enable-motion"


def test_max_wait_holds_and_the_run_can_be_watched(operator, icub, tmp_path):
    (tmp_path / "robot.yaml").write_text(yaml.dump(load_yaml(SHIPPED) | {"step_seconds": 0.5}))
    operator.keeps_max_wait("reaching", "explore", "--world=yarp", "--robot=robot.yaml")


def test_the_guard_stops_it_each_time_that_the_world_node_is_suspended(operator, icub, tmp_path):
    faults, seconds = Faults(operator, icub), []
    with operator.mml(*moving(tmp_path, judge="operator"), *WANDERING):
        for trial in range(int(os.getenv("MML_STOP_TRIALS", "4"))):
            operator.until_armed(partial(faults.is_moving, ("left_arm", "head")[trial % 2]))
            world = operator.process_of("world")
            world.suspend()
            try:
                seconds.append(faults.last_motion(0.8))
            finally:
                world.resume()
            operator.until(lambda: operator.state == "stopped")
    in_time = sum(each < 0.5 for each in seconds)
    print(
        f"{in_time} of {len(seconds)} within 0.5 s:", *(f"{each:.2f}" for each in sorted(seconds))
    )
    assert in_time == len(seconds)


def test_faults_stop_the_arm_and_ctrl_c_hands_the_controller_back(operator, icub, tmp_path):
    import yarp

    faults, programs, options = Faults(operator, icub), icub.programs, yarp.Property()
    lock = operator.node.create_publisher(Bool, "/mml/lock", 1)
    lock_up, unlock = (partial(lock.publish, Bool(data=value)) for value in (True, False))
    cover, uncover = (partial(setattr, icub, "camera_is_on", value) for value in (False, True))
    options.fromString("(device gazecontrollerclient) (remote /iKinGazeCtrl) (local /test/gaze)")
    with closing(yarp.PolyDriver(options)) as driver:
        gaze = driver.viewIGazeControl()
        assert gaze.setNeckTrajTime(1.3)
        with operator.mml(*moving(tmp_path, judge="operator"), *WANDERING) as run:
            faults.stop("left_arm", cover, "/icubSim/camcalib", uncover)
            assert gaze.getNeckTrajTime() == 0.75
            faults.stop("left_arm", lock_up, "/mml/lock", unlock)
            faults.stop("left_arm", operator.process_of("policy").kill, "'policy'")
            world = operator.process_of("world")
            faults.stop("left_arm", world.suspend, "'world' was held up", world.resume)
            faults.stop("left_arm", world.kill, "'world' was restarted")
            name_server = programs.processes["name server"]
            faults.stop("left_arm", name_server.kill, "name server", programs.start_name_server)
            faults.stop("left_arm", partial(run.send_signal, signal.SIGINT), "")
        assert gaze.getNeckTrajTime() == 1.3
    assert not list(tmp_path.glob("out/.*context"))


@pytest.mark.parametrize("icub", ["right"], indirect=True)
def test_a_simulations_strategy_reaches_learns_and_outlasts_dead_controllers(
    operator, icub, mml, tmp_path
):
    def kill(program):
        return lambda: programs.processes[program].kill()

    faults, programs = Faults(operator, icub), icub.programs
    assert mml("run", "reaching", "--runner=direct", "--epochs=100", "--out=sim").returncode == 0
    with operator.mml(*moving(tmp_path, arm="right"), "--strategy=sim/strategy.json"):
        faults.stop("head", kill("gaze controller"), "iKinGazeCtrl", programs.start_gaze_controller)
        faults.stop("right_arm", kill("solver"), "solver", programs.start_arm_controller)
        faults.stop("right_arm", kill("arm controller"), "right_arm", programs.start_arm_controller)
        icub.outcomes.clear()
        operator.until_armed(lambda: "success" in icub.outcomes)
    assert "success" in [epoch.outcome for epoch in read_epochs(tmp_path / "out/epochs.csv")]
    before, after = (
        json.loads((tmp_path / run / "strategy.json").read_text()) for run in ("sim", "out")
    )
    assert 0 < sum(after["grants"].values()) - sum(before["grants"].values()) < 200
    assert after["state"] != before["state"]
