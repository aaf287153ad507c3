import os
import signal
import subprocess
import sys
import time
from array import array
from contextlib import closing
from pathlib import Path
from shutil import which

import numpy as np
import pytest
import yaml
from geometry_msgs.msg import Point, PointStamped
from rclpy.node import Node
from rclpy.serialization import serialize_message
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from mml_analysis.tables import read_table
from mml_bringup import cli
from mml_core.errors import MmlError
from mml_core.files import shared_file
from mml_replay import session
from mml_replay.budgeted_run import FootageRun
from mml_replay.footage import Footage
from mml_replay.plans import Unsound, plan_for
from mml_replay.recorded_nodes import _decoded
from mml_ros.bags.storage import Stream
from mml_ros.bags.writer import BagWriter
from mml_ros.codecs import from_stamp, to_stamp
from mml_ros.network import PRIVATE_PROFILE, PROFILE_VARIABLES
from mml_ros.spinning import ros_context, spin
from world_bridges.bag.reader import Bag

MADE = Path(__file__).resolve().parents[3] / "shared/data/made"
BEGAN = 1000.0
COSTS = {"walker": 0.02, "statue": 0.04}


def write_footage(folder, frames=100, encodings=None, began=BEGAN):
    """A red square moves right at 10 Hz, and two nodes of a user answer each frame."""
    with closing(BagWriter(folder, {})) as bag:
        camera = bag.add_topic("/camera", "sensor_msgs/msg/Image")
        answers = {n: bag.add_topic(f"/{n}/seen", "geometry_msgs/msg/PointStamped") for n in COSTS}
        for number in range(frames):
            now = began + number / 10
            header, pixels = Header(stamp=to_stamp(now)), np.zeros((24, 128, 3), np.uint8)
            pixels[10:13, number : number + 3, 0] = 255
            image = Image(header=header, height=24, width=128, step=384)
            image.encoding = (encodings or {}).get(number, "rgb8")
            image.data = array("B", pixels.tobytes())
            bag.write(camera, round(now * 1e9), serialize_message(image))
            for name, x in (("walker", float(number)), ("statue", -50.0)):
                answer = serialize_message(PointStamped(header=header, point=Point(x=x)))
                bag.write(answers[name], round((now + COSTS[name]) * 1e9), answer)
    return folder


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    return write_footage(tmp_path_factory.mktemp("footage") / "bag")


def config_file(path, modules=COSTS, extra=None, **keys):
    workers = {
        name: {
            "input": "/camera",
            "output": f"/{name}/in",
            "done": f"/{name}/seen",
            **(extra or {}),
        }
        for name in modules
    }
    resources = {"cpu": {"budget": 0.1, "modules": workers}, **keys.pop("resources", {})}
    values = {"resources": resources, "reward": {"memory": {"radius": 1.5}}, **keys}
    path.write_text(yaml.safe_dump({"arbiter": {"ros__parameters": values}}))
    return path


def played(path, config, budget=None):
    with Bag(path) as bag:
        source = Footage(bag, "/camera")
        plan = plan_for(source, config, "round-robin", budget)
        run = FootageRun(source.steps(plan.sources.values()), plan.sources, source.radius, plan)
        return run, list(run.moments()), bag.problems


GAZE = {"gaze": {"output": "/look_at", "modules": {"walker": {"topic": "/walker/look_at"}}}}


def test_one_camera_needs_no_options(mml, tmp_path):
    done = mml("replay", write_footage(tmp_path / "bag", frames=5))
    assert "Replayed 5 frames" in done.stdout
    (out,) = (tmp_path / "runs").iterdir()
    assert read_table(out / "memory.csv")[1][3:7] == ["red", "0", "1.0", "11.0"]
    assert {"report.html", "strategy-cpu.json"} < {file.name for file in out.iterdir()}


def test_only_granted_modules_reach_memory(footage, tmp_path):
    _, moments, _ = played(footage, config_file(tmp_path / "a.yaml", ["red"]), budget=100.0)
    assert [moment.memory[0].x for moment in moments if moment.memory[0].age == 0][:3] == [1, 2, 3]
    _, moments, _ = played(footage, config_file(tmp_path / "b.yaml", ["green"]))
    assert not any(moment.memory for moment in moments)


@pytest.mark.parametrize("budget", [0.05, 0.3])
def test_recorded_nodes_cost_what_they_cost_then_and_keep_the_budget(footage, tmp_path, budget):
    run, moments, _ = played(footage, config_file(tmp_path / "a.yaml"), budget)
    spent = sum(COSTS[claim.module] for moment in moments for claim in moment.granted)
    assert run.modules.busy_seconds == pytest.approx(spent, abs=0.06)
    assert run.cores() == pytest.approx(budget, rel=0.15)


def test_what_if_compares_budgets_and_explains_what_it_cannot(footage, tmp_path):
    files = [
        config_file(tmp_path / "a.yaml", learner="round-robin", resources=GAZE),
        config_file(tmp_path / "ghost.yaml", ["ghost"]),
    ]
    session.compare(footage, tmp_path / "out", None, None, files, [], [0.05, 10.0])
    _, tight, throttled, ample, _, *unsound = read_table(tmp_path / "out/whatif.csv")
    assert throttled[0].endswith("a.yaml, throttle, budget 0.05")
    assert float(tight[1]) < 0.7
    assert float(ample[1]) == 0.99  # nothing is held when the first frame comes
    assert float(ample[4]) == pytest.approx(sum(COSTS.values()) * 10, rel=0.02)
    assert [row[1:-1] for row in unsound] == [[""] * 6] * 2
    assert "the bag lacks /ghost/seen" in unsound[0][-1]
    page = (tmp_path / "out/report.html").read_text()
    assert "the bag lacks /ghost/seen" in page
    assert "Each module" in page
    assert "Not applied: resources.gaze." in page
    assert "/walker/seen has 100 for 100 inputs" in page


def test_answers_are_read_by_the_fields_that_the_file_names(footage, tmp_path):
    keys = {"cost": "delay", "fields": {"x": "point.y", "y": "point.x"}}
    _, moments, _ = played(footage, config_file(tmp_path / "a.yaml", ["statue"], keys))
    assert {(thing.x, thing.y) for moment in moments for thing in moment.memory} == {(0, -50)}
    with pytest.raises(MmlError, match="/statue/seen cannot be read: Unknown field 'w'"):
        keys["fields"]["y"] = "point.w"
        played(footage, config_file(tmp_path / "b.yaml", ["statue"], keys))


def test_keys_that_need_a_live_robot_are_named(footage, tmp_path):
    config = config_file(tmp_path / "a.yaml", extra={"hint": "/hint"}, resources=GAZE)
    verdict = played(footage, config)[0].verdict()
    assert "Not applied: resources.gaze, resources.cpu.modules.statue.hint" in verdict


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"modules": ["ghost"]}, "the bag lacks /ghost/seen"),
        ({"extra": {"input": "/statue/seen"}}, "another module's answer"),
        ({"modules": ["walker"], "extra": {"needs": ["gaze"]}, "resources": GAZE}, "needs gaze"),
        ({"resources": {"cpu": GAZE["gaze"]}, "reward": {}}, "would have moved the robot"),
    ],
)
def test_what_the_bag_cannot_tell_is_unsound(footage, tmp_path, keys, said):
    with pytest.raises(Unsound, match=said):
        played(footage, config_file(tmp_path / "a.yaml", **keys))


def test_answers_that_an_arbiter_chose_give_no_figure(tmp_path):
    bag = write_footage(tmp_path / "bag", 20)
    with closing(BagWriter(tmp_path / "relayed", {})) as relayed:
        relayed.write(relayed.add_topic("/walker/in", "sensor_msgs/msg/Image"), 0, b"")
    (tmp_path / "relayed/relayed_0.mcap").rename(bag / "bag_1.mcap")
    (bag / "metadata.yaml").unlink()
    with pytest.raises(Unsound, match="gave walker only 1 of its 20 inputs"):
        played(bag, config_file(tmp_path / "a.yaml"))


@pytest.mark.parametrize("kind", ["planted/msg/Seen", "planted/inner/msg/Seen", "/msg/"])
def test_a_type_name_in_a_bag_imports_nothing_but_messages(tmp_path, monkeypatch, kind):
    (tmp_path / "planted.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(MmlError, match="/seen"):
        _decoded(Stream("/seen", kind), b"")


@pytest.mark.parametrize("later", [5.0, 1.7e9])
def test_a_clock_that_jumps_changes_neither_grants_nor_cores(tmp_path, later):
    bag = write_footage(tmp_path / "bag", 30)
    (write_footage(tmp_path / "next", 30, began=later) / "next_0.mcap").rename(bag / "bag_1.mcap")
    (bag / "metadata.yaml").unlink()
    run, moments, problems = played(bag, config_file(tmp_path / "a.yaml"), 0.3)
    assert run.modules.seconds == pytest.approx(6, abs=0.1)
    assert run.cores() == pytest.approx(0.3, rel=0.15)
    assert sum(len(moment.granted) for moment in moments[30:]) > 20
    assert "clock jumps" in problems[0]


def test_an_unknown_encoding_is_named_before_anything_is_written(tmp_path):
    with pytest.raises(MmlError, match=r"/camera.*Unknown image encoding 'hsv9'"):
        session.replay(write_footage(tmp_path / "bag", 2, {0: "hsv9", 1: "hsv9"}), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("broken", [[0], [0, 1, 4], [8]])
def test_damaged_frames_are_counted_and_skipped(tmp_path, broken):
    bag = write_footage(tmp_path / "bag", 9, dict.fromkeys(broken, "rgb16"))
    _, moments, problems = played(bag, config_file(tmp_path / "a.yaml", ["red"]), 100.0)
    assert len(moments) == 9 - len(broken)
    assert all(moment.frame.pixels.any() for moment in moments)
    assert "cut short" in problems[0]
    assert problems.tally() == [f"Damaged frames of /camera skipped: {len(broken)}."]


@pytest.mark.skipif(not MADE.is_dir(), reason=f"the bags of faulty cameras are not in {MADE}")
@pytest.mark.parametrize(("name", "good"), [("trailing_bytes.bag", 10), ("first_frame_broken", 9)])
def test_bags_of_faulty_cameras_give_their_good_frames(name, good):
    with Bag(MADE / name) as bag:
        assert len(list(Footage(bag).steps([]))) == good
        assert bag.problems.skipped.total() == 10 - good


@pytest.mark.parametrize("option", ["rate", "seconds", "budget"])
@pytest.mark.parametrize("value", [0, -1, float("nan"), float("inf")])
def test_numbers_must_be_positive(footage, option, value):
    with pytest.raises(MmlError, match=f"--{option} must be"):
        session.replay(footage, **{option: value})


def test_at_a_rate_it_publishes_the_clock_and_frames_and_no_command(footage, tmp_path):
    """The slow rate leaves a loaded machine time to connect; Ctrl-C then ends the replay."""
    clocks, frames, deadline = [], [], time.monotonic() + 120
    command = [sys.executable, "-m", "mml_bringup.cli", "replay", footage, "--rate=0.5", "--out=o"]
    with ros_context(), subprocess.Popen(command, cwd=tmp_path) as replay:
        node = Node("watcher")
        node.create_subscription(Clock, "/clock", lambda m: clocks.append(from_stamp(m.clock)), 10)
        node.create_subscription(Image, "/replay/camera/image_raw", frames.append, 10)
        spin([node], lambda: min(len(clocks), len(frames)) > 2 or time.monotonic() > deadline)
        published = dict(node.get_publisher_names_and_types_by_node("replay", "/replay"))
        node.destroy_node()
        replay.send_signal(signal.SIGINT)
    assert clocks[0] >= BEGAN
    assert clocks[-1] - clocks[-2] == pytest.approx(0.1)
    assert (frames[0].encoding, frames[0].width) == ("bgr8", 128)
    elsewhere = {name for name in published if not name.startswith("/replay/")}
    assert elsewhere <= {"/clock", "/rosout", "/parameter_events"}
    assert not any("geometry_msgs" in kinds[0] for kinds in published.values())
    assert replay.returncode == 130
    assert (tmp_path / "o/report.html").exists()


@pytest.mark.skipif(not which("ros2"), reason="the ros2 command is not installed")
def test_the_launch_file_replays_and_fails_when_the_replay_does(footage, tmp_path):
    launch = ["ros2", "launch", os.fspath(shared_file("launch/replay.launch.py")), "seconds:=0.2"]
    for bag, succeeds in ((footage, True), (tmp_path / "nothing", False)):
        done = subprocess.run([*launch, f"bag:={bag}"], cwd=tmp_path, timeout=300, check=False)
        assert (done.returncode == 0) == succeeds
    assert len(list(tmp_path.glob("runs/*/report.html"))) == 1


def test_a_replay_stays_on_loopback_in_a_graph_kept_on_localhost(footage, tmp_path, monkeypatch):
    users = {name: value for name, value in os.environ.items() if name not in PROFILE_VARIABLES}
    monkeypatch.setattr(os, "environ", users | {"ROS_LOCALHOST_ONLY": "1"})
    monkeypatch.setattr("mml_ros.spinning.ros_context", sys.exit)  # before DDS starts
    with pytest.raises(SystemExit):
        session.replay(footage, tmp_path / "out", rate=1.0)
    assert {os.environ[name] for name in PROFILE_VARIABLES} == {str(PRIVATE_PROFILE)}


@pytest.mark.parametrize("command", ["replay", "whatif"])
def test_every_path_may_start_with_a_tilde(footage, tmp_path, monkeypatch, command):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(session, "write_report", lambda *_: "")
    config_file(tmp_path / "a.yaml")
    assert not cli.run([command, str(footage), "--config=~/a.yaml", "--out=~/out", "--seconds=0.2"])
    assert any((tmp_path / "out").glob("*.csv"))


@pytest.mark.parametrize(
    ("answered", "cost", "is_sound"),
    [(range(0, 40, 4), 0.02, False), (range(0, 40, 4), 0.35, True), (range(20, 40), 0.02, True)],
    ids=["throttled", "slow", "started late"],
)
def test_a_node_that_skipped_inputs_while_idle_gives_no_figure(tmp_path, answered, cost, is_sound):
    bag, config = write_footage(tmp_path / "frames", 40), config_file(tmp_path / "a.yaml", ["own"])
    with Bag(bag) as frames:
        messages = [(at, "/camera", data) for _, at, data in frames.messages(["/camera"])]
    for now in (BEGAN + number / 10 for number in answered):
        answer = serialize_message(PointStamped(header=Header(stamp=to_stamp(now))))
        messages.append((round((now + cost) * 1e9), "/own/seen", answer))
    with closing(BagWriter(tmp_path / "bag", {})) as writer:
        types = {"/camera": "sensor_msgs/msg/Image", "/own/seen": "geometry_msgs/msg/PointStamped"}
        channels = {topic: writer.add_topic(topic, kind) for topic, kind in types.items()}
        for at, topic, data in sorted(messages):
            writer.write(channels[topic], at, data)
    if is_sound:
        assert any(moment.granted for moment in played(tmp_path / "bag", config)[1])
    else:
        with pytest.raises(Unsound, match="own answered 25% of its inputs"):
            played(tmp_path / "bag", config)
