import math
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import cv2
import pytest
import yaml
from geometry_msgs.msg import Twist
from std_msgs.msg import Bool, String

from mml_analysis.tables import read_epochs
from mml_bench.stand_ins.base import StandInBase
from mml_bringup.robots.connection import Inlets
from mml_core import topics
from mml_core.files import shared_file
from mml_core.records import Drive
from mml_core.yaml_files import load_yaml
from world_bridges.base.mobile_base import MobileBase
from world_bridges.base.settings import BaseSettings
from world_bridges.gazebo.stage import Shape

pytestmark = pytest.mark.robots

SHIPPED = shared_file("config/base.yaml")
RUN = ("run", "navigation", "--world", "base", "--learner", "round-robin", "--out", "out")
FRONT = 0.08  # of the rover
WALL = Shape("wall", (20.0, 0.0, 0.0), (0.1, 6.0, 2.0), (200, 200, 200))
LEG = Shape("leg", (0.0, 20.0, 0.0), (0.1, 0.1, 2.0), (90, 90, 90))


def robot_file(folder, **changes):
    (folder / "robot.yaml").write_text(
        yaml.dump(load_yaml(SHIPPED) | {"step_seconds": 0.5} | changes)
    )
    return "--robot=robot.yaml"


@pytest.fixture
def base(operator):
    with closing(StandInBase(operator.node, 0, 0, gui=False, furniture=[WALL, LEG])) as base:
        base.commands = []  # when each came, and whether it was to move

        def note(twist, info):  # Gazebo's steps hold this thread up, so DDS tells the time
            base.commands.append((info["received_timestamp"] / 1e9, twist != Twist()))

        operator.node.create_subscription(Twist, "/cmd_vel", note, 50)
        yield base


def test_without_motion_enabled_it_decides_but_nothing_reaches_the_base(operator, base):
    grants = []
    operator.node.create_subscription(String, "/mml/grant", grants.append, 10)
    with operator.mml(*RUN, "--robot", SHIPPED):
        operator.until(lambda: len(grants) >= 3)
        operator.call("arm")
        operator.watch(1)
        mapped = [region.path for region in operator.process_of("world").memory_maps()]
        assert not any(path.startswith("/dev/shm/fastrtps") for path in mapped)
        assert operator.node.count_publishers("/cmd_vel") == 0
    assert not base.commands


def test_max_wait_holds_and_the_run_can_be_watched(operator, base, tmp_path):
    operator.keeps_max_wait("navigation", "locate_blue", "--world=base", robot_file(tmp_path))


def test_it_drives_to_a_target_that_it_truly_reaches(operator, base, tmp_path):
    fast = robot_file(tmp_path, max_speed=0.4, max_turn_rate=1.6)
    with operator.mml(*RUN, fast, "--enable-motion"):
        operator.until_armed(lambda: "success" in base.outcomes)
    assert "success" in [epoch.outcome for epoch in read_epochs(tmp_path / "out/epochs.csv")]
    assert (tmp_path / "out/report.html").exists()


def test_it_stops_for_a_leg_that_steps_in_and_before_a_wall(operator, base):
    def travelled():
        robot.command(topics.DRIVE, Drive(0.4, 0.0))
        return math.dist(base.pose[:2], (x, y))

    def put(shape, face_at):
        along = face_at + shape.size[0] / 2
        base.put(shape.name, x + along * math.cos(heading), y + along * math.sin(heading), heading)

    def gap_once_it_stands(face_at):
        """The command is kept up, so it is the scan that holds the base."""
        places = []

        def stands():
            places.append(travelled())
            operator.watch(0.1)
            return "path" in (robot.hindrance() or "") and places[-1] - places[-10:][0] < 1e-3

        operator.until(lambda: stands() and len(places) > 10)
        print(f"It stands {face_at - places[-1] - FRONT:.3f} m before it")
        return face_at - places[-1] - FRONT

    settings = BaseSettings(**load_yaml(SHIPPED) | {"max_speed": 0.4, "step_seconds": 0.5})
    with closing(MobileBase(operator.node, Inlets(operator.node), settings, True)) as robot:
        operator.until(lambda: robot.problem() is None)
        robot.go_home()
        x, y, heading = base.pose
        put(WALL, 1.8)
        operator.until(lambda: travelled() > 0.3 or operator.watch(0.05))
        put(LEG, leg_at := travelled() + FRONT + 0.25)
        assert 0.05 < gap_once_it_stands(leg_at) < 0.25
        put(LEG, 20)
        operator.until(lambda: travelled() > leg_at or operator.watch(0.05))
        assert 0.05 < gap_once_it_stands(1.8) < 0.2


def test_each_fault_stops_it_within_half_a_second_until_it_is_armed(operator, base, tmp_path):
    def is_driven():
        """By a fresh command: a stop may be queued behind an old one."""
        return base.commands and base.commands[-1][1] and time.time() - base.commands[-1][0] < 0.2

    def stops(blow, cause, mend=lambda: None):
        operator.until_armed(is_driven)
        struck = time.time()
        blow()
        operator.until(lambda: not base.commands[-1][1])
        since, seconds = len(base.commands), base.commands[-1][0] - struck
        print(f"{cause}: stopped after {seconds:.2f} s")
        assert seconds < 0.5
        mend()
        assert not cause or operator.is_told(cause), operator.reason
        return since

    def stays_stopped(since):
        operator.watch(1.2)
        assert not any(moves for _, moves in base.commands[since:])

    robot = robot_file(tmp_path, judge="operator", bumper=None)
    lock = operator.node.create_publisher(Bool, "/mml/lock", 1)
    with operator.mml(*RUN, robot, "--policy", "random", "--enable-motion") as run:
        since = stops(lambda: setattr(base, "camera_is_on", False), "/camera/image_raw")
        assert "/camera/image_raw" in operator.call("arm").message
        base.camera_is_on = True
        stays_stopped(since)
        since = stops(lambda: lock.publish(Bool(data=True)), "/mml/lock")
        assert not operator.call("arm").success
        lock.publish(Bool(data=False))
        stays_stopped(since)
        since = stops(lambda: setattr(base, "driver_is_on", False), "/odom")
        base.driver_is_on = True
        stays_stopped(since)
        since = stops(lambda: setattr(base, "scanner_is_on", False), "/scan")
        base.scanner_is_on = True
        stays_stopped(since)
        for node in ("policy", "locate_red", "guard"):
            stays_stopped(stops(operator.process_of(node).kill, f"'{node}'"))
        world = operator.process_of("world")
        stays_stopped(stops(world.suspend, "'world' was held up", world.resume))
        stays_stopped(stops(world.kill, "'world' was restarted"))
        stops(lambda: run.send_signal(signal.SIGINT), "")


def test_doctor_names_what_is_missing_and_passes_the_stand_in(operator, base, mml, tmp_path):
    def doctor(*arguments):
        with ThreadPoolExecutor() as beside:
            done = beside.submit(mml, "doctor", "--world", "base", *arguments)
            operator.until(done.done)
        return done.result()

    found = doctor("--robot", SHIPPED, "--frame", "view.png")
    if "at times" in found.stdout:  # it rightly reports a busy machine's hiccup
        found = doctor("--robot", SHIPPED)
    assert found.returncode == 0, found.stdout + found.stderr
    assert "calibrated, 160x120, 90° wide" in found.stdout
    assert "the floor 0.86 m before the camera" in found.stdout
    assert "ok       frame: 160x120, with" in found.stdout
    assert cv2.imread(str(tmp_path / "view.png")).shape == (120, 160, 3)
    missing = doctor(robot_file(tmp_path, odometry="/odometry"))
    assert missing.returncode == 1
    assert "/odometry: nothing has arrived. Start the base's driver" in missing.stdout
    assert "Of its type there is /odom\n" in missing.stdout
    assert not base.commands
