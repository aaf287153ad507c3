"""Files and values that are empty, cut short, mistyped, enormous or from a later release."""

import json
import math
import signal
import struct
import subprocess
import sys
import time
import zlib
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mml_bench import benching
from mml_bringup.cli import run
from mml_bringup.direct import run_direct
from mml_bringup.runs import prepare
from mml_bringup.settings import Settings
from mml_core.errors import MmlError
from mml_core.files import shared_file
from mml_core.yaml_files import load_yaml
from mml_manager import Arbiter
from mml_manager.gate.config import Config
from mml_manager.gate.gate import Gate
from mml_manager.gate.loading import load_config
from mml_manager.node.messages import message_class
from perception_modules.depth.fusion import Fusion
from perception_modules.perceivers import Perceivers
from scene_memory.detections import Detection

STORED = Path(__file__).parent / "stored/version-1"
REMOVED = object()
ODD_NUMBERS = (-1, 0, 0.5, 1e-320, 1e30, 10**400, math.nan, math.inf)
ODD_VALUES = (
    *ODD_NUMBERS,
    None,
    True,
    "",
    "x",
    "a\0b",
    "\ud800",
    "x" * 5000,
    [],
    [[]],
    {},
    REMOVED,
)
LONGEST_MESSAGE = 1000


def play(arbiter):
    for _ in range(10):
        arbiter.reward(arbiter.grant(dict.fromkeys(arbiter.modules, 1.0)) == arbiter.modules[0])


def stored_fusion(folder):
    truth, noise = np.linspace(0.3, 1, 20), np.random.default_rng(0).normal(0, 0.01, 20)
    Fusion([{"size": each} for each in truth + noise], truth).save(folder / "fusion.json")
    return json.loads((folder / "fusion.json").read_text())


def start_run(path):
    settings = prepare(str(path), out=path.parent / f"out-{time.monotonic_ns()}")
    run_direct(settings.model_copy(update={"epochs": 1, "out": None}))


# For each kind of file: a sound one's content, and what a user does with it.
JSON_FILES = {
    "default strategy": (
        lambda _: json.loads((STORED / "default/strategy.json").read_text()),
        lambda path: play(Arbiter.load(path)),
    ),
    "mml strategy": (
        lambda _: json.loads((STORED / "mml/strategy.json").read_text()),
        lambda path: play(Arbiter.load(path)),
    ),
    "policy": (
        lambda _: json.loads((STORED / "mml/policy.json").read_text()),
        lambda path: run_direct(
            Settings(scenario="reaching", policy="thesis", policy_file=path, epochs=1)
        ),
    ),
    "run": (
        lambda _: {"format": "mml-run", "version": 1, **dict(Settings(scenario="reaching"))},
        start_run,
    ),
    "perceivers": (
        lambda _: {
            "format": "mml-perceivers",
            "version": 1,
            "features": 2,
            "perceivers": [{"pixels": [0, 1], "weights": [1.0, 2.0], "bias": 0.0}],
            "splits": [[0, 0]],
            "state_of_leaf": [0, 1],
            "values": [[1.0], [2.0]],
        },
        lambda path: Perceivers.load(path).predict(np.ones((1, 2))),
    ),
    "fusion": (stored_fusion, lambda path: Fusion.load(path)({"size": 0.5})),
}
ARBITER_FILE = (
    lambda _: {
        **load_yaml(shared_file("config/arbiter.yaml")),
        "arbiter.ros__parameters": {"state_dir": "state", "resources.gaze.strategy": "s.json"},
    },
    lambda path: Gate(load_config(path).config, time.monotonic).update(),
)


def places(value, place=()):
    keys = (
        value
        if isinstance(value, dict)
        else range(len(value[:1]))
        if isinstance(value, list)
        else ()
    )
    for key in keys:
        yield (*place, key)
        yield from places(value[key], (*place, key))


@pytest.mark.parametrize("kind", JSON_FILES)
def test_a_file_that_is_empty_cut_short_enormous_or_newer_is_named_and_kept(kind, tmp_path):
    content, use = JSON_FILES[kind]
    sound, path = content(tmp_path), tmp_path / "file.json"
    path.write_text(text := json.dumps(sound))
    use(path)
    for damaged, cause in {
        "": "is damaged",
        text[: len(text) // 2]: "is damaged",
        "[" * 100_000: "is damaged",
        json.dumps({**sound, "format": "other"}): "is not a",
        json.dumps({**sound, "version": 99}): "Upgrade",
    }.items():
        path.write_text(damaged)
        with pytest.raises(MmlError, match=f"file.json .*{cause}"):
            use(path)
        assert path.read_text() == damaged
    with path.open("w") as file:
        file.truncate(2**30)
    with pytest.raises(MmlError, match="over 256 MB"):
        use(path)


@pytest.mark.parametrize("kind", [*JSON_FILES, "arbiter"])
@settings(max_examples=120)
@given(data=st.data())
def test_any_one_odd_value_works_or_gets_a_short_message(kind, tmp_path_factory, data):
    content, use = JSON_FILES.get(kind, ARBITER_FILE)
    folder = tmp_path_factory.getbasetemp()
    document = content(folder)
    *outer, key = data.draw(st.sampled_from(list(places(document))))
    holder = reduce(getitem, outer, document)
    holder[key] = data.draw(st.sampled_from(ODD_VALUES))
    if holder[key] is REMOVED:
        del holder[key]
    (folder / "odd.json").write_text(json.dumps(document))
    try:
        use(folder / "odd.json")
    except MmlError as error:
        assert len(str(error)) < LONGEST_MESSAGE or "name too long" in str(error)


@settings(max_examples=30)
@given(st.lists(st.tuples(st.sampled_from(range(4)), st.floats()), max_size=30))
def test_no_number_on_a_topic_stops_the_arbiter_or_spoils_its_strategy(tmp_path_factory, messages):
    values = load_config(shared_file("config/arbiter.yaml")).config.model_dump()
    values["reward"]["memory"] = {"radius": 1.0}
    now, sent = [1.0], []
    gate = Gate(Config.model_validate(values), lambda: now[0])
    gaze = gate.exclusive["gaze"]
    gaze.forward = sent.append
    gate.lock("gaze", "pause", False)
    receivers = (
        gate.reward,
        lambda number: gate.activity("gaze", "explore", number),
        lambda number: gate.hint("gaze", "explore", number),
        lambda number: gate.observe(
            "gaze", gaze.holder or "faces", [Detection(place=(number, 0.0, -number))]
        ),
    )
    for receiver, number in [*messages, (0, 1.0)]:
        receivers[receiver](number)
        now[0] += 0.5
        for name in ("faces", "explore"):
            gate.request("gaze", name, name)
        gate.update()
    assert len(sent) > len(messages)
    gaze.adviser.save(tmp_path_factory.getbasetemp() / "strategy.json")


@pytest.fixture
def odd_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("empty").touch()
    Path("loop.json").symlink_to("loop.json")
    Path("endless.yaml").symlink_to("/dev/zero")
    worker = "{input: /i, output: /o, done: /d}"
    Path("free.yaml").write_text(f"a.ros__parameters.resources.cpu.modules.a: {worker}")
    Path("null.yaml").write_text('{scenario: reaching, strategy: "a\\0b"}')
    png = cv2.imencode(".png", np.zeros((4, 4, 3), np.uint8))[1].tobytes()
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + png[24:29]
    Path("vast.png").write_bytes(
        png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    )
    Path("cut.png").write_bytes(png[:40])
    return set(Path().iterdir())


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("run " + "x" * 5000, "Unknown scenario 'xxx"),
        ("run \x1b[2J", r"Unknown scenario '\x1b[2J'"),
        ("run endless.yaml", "over 1 MB"),
        ("run null.yaml", "null character"),
        ("run reaching --strategy loop.json", "symbolic links"),
        ("run reaching --out empty", "Cannot make the folder"),
        ("run reaching --epochs 1e3", "--epochs"),
        ("run reaching --seed -1", "seed"),
        ("run reaching --learner nowhere:Mine", "No module named 'nowhere'"),
        ("run reaching --module a=x --module a=y", "Two modules are called 'a'"),
        ("run navigation --module perception_modules.motion:MotionDetector", "asks for a gaze"),
        ("bench sequence --seeds 5", "FIRST:STOP"),
        ("bench sequence --methods ,", "Unknown method"),
        ("bench sequence --jobs 100000", "--jobs"),
        ("search reaching mml-tuned --candidates 100000000", "--candidates"),
        ("check free.yaml", "resources.cpu.budget: this key is missing"),
        ("check empty", "is empty"),
        ("watch --once --wait nan", "--wait"),
        ("replay empty", "is empty"),
        ("replay empty --rate 1e-320", "--rate"),
        ("whatif empty --budget inf", "--budget"),
        ("calibrate empty --red 1,1", "not a picture"),
        ("calibrate cut.png --red 1,1", "not a picture"),
        ("calibrate vast.png --red 1,1", "not a picture"),
    ],
    ids=lambda text: text[:40],
)
def test_a_wrong_command_gets_one_line_and_leaves_nothing(odd_files, monkeypatch, command, cause):
    monkeypatch.setenv("MML_IMPORTS", "")
    monkeypatch.setattr(sys, "path", [*sys.path])
    message = run(command.split())
    assert cause in message
    assert message.isprintable()
    assert len(message) < LONGEST_MESSAGE
    assert set(Path().iterdir()) == odd_files


@pytest.mark.parametrize("name", ["planted/msg/Thing", "planted/Thing"])
def test_a_message_type_imports_nothing_but_messages(tmp_path, monkeypatch, name):
    (tmp_path / "planted.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(MmlError, match="not installed"):
        message_class(name)


@pytest.mark.parametrize("raised", ["KeyboardInterrupt", "ImportError"])
def test_ctrl_c_during_the_first_imports_prints_nothing(tmp_path, raised):
    """NumPy and OpenCV turn an interruption of their import into an ImportError."""
    (tmp_path / "typer.py").write_text(
        f"import signal\ntry: signal.raise_signal(2)\nexcept KeyboardInterrupt: raise {raised}"
    )
    program = "import signal; signal.signal(2, signal.default_int_handler)\n"
    program += "from mml_bringup.cli import main; main()"
    ended = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert (ended.returncode, ended.stderr) == (130, b"")


def test_ctrl_c_as_a_trial_is_saved_loses_nothing(tmp_path, monkeypatch):
    def interrupted_save(*arguments, save=benching.save_versioned):
        signal.raise_signal(signal.SIGINT)
        save(*arguments)

    monkeypatch.setattr(benching, "save_versioned", interrupted_save)
    with suppress(KeyboardInterrupt):
        run(["bench", "sequence", "--methods", "best-fixed", "--jobs", "1", "--out", str(tmp_path)])
    assert len(list(tmp_path.glob("trials/*.json"))) == 1
    assert "sequence-3,best-fixed,0,success,100" in (tmp_path / "results.csv").read_text()
