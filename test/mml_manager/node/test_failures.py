"""Modules, the reward source and the arbiter are killed, hung and restarted."""

import signal
from pathlib import Path

from geometry_msgs.msg import PointStamped, PoseArray
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from mml_manager import Arbiter

EXAMPLES = Path(__file__).parents[3] / "examples"
SOURCE = """
import os, rclpy
from std_msgs.msg import Float64
rclpy.init()
node = rclpy.create_node("source")
reward = node.create_publisher(Float64, "reward", 10)
node.create_timer(0.02, lambda: reward.publish(Float64(data=0.5)))
try:
    rclpy.spin(node)
finally:
    os._exit(0)
"""
# The arbiter, but killed from within a save: after the bytes are written, before they are in place.
DIES_WHILE_SAVING = """
import os, sys
from mml_bringup.cli import main
sync, trigger = os.fsync, sys.argv.pop()
os.fsync = lambda file: os.kill(os.getpid(), 9) if os.path.exists(trigger) else sync(file)
main()
"""


def test_the_rest_keeps_running_and_the_strategy_survives(graph):
    gaze = {"steady": {"topic": "steady"}, "spot": {"topic": "bright_spot/look_at"}}
    gaze["joy"] = {"topic": "joy", "override": True}
    cpu = {
        "spot": {"input": "image", "output": "bright_spot/image", "done": "bright_spot/detections"},
        "steady": {"input": "image", "output": "steady/image", "cost": 0.001},
    }
    resources = {
        "gaze": {"output": "look_at", "period": 0.05, "modules": gaze},
        "cpu": {"budget": 2, "modules": cpu},
    }
    keys = {"learner": "mml", "state_dir": "state", "save_period": 0.05}
    graph.write(resources=resources, reward={"topic": "reward"}, **keys)
    graph.stream("steady", PointStamped())
    joy = graph.node.create_publisher(PointStamped, "joy", 10)
    image = Image(height=8, width=8, step=8, encoding="mono8", data=[255] * 64)
    image.header.frame_id = "camera"
    graph.stream("image", image)
    looks, frames = graph.listen("look_at", PointStamped), graph.listen("steady/image", Image)
    detections = graph.listen("bright_spot/detections", PoseArray)
    namespace = ["--ros-args", "-r", f"__ns:={graph.namespace}"]

    def start_others():
        module = graph.python(EXAMPLES / "bright_spot.py", *namespace)
        return module, graph.python("-c", SOURCE, *namespace)

    def rewards():
        return int(graph.statuses.get("", {}).get("rewards", 0))

    def all_is_well():
        before = rewards()
        graph.more(looks, 1, lambda look: look.header.frame_id == "camera")
        graph.until(lambda: rewards() > before)

    trigger = graph.folder / "die"
    arbiter = graph.python("-c", DIES_WHILE_SAVING, "arbitrate", graph.file, trigger)
    others = start_others()
    all_is_well()
    assert len(graph.more(detections, 1)[0].poses) == 1
    for fault in (signal.SIGSTOP, signal.SIGKILL):
        for process in others:
            process.send_signal(fault)
        graph.shows("gaze", "spot.state", "silent for")
        graph.more(looks, 5)
        graph.more(frames, 5)
        for process in others:
            process.send_signal(signal.SIGCONT)
        others = start_others() if fault == signal.SIGKILL else others
        all_is_well()

    arbiter.send_signal(signal.SIGSTOP)
    graph.more(asked := graph.listen("steady", PointStamped), 5)
    joy.publish(PointStamped(header=Header(frame_id="stale")))
    graph.more(asked, 40)
    arbiter.send_signal(signal.SIGCONT)
    all_is_well()
    assert "stale" not in {look.header.frame_id for look in looks}
    others[1].kill()
    trigger.touch()
    graph.until(lambda: arbiter.poll() == -signal.SIGKILL)
    assert list(graph.folder.glob("state/.*.tmp"))
    learned = Arbiter.load(graph.folder / "state/gaze.json").strategy().worth["steady"]
    assert learned < 1
    graph.arbitrate()
    graph.more(looks, 1, lambda look: look.header.frame_id == "camera")
    graph.shows("gaze", "steady.worth", f"{learned:.3g}")
    assert not list(graph.folder.glob(f"state/.*.{arbiter.pid}.tmp"))
