import re
from pathlib import Path
from textwrap import indent

import pytest
import yaml

from mml_bringup.cli import run
from mml_core.errors import MmlError
from mml_manager.gate.loading import PLACES, load_config

ROOT = Path(__file__).parents[3]
PARAMETERS = """\
reward: {topic: /reward}
resources:
  gaze:
    output: /look_at
    modules:
      faces: {topic: /faces/look_at, timeout: 1.0, max_wait: 3.0}
      explore: {topic: /explore/look_at}
      operator: {topic: /joy/look_at, override: true}
    locks:
      pause: {topic: /pause_gaze}
  cpu:
    budget: 0.5
    modules:
      people: {input: /image, output: /people/image, done: /people/detections}
      markers: {input: /image, output: /markers/image, done: /markers/poses}
"""
CLEAN = "arbiter:\n  ros__parameters:\n" + indent(PARAMETERS, "    ")


@pytest.fixture
def load(tmp_path):
    def load(text, *ros_arguments):
        (tmp_path / "my.yaml").write_bytes(text.encode())
        return load_config(tmp_path / "my.yaml", ros_arguments)

    return load


def dotted(value, key=""):
    if not isinstance(value, dict):
        return f"    {key[1:]}: {value}\n"
    return "".join(dotted(inner, f"{key}.{name}") for name, inner in value.items())


@pytest.mark.parametrize(
    ("text", "node"),
    [
        (CLEAN.replace(".0", "").replace("0.5", "5e-1"), "//arbiter"),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), "//arbiter"),
        ("arbiter:\n  ros__parameters:\n" + dotted(yaml.safe_load(PARAMETERS)), "//arbiter"),
        (CLEAN.replace("arbiter:", "/**:"), "//arbiter"),
        (CLEAN.replace("arbiter:", "/**/arbiter:"), "//arbiter"),
        (CLEAN.replace("arbiter:", "/robot/head/boss:"), "/robot/head/boss"),
        (CLEAN.replace("arbiter:", "/robot/**:"), "/robot/arbiter"),
        ("robot:\n" + indent(CLEAN, "  "), "/robot/arbiter"),
        (
            "/**: {ros__parameters: {use_sim_time: false}}\n" + CLEAN + "    learner_options:",
            "//arbiter",
        ),
    ],
    ids=["numbers", "windows", "dotted", "any", "any-namespace", "named", "ns", "nested", "two"],
)
def test_the_ways_people_type_it_give_one_config(load, text, node):
    loaded = load(text)
    assert loaded.config == load(CLEAN).config
    assert f"{loaded.namespace}/{loaded.node}" == node


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("max_wait", "max_wiat", r"resources.gaze.modules.faces.max_wiat: .* mean 'max_wait'"),
        ("budget", "budgte", r"resources.cpu.budgte: .* mean 'budget'"),
        ("output: /look", "ouput: /look", r"resources.gaze.ouput: .* mean 'output'"),
        ("{topic: /pause", "{topc: /pause", r"locks.pause.topc: .* mean 'topic'"),
        ("reward:", "rewards:", r"rewards: .* mean 'reward'"),
        ("ros__parameters", "ros_parameters", "mean 'ros__parameters'"),
        ("explore:", "faces:", "line 9: key 'faces' is repeated"),
        ("reward: {", "resources.cpu.budget: 1\n    reward: {", "cpu.budget: .* given twice"),
        ("    reward:", "    learner: mlm\n    reward:", "learner: .* mean 'mml'"),
        ("output: /look_at", "output: /a\n        type: std_msgs/Float64", "stop: .* a velocity"),
        ("output: /look_at", "output: /a\n        stop: zero", "gaze.stop: write the fields"),
        ("/explore/look_at", "/e, renamed_from: faces", "renamed_from: another module"),
        ("budget: 0.5", "budget: 0.5\n        strategy: no.json", "cpu.strategy: there is no file"),
        ("timeout: 1.0", "timeout: true", "faces.timeout: it should be a valid number"),
        ("timeout: 1.0", "timeout: '1.0'", "faces.timeout: .* without quotes"),
        ("{topic: /reward}", "\n      topic:\xa0/reward", "reward: .* no-break space"),
        ("timeout: 1.0", "timeout: .nan", "faces.timeout"),
        ("max_wait: 3.0", "max_wait: ", "faces.max_wait: this key has no value"),
        ("output: /look_at", "output: /look_at\n        stop: null", "gaze.stop: .* has no value"),
        ("topic: /reward", "success: /end, failure: end", "reward.failure: .* would cancel"),
        ("    reward:", "    learner_options: {seed: 1}\n    reward:", "learner: .*'seed'"),
        ("budget: 0.5", "budget: -1", "cpu.budget: it should be greater than 0"),
        ("/explore/look_at", "/explore/look at", "explore.topic: .* is not a ROS topic name"),
        ("/explore/look_at", "look_at", "explore.topic: .* would hear its own messages"),
        ("/markers/image", "/people/image", "markers.output: .* is also .*people.output"),
        ("/markers/poses", "/people/detections", "could not be told apart"),
        (", done: /markers/poses", "", "markers.done: give this"),
        ("/markers/poses", "/markers/poses, needs: [gase]", "needs: .* mean 'gaze'"),
        ("budget: 0.5", "keep_free: much", "cpu.keep_free: it should be a number"),
        ("/markers/poses", "/markers/poses, cost: gpu", "cost: it should be `cpu`, `delay` or"),
        ("/markers/poses", "/markers/poses, cost: 0", "cost: it should be greater than 0"),
        ("done: /markers/poses", "cost: delay", "markers.done: give this"),
        ("done: /markers/poses", "cost: 0.1, tracked: /t", "markers.tracked: give `done` too"),
        ("/markers/poses", "/markers/poses, tracked: /markers/poses", "hear its own messages"),
        ("/markers/poses", "/markers/poses, fields: {x: u}", "markers.fields: x make no shape"),
        ("/markers/poses", "/markers/poses, fields: {lst: a}", "fields.lst: .* mean 'list'"),
        ("/markers/poses", "/markers/poses, cost: 3", "markers.cost: .* more than the 2.5"),
        ("/markers/poses", "/markers/poses, cost: 1, max_wait: 1", "1 s cannot be promised"),
        ("/explore/look_at", "/e, min_dwell: 4", "faces.max_wait: .*turns of explore may take 4 s"),
    ],
)
def test_a_mistake_is_named_once_with_its_file_and_key(load, right, wrong, message):
    with pytest.raises(MmlError, match=rf"my\.yaml.*{message}") as raised:
        load(CLEAN.replace(right, wrong))
    assert len(str(raised.value).splitlines()) == 1


def section(name, values):
    return f"{name}: {{ros__parameters: {{{values}}}}}\n"


@pytest.mark.parametrize(
    ("text", "seed"),
    [
        (section("/**", "seed: 1, robot_name: r2") + CLEAN + "    seed: 2", 2),
        (CLEAN + "    seed: 2\n" + section("/**", "seed: 1"), 1),
        (section("/*", "seed: 1") + section("/robot/**", "seed: 3") + CLEAN, 1),
        (section("camera", "seed: 5, fps: 30, stop: null") + CLEAN + section("a", "seed: 6"), 0),
        (CLEAN.replace("arbiter:", "/**:") + "    fps: 30\n" + section("camera", "seed: 5"), 0),
        (CLEAN.replace("arbiter:", "/**:") + section("arbiter", "seed: 4"), 4),
        (CLEAN + CLEAN.replace("arbiter:", "second:") + "    seed: 7", 0),
    ],
    ids=["own", "later", "namespaces", "others", "shared", "split", "two"],
)
def test_sections_apply_as_in_ros(load, text, seed):
    loaded = load(text)
    assert loaded.config == load(f"{CLEAN}    seed: {seed}").config
    assert loaded.full_name == "/arbiter"


def test_a_shared_section_that_may_surprise_gets_a_warning(load, caplog):
    load(CLEAN + "    seed: 2\n" + section("/**", "seed: 1, shadwo: true"))
    assert "Did you mean shadow?" in caplog.text and "its seed wins" in caplog.text


def test_a_remapping_chooses_among_the_arbiters_of_one_file(load):
    text = "".join(CLEAN.replace("arbiter:", f"/r{n}/boss:") + f"    seed: {n}\n" for n in (1, 2))
    with pytest.raises(MmlError, match=r"/r1/boss and /r2/boss\. Choose one"):
        load(text)
    assert load(text, "-r", "__ns:=/r2").config.seed == 2
    assert load(CLEAN, "-r", "__node:=boss").full_name == "/boss"


def test_check_takes_ros_arguments_and_refuses_what_the_arbiter_would(tmp_path, capsys):
    pytest.importorskip("rclpy", reason="needs ROS")
    keys = "output: /a\n        type: std_msgs/Float64\n        stop: "
    text = CLEAN.replace("output: /look_at", keys + "none") + "    state_dir: .\n"
    (file := tmp_path / "my.yaml").write_text(text)
    check = ["check", str(file), "--ros-args", "-r", "a:=b", "--", "--wait", "0", "--ros-args"]
    assert not run(check)
    assert "longest wait of faces: 3 s, its max_wait" in capsys.readouterr().out
    file.write_text(text.replace("none", "{dat: 0}"))
    assert "Did you mean 'data'" in run(check)
    (tmp_path / "gaze.json").write_text("{")
    assert "gaze.json is damaged" in run(check)


def test_every_mistake_is_listed(load):
    with pytest.raises(MmlError) as raised:
        load(CLEAN.replace("timeout", "timout").replace("override", "overide"))
    assert re.findall("mean '(.*?)'", str(raised.value)) == ["timeout", "override"]


def test_a_short_max_wait_shortens_the_default_period(load):
    assert load(CLEAN.replace("3.0", "0.2")).config.resources["gaze"].step_seconds() == 0.1


def test_a_thousand_modules_load_and_one_more_is_refused(load):
    def crowd(size):
        lines = (f"    resources.gaze.modules.m{n}.topic: /m{n}\n" for n in range(size - 5))
        return CLEAN + "".join(lines)

    assert len(load(crowd(1000)).config.resources["gaze"].modules) == 998
    with pytest.raises(MmlError, match="1,001 modules, and the limit is 1,000"):
        load(crowd(1001))


def test_paths_are_relative_to_the_file(load, tmp_path):
    assert load(CLEAN + "    state_dir: state").config.state_dir == tmp_path / "state"


@pytest.mark.parametrize("path", ["config/arbiter.yaml", "docs/reference.md"])
def test_every_key_is_documented(path):
    words = set(re.findall(r"\w+", (ROOT / path).read_text()))
    assert {key for model in PLACES.values() for key in model.model_fields} <= words
