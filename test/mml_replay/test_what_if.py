"""What-if on a user's own file and recording."""

from array import array
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, PointStamped
from rclpy.serialization import serialize_message
from sensor_msgs.msg import Image
from std_msgs.msg import Float64, Header

from mml_analysis.tables import read_table
from mml_core.errors import MmlError
from mml_manager.gate.config import Config
from mml_manager.gate.probes import with_room_for_probes
from mml_manager.recordings import COST, NOTES, PREFIX, SENT, written_notes
from mml_replay import session
from mml_replay.budgeted_run import MOST_SHARE_PUT_OFF
from mml_replay.module_scores import ModuleScore
from mml_ros.bags.writer import BagWriter

THING = cv2.resize(np.random.default_rng(0).integers(60, 255, (6, 6), np.uint8), (40, 40))
COSTS, DELAY, FRAMES = {"front": 0.01, "rear": 0.04}, 0.25, 80
MODULES = {
    name: {"input": f"{name}/image", "output": f"{name}/in", "done": f"{name}/found"}
    for name in COSTS
}


def keys(tracked=True, **more):
    modules = {n: {**m, "tracked": f"{n}/t"} if tracked else m for n, m in MODULES.items()}
    return {"resources": {"cpu": {"budget": 0.04, "modules": modules}}, **more}


def record(folder, every=3, silent_from=FRAMES, version="1"):
    """A thing moves before each of two cameras. An answer comes two frames after its input."""
    messages = []
    for number in range(FRAMES):
        now, header = number / 10, Header(stamp=Time(sec=number))
        pixels = np.zeros((80, 320), np.uint8)
        pixels[20:60, 20 + 3 * number : 60 + 3 * number] = THING
        image = Image(header=header, height=80, width=320, step=320, encoding="mono8")
        image.data = array("B", pixels.tobytes())
        for name, cost in COSTS.items():
            messages.append((now - 0.001 * (name == "rear") + 1, f"{name}/image", image))
            if number % every == 0:
                answer = PointStamped(header=header, point=Point(x=40.0 + 3 * number, y=40.0))
                messages.append((now + 1, f"{name}/found{SENT}", header))
                messages += [(now + 1 + DELAY, f"{name}/found", answer)] * (number < silent_from)
                messages.append((now + 1 + DELAY, f"{name}/found{COST}", Float64(data=cost)))
    notes = {**written_notes(Config(**keys()), "/robot/arbiter"), "version": version}
    with closing(BagWriter(folder, {NOTES: notes})) as bag:
        channels = {}
        for now, topic, message in sorted(messages, key=lambda each: each[0]):
            kind = f"{type(message).__module__.partition('.')[0]}/msg/{type(message).__name__}"
            if topic not in channels:
                channels[topic] = bag.add_topic(f"{PREFIX}/robot/{topic}", kind)
            bag.write(channels[topic], round(now * 1e9), serialize_message(message))
    return folder


@pytest.fixture
def what_if(tmp_path, monkeypatch):
    monkeypatch.setattr(session, "write_report", lambda out, title, summary, found: summary[0])

    def run(bag, *files):
        paths = [tmp_path / f"{number}.yaml" for number in range(len(files))]
        for path, values in zip(paths, files, strict=True):
            path.write_text(yaml.safe_dump({"arbiter": {"ros__parameters": values}}))
        out = tmp_path / f"out{len(files)}"
        session.compare(bag, out, None, None, paths, [], [])
        tables = []
        for file, width in ((out / "whatif.csv", 1), (out / "modules.csv", 2)):
            header, *rows = read_table(file) if file.exists() else [[]]
            tables.append({"/".join(r[:width]): dict(zip(header, r, strict=True)) for r in rows})
        return tables

    return run


def test_a_recording_alone_gives_each_modules_figures_beside_both_baselines(
    what_if, tmp_path, capsys
):
    variants, modules = what_if(record(tmp_path / "bag"))
    assert list(variants) == ["default", "round-robin", "throttle"]
    for name, row in modules.items():  # the delay of 0.25 s is not its cost
        assert float(row["cores"]) == pytest.approx(float(row["rate"]) * COSTS[row["module"]], 0.3)
        assert float(row["recall"]) > 0.8, name
    assert "every frame would take 0.49" in capsys.readouterr().out
    rate = {name: float(row["rate"]) for name, row in modules.items()}
    assert rate["round-robin/front"] == pytest.approx(rate["round-robin/rear"], abs=0.15)
    assert rate["throttle/front"] > 2.5 * rate["throttle/rear"]


def test_tracking_counts_and_a_tasks_reward_is_left_out(what_if, tmp_path, capsys):
    _, modules = what_if(record(tmp_path / "bag"), keys(tracked=False, reward={"action": "/go"}))
    assert float(modules["round-robin/rear"]["recall"]) < 0.5
    assert "Not applied: reward.action" in capsys.readouterr().out


def test_a_silent_run_found_nothing(what_if, tmp_path):
    _, modules = what_if(record(tmp_path / "bag", silent_from=FRAMES // 2))
    row = modules["throttle/front"]
    assert (int(row["frames"]), int(row["things"])) == (27, FRAMES // 2)
    assert int(row["held"]) <= FRAMES // 2 + 6


def test_a_bag_with_too_few_runs_gives_no_figure(what_if, tmp_path):
    variants, modules = what_if(record(tmp_path / "bag", every=15))
    assert not modules
    for row in variants.values():
        assert not row["recall"]
        assert "too sparse" in row["note"]
    assert "granted run of front" in variants["throttle"]["note"]


def test_grants_in_step_with_the_recorded_runs_do_not_hide_a_sparse_bag():
    score = ModuleScore(1.0, None)
    for number in range(100):
        score.offered(number / 10)
        if number % 10 == 0:
            score.compare([], [])
            score.ran(number / 10)
    assert score.share_put_off(10.0) > 2 * MOST_SHARE_PUT_OFF


def test_a_later_format_is_refused(what_if, tmp_path):
    with pytest.raises(MmlError, match="later release"):
        what_if(record(tmp_path / "bag", version="2"))


def test_a_version_1_recording_opens(what_if):
    _, modules = what_if(Path(__file__).parents[1] / "stored/version-1/recording")
    assert float(modules["round-robin/spot"]["recall"]) > 0.8


def test_probes_raise_only_the_modules_budgets_and_leave_the_robot_some_cores(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 4)
    resources = {
        "small": {"budget": 0.5, "modules": MODULES, "tasks": {"dock": {"budget": 1.0}}},
        "large": {"budget": 3.5, "modules": MODULES},
        "energy": {"budget": 2.0},
    }
    raised = with_room_for_probes(Config(resources=resources, compare="throttle"), 4)
    assert [each.budget for each in raised.resources.values()] == [2, 3.5, 2]
    assert (raised.resources["small"].tasks["dock"].budget, raised.compare) == (3, None)


@pytest.mark.parametrize("cost", [np.nan, np.inf])
def test_a_cost_that_is_no_number_gives_no_figure(what_if, tmp_path, monkeypatch, cost):
    monkeypatch.setitem(COSTS, "rear", cost)
    with pytest.raises(MmlError, match="rear/found/run_cost is damaged"):
        what_if(record(tmp_path / "bag"))
