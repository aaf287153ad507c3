"""The arbiter's keys as ROS parameters: from several sources, and back again as a dump."""

import tempfile
from pathlib import Path

import pytest
import yaml

from mml_core.errors import MmlError
from mml_manager.gate.flat import flattened
from mml_manager.gate.loading import load_config
from mml_manager.gate.store import default_folder

ROOT = Path(__file__).parents[3]
FILE = """\
arbiter:
  ros__parameters:
    state_dir: state
    task: {topic: task}
    resources:
      base:
        output: cmd_vel
        modules:
          stop: {topic: stop_vel, override: true}
          joy: {topic: joy_vel, override: true}
          "on": {topic: nav_vel, tasks: {pick.grasp: {importance: 2}}}
      cpu:
        budget: 0.5
        modules:
          people: {input: image, output: people/image, done: people/detections}
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "my.yaml").write_text(FILE)
    return tmp_path / "my.yaml"


@pytest.fixture
def launched(tmp_path, monkeypatch):
    """Gives the arguments that launch makes of a dictionary."""
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))

    def arguments(values, node="/**"):
        with tempfile.NamedTemporaryFile("w", prefix="launch_params_", delete=False) as made:
            yaml.dump({node: {"ros__parameters": values}}, made)
        return ["--params-file", made.name]

    return arguments


def test_a_parameter_file_is_read_as_a_named_one_is(file):
    named, given = load_config(file), load_config(None, ["--params-file", str(file), "-r", "a:=b"])
    assert (given.path, given.config) == (named.path, named.config)
    assert given.ros_arguments == ["--ros-args", "-r", "a:=b"]


@pytest.mark.parametrize("node", ["/**", "/robot/boss"])
def test_later_sources_change_single_keys_under_any_name(file, launched, node):
    changes = {"resources.cpu.budget": 0.3, "seed": 1, "resources.base.order": ("joy",)}
    arguments = ["-r", "__node:=boss", "-r", "__ns:=/robot", "-p", "seed:=5", "-p", "frozen:=True"]
    arguments += ["--params-file", str(file), *launched(changes, node)]
    arguments += ["--param", "boss:shadow:=true\n...\n", "-p", "other:seed:=9"]
    loaded = load_config(None, arguments)
    config = loaded.config
    assert (loaded.full_name, loaded.path) == ("/robot/boss", file)
    assert (config.seed, config.frozen, config.shadow) == (1, True, True)
    assert config.resources["cpu"].budget == 0.3
    assert list(config.resources["base"].modules) == ["joy", "stop", "on"]


def test_files_of_other_nodes_and_robots_change_nothing(file, tmp_path):
    (shared := tmp_path / "shared.yaml").write_text("/**: {ros__parameters: {wheels: 4}}")
    (camera := tmp_path / "camera.yaml").write_text("camera: {ros__parameters: {seed: 4}}")
    (other := tmp_path / "other.yaml").write_text("/r2/arbiter: {ros__parameters: {seed: 4}}")
    arguments = [each for path in (shared, camera, file, other) for each in ("--params-file", path)]
    assert load_config(None, [*map(str, arguments), "-p", "robot:=r1"])[:4] == load_config(file)[:4]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"shadwo": True}, "launch file's parameters .*shadwo: .* mean 'shadow'"),
        ({"budget": 0.3}, "launch file's parameters .*Unknown key 'budget'"),
        ({"resources.cpu.budgte": 0.3}, "launch file's .*cpu.budgte: .* mean 'budget'"),
        ({"resources.base.order": ("jyo",)}, "base.order: .* mean 'joy'"),
        ("shadwo:=true", "-p shadwo: .* mean 'shadow'"),
        ("resources.cpu.budget:=-1", "-p resources.cpu.budget: .* greater than 0"),
        ("resources.cpu.budget:=", "no value"),
        ("seed:=[1", "-p seed, line"),
        ("seed=1", "KEY:=VALUE"),
    ],
)
def test_a_mistake_is_named_with_its_source(file, launched, given, message):
    with pytest.raises(MmlError, match=message):
        load_config(file, launched(given) if isinstance(given, dict) else ["-p", given])


def test_with_no_file_it_says_where_one_comes_from():
    with pytest.raises(MmlError, match="`mml init` writes one"):
        load_config(None, ["-r", "__ns:=/robot"])


def test_a_path_is_relative_to_what_gave_it(file, tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    assert load_config(file, ["-p", "seed:=1"]).config.state_dir == tmp_path / "state"
    assert load_config(file, ["-p", "state_dir:=s"]).config.state_dir == tmp_path / "elsewhere/s"


def test_a_dictionary_must_rank_its_overrides_and_keeps_its_state_over_launches(launched):
    values = yaml.safe_load(FILE)["arbiter"]["ros__parameters"]
    with pytest.raises(MmlError, match=r"base\.order: launch may have sorted .* joy, stop"):
        load_config(None, launched(values))
    values["resources"]["base"]["order"] = ["stop", "joy"]
    first, second = (load_config(None, launched(values)) for _ in range(2))
    assert list(first.config.resources["base"].modules) == ["stop", "joy", "on"]
    assert default_folder(first.path, "/a") == default_folder(second.path, "/a")


@pytest.mark.parametrize(
    "change",
    [
        "seed:=1",
        "resources.base.stop:={}",
        "resources.base.stop:=none",
        "resources.base.stop:={data: [0, 0.5]}",
        "resources.base.stop:={points: [{positions: [1.0e-7]}], header: {frame_id: 'no'}}",
        "resources.base.stop.linear.x:=0.0",
        "resources.base.max_wait_factor:=null",
        "resources.cpu.modules.people.max_wait:=.inf",
        "learner_options:={use_hints: false}",
        None,
    ],
)
def test_a_dump_holds_only_ros_values_and_loads_as_the_same(file, tmp_path, change):
    config = (
        load_config(file, ["-p", change]) if change else load_config(ROOT / "config/arbiter.yaml")
    ).config
    dump = flattened(config)
    for value in dump.values():
        kinds = set(map(type, value if isinstance(value, list) else [value]))
        assert len(kinds) == 1 and kinds <= {bool, int, float, str}
    values = {**dump, "start_type_description_service": True}
    (tmp_path / "dump.yaml").write_text(yaml.dump({"/arbiter": {"ros__parameters": values}}))
    again = load_config(tmp_path / "dump.yaml").config
    assert flattened(again) == dump
    for name, before in config.resources.items():
        after = again.resources[name]
        assert list(after.modules.items()) == list(before.modules.items())
        assert getattr(after, "stop", None) == getattr(before, "stop", None)
        for module, own in before.modules.items():
            assert after.modules[module].model_fields_set == own.model_fields_set


def test_a_number_that_ros_cannot_hold_is_shown_as_text(file):
    assert flattened(load_config(file, ["-p", f"seed:={2**63}"]).config)["seed"] == str(2**63)
