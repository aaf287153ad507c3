import importlib.util
import re
import signal
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import psutil
import pytest
from geometry_msgs.msg import PointStamped, PoseArray
from sensor_msgs.msg import Image
from std_msgs.msg import Bool, String
from visualization_msgs.msg import MarkerArray

ROOT = Path(__file__).parents[3]
VIDEO = Path("/usr/share/doc/opencv-doc/examples/data/vtest.avi")


def start_shipped(graph, path, *options):
    """As shipped, but with its topics and its node inside this test's namespace."""
    text = re.sub(r"(?<=: )/", "", (ROOT / path).read_text())
    graph.file.write_text(text.replace("arbiter:", f"{graph.namespace}/arbiter:"))
    return graph.arbitrate(*options)


def start_nodes(graph, example):
    spec = importlib.util.spec_from_file_location("run", ROOT / "examples/run.py")
    spec.loader.exec_module(run := importlib.util.module_from_spec(spec))
    for script, *arguments in run.NODES[example]:
        path = ROOT / "examples" / example / script
        assert "mml" not in path.read_text()
        graph.python(path, *arguments, "--ros-args", "-r", f"__ns:={graph.namespace}")


def test_the_pan_tilt_example_runs(graph):
    start_nodes(graph, "pan_tilt")
    start_shipped(graph, "examples/pan_tilt/arbiter.yaml")
    graph.shows("", "message", "learning")
    for name in ("faces", "sounds", "explore"):
        graph.until(lambda name=name: graph.statuses["gaze"][f"{name}.grants"] != "0")


def test_an_examples_log_is_still_there_after_its_run(tmp_path):
    command = [sys.executable, ROOT / "examples/run.py", "pan_tilt"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=PIPE, stderr=PIPE, text=True) as run:
        assert any("Arbitrating" in line for line in run.stderr)
        run.send_signal(signal.SIGINT)
        log = Path(run.communicate(timeout=90)[0].rpartition("mml report ")[2].strip())
    assert log.is_relative_to(tmp_path / "runs") and any(log.iterdir())


@pytest.mark.skipif(not VIDEO.is_file(), reason="needs vtest.avi, from the opencv-doc package")
def test_the_video_example_runs(graph):
    start_nodes(graph, "video")
    start_shipped(graph, "examples/video/arbiter.yaml")
    graph.more(graph.listen("mid/tracked", MarkerArray), 1, lambda each: bool(each.markers))
    graph.more(graph.listen("viewer/image", Image), 1)
    for name in ("far", "mid", "near", "faces"):
        graph.shows("cpu", f"{name}.measure", "CPU time")


def test_the_commented_file_runs_in_shadow_mode_and_changes_nothing(graph):
    graph.stream("pause_gaze", Bool())
    graph.stream("faces/look_at", PointStamped())
    graph.stream("camera/image_raw", Image())
    gaze, cpu = (graph.listen(f"arbiter/{name}/grant", String) for name in ("gaze", "cpu"))
    arbiter = start_shipped(graph, "config/arbiter.yaml", "--shadow")
    graph.until(lambda: {"faces", "people"} <= {grant.data for grant in gaze + cpu})
    for output in ("look_at", "people/image"):
        assert graph.node.count_publishers(f"{graph.namespace}/{output}") == 0
    arbiter.send_signal(signal.SIGTERM)
    assert arbiter.wait(90) == 0
    assert not list(graph.folder.glob("mml_attention/*"))


def test_its_launch_file_restarts_it_after_a_crash_but_not_after_a_refusal(graph):
    pytest.importorskip("launch_ros", reason="needs a ROS distro's launch_ros")
    graph.write(resources={"gaze": {"output": "look_at", "modules": {"a": {"topic": "a"}}}})
    launch = ["ros2", "launch", ROOT / "launch/arbiter.launch.py"]
    launched = graph.start(*launch, f"config:={graph.file}")
    graph.shows("", "message", "no reward")
    assert graph.start(*launch, f"config:={graph.file}").wait(90) == 1  # its state is in use
    (arbiter,) = psutil.Process(launched.pid).children()
    arbiter.kill()
    graph.until(lambda: sum("Arbitrating" in line.msg for line in graph.log) == 2)


def test_a_function_as_a_module_answers_every_frame_even_a_damaged_one(graph):
    graph.python(ROOT / "examples/bright_spot.py", "--ros-args", "-r", f"__ns:={graph.namespace}")
    answers = graph.listen("bright_spot/detections", PoseArray)
    frame = Image(width=8, height=8, encoding="mono8", data=[255] * 5)
    graph.stream("bright_spot/image", frame)
    assert not any(answer.poses for answer in graph.more(answers, 2))
    frame.data = [255] * 64
    graph.more(answers, 1, lambda answer: len(answer.poses) == 1)
