"""The process that holds the Gazebo server: `python -m` this, with the socket's descriptor.

Commands are applied from inside Gazebo's update loop. Sent over gz-transport they would race with
the request to step, and a paused server would spin between steps.
"""

import math
import os
import signal
import subprocess
import sys
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Condition, Thread
from typing import Any

import cv2
import numpy as np
from gz import sim
from gz.math import Pose3d, Vector2d
from gz.msgs.image_pb2 import Image
from gz.msgs.laserscan_pb2 import LaserScan
from gz.transport import Node

from mml_core.geometry import clamp
from mml_core.records import Pixels
from world_bridges.gazebo.protocol import ROBOT, Motion, Reading, Scan, Start

FASTEST_JOINT = 4.0  # radians a second
WARM_UP_WAIT = 0.25  # seconds


class Sensors:
    def __init__(self, start: Start) -> None:
        self._cameras, self._scanners = start.cameras, start.scanners
        kinds = dict.fromkeys(start.cameras, Image) | dict.fromkeys(start.scanners, LaserScan)
        self._latest: dict[str, Any] = dict.fromkeys(kinds)
        self._arrived = Condition()
        self._node = Node()
        for topic, kind in kinds.items():
            self._node.subscribe(kind, topic, partial(self._keep, topic))

    def _keep(self, topic: str, message: Any) -> None:
        with self._arrived:
            self._latest[topic] = message
            self._arrived.notify()

    def show(self, time: float, seconds_to_wait: float | None = None) -> bool:
        """Whether every sensor's message of that simulated time has come."""

        def shown(message: Any) -> bool:
            if message is None:
                return False
            return abs(message.header.stamp.sec + message.header.stamp.nsec * 1e-9 - time) < 1e-6

        with self._arrived:
            return self._arrived.wait_for(
                lambda: all(map(shown, self._latest.values())), seconds_to_wait
            )

    def frames(self) -> dict[str, Pixels]:
        return {
            topic: cv2.cvtColor(
                np.frombuffer(image.data, np.uint8).reshape(image.height, image.width, 3),
                cv2.COLOR_RGB2BGR,
            )
            for topic, image in self._latest.items()
            if topic in self._cameras
        }

    def scans(self) -> dict[str, Scan]:
        return {
            topic: Scan(
                s.angle_min, s.angle_max, s.angle_step, s.range_min, s.range_max, [*s.ranges]
            )
            for topic, s in self._latest.items()
            if topic in self._scanners
        }


class Simulation:
    def __init__(self, start: Start) -> None:
        self._tick = start.tick
        self._ticks_in_step = self._ticks_left = round(start.step_seconds / self._tick)
        self._joint_names = start.joints
        self._joints: dict[str, sim.Joint] = {}
        self._motion = Motion()
        self._time = 0.0
        self._sensors = Sensors(start)
        self._fixture = sim.TestFixture(start.world_file)
        self._fixture.on_pre_update(self._before_tick)
        self._fixture.on_post_update(self._after_tick)
        self._fixture.finalize()
        self._run(Motion())
        # The renderer starts in a thread of its own, and misses the steps before it is ready.
        while not self._sensors.show(self._time, WARM_UP_WAIT):
            self._run(Motion())

    def step(self, motion: Motion) -> Reading:
        self._run(motion)
        self._sensors.show(self._time)
        return Reading(self._angles, self._place, self._sensors.frames(), self._sensors.scans())

    def _run(self, motion: Motion) -> None:
        self._motion, self._ticks_left = motion, self._ticks_in_step
        if not self._fixture.server().run(True, self._ticks_in_step, False):
            sys.exit("The world did not load")
        self._time += self._ticks_in_step * self._tick

    def _before_tick(self, info: sim.UpdateInfo, state: sim.EntityComponentManager) -> None:
        if info.paused:  # from the window
            return
        if not self._joints:
            self._find_robot(state)
        motion = self._motion
        if self._ticks_left == self._ticks_in_step:
            for name, (x, y, z, heading) in motion.places.items():
                model = sim.Model(self._world.model_by_name(state, name))
                model.set_world_pose_cmd(state, Pose3d(x, y, z, 0, 0, heading))
            if motion.jumps:
                for name, angle in motion.angles.items():
                    self._joints[name].reset_position(state, [angle])
        for name, joint in self._joints.items():
            speed = motion.speeds.get(name, 0.0)
            if name in motion.angles and not motion.jumps:
                to_go = motion.angles[name] - joint.position(state)[0]
                speed = clamp(to_go / self._ticks_left / self._tick, -FASTEST_JOINT, FASTEST_JOINT)
            joint.set_velocity(state, [speed])

    def _after_tick(self, info: sim.UpdateInfo, state: sim.EntityComponentManager) -> None:
        if info.paused:
            return
        self._ticks_left -= 1
        if self._ticks_left == 0:
            self._angles = {name: joint.position(state)[0] for name, joint in self._joints.items()}
            pose = self._base.world_pose(state)
            self._place = pose.x(), pose.y(), pose.z(), pose.yaw()

    def _find_robot(self, state: sim.EntityComponentManager) -> None:
        self._world = sim.World(sim.world_entity(state))
        robot = sim.Model(self._world.model_by_name(state, ROBOT))
        self._base = sim.Link(robot.canonical_link(state))
        for name in self._joint_names:
            self._joints[name] = sim.Joint(robot.joint_by_name(state, name))
            self._joints[name].enable_position_check(state, True)
            # The bridge keeps targets within the limits. DART's own stops would hold on to a joint.
            self._joints[name].set_position_limits(state, [Vector2d(-math.inf, math.inf)])


def _end_with_bridge() -> None:
    """The bridge never writes to our stdin, which closes however the bridge ends."""
    os.read(sys.stdin.fileno(), 1)
    os.killpg(os.getpid(), signal.SIGKILL)


def _open_window(display: str) -> None:
    client = next(Path(sim.get_install_prefix()).glob("libexec/gz/sim*/gz-sim-gui-client"))
    subprocess.Popen([client], env={**os.environ, "DISPLAY": display})


def serve(bridge: Connection) -> None:
    Thread(target=_end_with_bridge, daemon=True).start()
    display = os.environ.pop("DISPLAY", "")  # without one, Gazebo renders headless through EGL
    start = bridge.recv()
    simulation = Simulation(start)
    if start.gui:
        _open_window(display)
    bridge.send(None)
    while True:
        bridge.send(simulation.step(bridge.recv()))


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
