import csv
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from scipy.signal import lfilter

from mml_analysis.log_report.reward import change_in
from mml_bench.benches.log import Robot
from mml_bringup.cli import run
from mml_manager.gate.config import Config
from mml_manager.gate.gate import NO_TIME, Gate
from mml_manager.gate.recorder import Recorder
from mml_ros.log.records import Earnings
from mml_ros.log.writer import LogWriter

HOSTILE = '=1+1<script>alert("$x^$")</script>[red]{{ 7*7 }}ドック\x1b[2J'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(path.read_text())
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, value in attributes if not str(value).startswith("#")}
        self.text += " "

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def report(tmp_path, capsys):
    def write():
        assert not run(["report", str(tmp_path), "--out", str(tmp_path / "out")])
        return capsys.readouterr().out, Page(tmp_path / "out/report.html")

    return write


def test_it_answers_each_question_in_order_and_names_stay_text(tmp_path, report):
    """Of two detectors, `floor` is fed only for the first 2 s of each goal that then fails."""
    modules = {
        name: {"input": "/image", "output": f"/{name}", "cost": 0.1} for name in ("floor", "faces")
    }
    modules["floor"]["max_wait"] = 1.0
    keys = {"resources": {"cpu": {"budget": 1, "modules": modules}}, "learner": "round-robin"}
    now = 0.0
    gate = Gate(Config.model_validate(keys), lambda: now)
    gate.set_task(HOSTILE)
    with Recorder(gate, tmp_path / "log", node=HOSTILE):
        for step in range(60 * 8):
            now, (goal, within) = step / 2, divmod(step, 8)
            fails = goal < 20
            for name in ("faces",) if fails and within >= 4 else modules:
                gate.offer("cpu", name, "frame")
            gate.update()
            now += 0.25
            gate.update()
            if within == 7:
                gate.outcome(-1.0 if fails else 1.0)
    said, page = report()
    questions = re.findall(r"^(?:What|Was|Did|Is) .*\?$", said, re.M)
    assert len(questions) == 6 and sorted(questions, key=page.text.rindex) == questions
    assert "The highest rate was 2 Hz, for faces. The longest gap was 2." in said
    assert "s, for floor in task" in said
    assert "used 37% of the budget of cpu: 0.367 of 1 per second" in said
    assert "Yes. A max_wait was passed 20 times. At worst, floor waited 2." in said
    assert "Yes. Reward per episode was -1 in the first third, and 1 in the last third." in said
    assert "20 of 60 episodes ended in failure. At a failure in task" in said
    assert "floor had gone 2." in said and "faces had gone" not in said
    assert page.text.count("Longest gap: floor") == 20
    assert repr(HOSTILE)[1:-1] in page.text and "\x1b" not in said
    assert not page.tags & {"script", "link", "img"} and not page.attributes & {"src", "href"}
    for name in ("usage.csv", "failures.csv"):
        with (tmp_path / "out" / name).open(newline="") as file:
            assert {row["task"] for row in csv.DictReader(file)} == {f"'{repr(HOSTILE)[1:-1]}"}


def test_a_thinned_log_gives_the_same_figures(tmp_path, report, monkeypatch):
    robot = Robot(rate=1, seed=0)
    with Recorder(robot.gate, tmp_path / "log"):
        list(robot.steps(400))
    said, page = report()
    assert "No. Every max_wait held" in said and "No module had waited clearly longer" in said
    assert "only summaries" not in page.text
    (tmp_path / "out").rename(tmp_path / "before")
    monkeypatch.setattr("mml_ros.log.folder.KEPT", 0)
    LogWriter(tmp_path / "log", "/arbiter", "{}").close()
    assert "the log has only summaries" in report()[1].text
    for name in ("usage.csv", "failures.csv"):
        assert (tmp_path / "out" / name).read_text() == (tmp_path / "before" / name).read_text()


def test_it_gives_the_verdict_of_a_comparison(tmp_path, report):
    modules = {name: {"topic": f"/{name}"} for name in "abc"}
    keys = {
        "resources": {"gaze": {"output": "/look", "modules": modules}},
        "learner": "fixed",
        "learner_options": {"schedule": [0]},
        "compare": "round-robin",
    }
    now = 0.0
    gate = Gate(Config.model_validate(keys), lambda: now)
    with Recorder(gate, tmp_path / "log"):
        while gate.comparison.standing().verdict == "too early":
            now += 0.5
            gate.reward(gate.step("gaze", dict.fromkeys(modules, 1), {}, {}) == "a")
    said, page = report()
    assert "Better than round-robin" in said
    assert gate.comparison.standing().sentence() in page.text
    assert re.search(r"Learner's rate Baseline's rate Over time a .*% 1\.\d+ Hz 0\.\d", page.text)
    assert "no longer compares" not in said
    (tmp_path / "out").rename(tmp_path / "before")
    Recorder(
        Gate(Config.model_validate(keys | {"compare": None}), lambda: 0.0), tmp_path / "log"
    ).close()
    said, page = report()
    assert "The arbiter no longer compares." in said and "two arbiters" not in page.text


def test_files_of_two_robots_in_one_folder_get_a_warning(tmp_path, report):
    for folder in ("log", "other", "other"):
        robot = Robot(rate=1, seed=0)
        with Recorder(robot.gate, tmp_path / folder):
            list(robot.steps(100 if folder == "log" else 10))
    (tmp_path / "other/log_000002.mcap").rename(tmp_path / "log/log_000002.mcap")
    assert "they seem to be of two arbiters" in report()[1].text


def test_a_robot_whose_clock_never_started_gets_a_report_that_says_so(tmp_path, report):
    gaze = {"output": "/look", "modules": {"a": {"topic": "/a"}}}
    gate = Gate(Config.model_validate({"resources": {"gaze": gaze}}), lambda: 0.0, lambda: NO_TIME)
    Recorder(gate, tmp_path / "log").close()
    assert "Is /clock published?" in report()[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "it holds nothing"),
        (b"", "log_000001.mcap is empty"),
        (b"\x89MCAP0\r\n" + bytes(99), "is no arbiter's log, or its start is damaged"),
        ("heading", "it has no records yet"),
    ],
)
def test_what_is_no_log_gets_a_message_and_no_folder(tmp_path, content, message):
    if content == "heading":
        LogWriter(tmp_path, "/arbiter", "{}")._end_file()
    elif content is not None:
        (tmp_path / "log_000001.mcap").write_bytes(content)
    assert message in run(["report", str(tmp_path), "--out", str(tmp_path / "out")])
    assert not (tmp_path / "out").exists()
    assert "There is no log at" in run(["report", str(tmp_path / "missing")])


@pytest.mark.parametrize("memory", [0, 5, 20])
def test_reward_that_only_wanders_is_seldom_said_to_change_and_a_real_gain_is_found(memory):
    """`memory` is in seconds, of 600."""
    rng, keeps = np.random.default_rng(0), np.exp(-1 / memory) if memory else 0.0
    noise = lfilter([np.sqrt(1 - keeps**2)], [1, -keeps], rng.normal(size=(200, 700)))[:, 100:]
    table = np.zeros((len(Earnings._fields), 600))
    table[[Earnings._fields.index(name) for name in ("seconds", "rewards")]] = 1

    def word_for(rewards):
        table[Earnings._fields.index("total")] = rewards
        return change_in(table).word

    assert np.mean([word_for(each) != "unclear" for each in noise]) <= 0.05
    slow, quick = np.linspace(0, 4.5, 600), 9 * (1 - np.exp(-np.arange(600) / 15))
    for gain in (slow, quick):
        assert np.mean([word_for(each + gain) == "rose" for each in noise[:40]]) > 0.7
