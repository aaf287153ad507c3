"""A differential-drive rover among the arena's balls, in Gazebo."""

from collections.abc import Sequence

from mml_core import topics
from mml_core.records import STEP_SECONDS, Drive, Frame, Odometry
from world_bridges.arena import BALL_RADIUS, Arena, ArenaSetup, rover_camera
from world_bridges.embedded.canvas import colour_of_hue
from world_bridges.gazebo.description import WHEEL_RADIUS, WHEEL_TRACK
from world_bridges.gazebo.protocol import ROBOT, Motion, Place
from world_bridges.gazebo.server import GazeboServer
from world_bridges.gazebo.stage import Shape, description_for_gazebo, start_server
from world_bridges.world import Signals, World

CAMERA, SCANNER = "camera", "scan"  # their topics in urdf/rover.urdf.xacro


def wheel_speeds(drive: Drive) -> dict[str, float]:
    turn = drive.turn_rate * WHEEL_TRACK / 2
    return {
        "left_wheel_joint": (drive.speed - turn) / WHEEL_RADIUS,
        "right_wheel_joint": (drive.speed + turn) / WHEEL_RADIUS,
    }


def start_rover(
    setup: ArenaSetup,
    step_seconds: float,
    gui: bool,
    has_scanner: bool = False,
    furniture: Sequence[Shape] = (),
) -> GazeboServer:
    balls = [
        Shape(f"ball_{number}", (0.0, 0.0, BALL_RADIUS), BALL_RADIUS, colour_of_hue(item.hue))
        for number, item in enumerate(setup.items)
    ]
    urdf = description_for_gazebo("rover", setup.lens, step_seconds, scanner=int(has_scanner))
    return start_server("arena", urdf, [CAMERA], [*balls, *furniture], gui, onlooker=None)


class GazeboRover(World):
    """Friction on its wheels moves it. Its odometry is the pose that Gazebo measures.

    Args:
        scene: The arena, its balls and how they move.
        gui: Whether Gazebo's window opens.

    Raises:
        MmlError: Gazebo did not start, or has stopped answering.
    """

    def __init__(self, scene: Arena, gui: bool = False) -> None:
        self.scene = scene
        self.server = start_rover(scene.setup, STEP_SECONDS, gui)

    def reset(self) -> Signals:
        if self.scene.epoch >= 0:
            self.server.step(Motion())  # or the last epoch's momentum would carry over
        self.scene.reset()
        x, y, heading = self.scene.rover
        return self._move(Motion(places={ROBOT: (x, y, 0.0, heading), **self._balls()}))

    def step(self, commands: Signals) -> Signals:
        speeds = wheel_speeds(self.scene.fenced(commands[topics.DRIVE]))
        self.scene.move_balls()
        return self._move(Motion(speeds=speeds, places=self._balls()))

    def close(self) -> None:
        self.server.close()

    def _balls(self) -> dict[str, Place]:
        return {f"ball_{n}": (*ball.position, 0.0) for n, ball in enumerate(self.scene.balls)}

    def _move(self, motion: Motion) -> Signals:
        scene = self.scene
        reading = self.server.step(motion)
        x, y, _, heading = reading.place
        scene.rover = Odometry.at(x, y, heading)
        return {
            topics.FRAME: Frame(reading.frames[CAMERA].view),
            topics.CAMERA: rover_camera(scene.rover, scene.setup.lens),
            topics.ODOMETRY: scene.rover,
            topics.TRUTH: scene.balls,
        }
