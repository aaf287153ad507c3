import os
import random
from pathlib import Path

import pytest
import yaml
from hypothesis import assume, given
from hypothesis import strategies as st

from mml_bringup.cli import run
from mml_core.errors import MmlError
from mml_manager.drafting.twist_mux import translated
from mml_manager.gate.gate import Gate
from mml_manager.gate.loading import load_config

ROBOTS = os.environ.get("MML_TWIST_MUX")
FILE = """\
twist_mux:
  ros__parameters:
    topics:
      navigation: {topic: nav_vel, timeout: 0.5, priority: 10}
      joystick: {topic: joy_vel, timeout: 1, priority: 100}
    locks:
      pause: {topic: pause, timeout: 0.0, priority: 100}
"""


class TwistMux:
    """Its rules, on the files as PyYAML reads them. Its clock starts long after zero."""

    def __init__(self, paths):
        keys = {}
        for path in paths:
            document = yaml.safe_load(path.read_text())
            keys |= document.get("twist_mux", {}).get("ros__parameters", document)
        self.inputs, self.locks = (self._listed(keys.get(key, [])) for key in ("topics", "locks"))
        self.stamps, self.engaged = {}, {}

    @staticmethod
    def _listed(group):
        if isinstance(group, dict):
            group = [group[name] for name in sorted(group, key=lambda name: f"{name}.priority")]
        return [{**each, "priority": min(max(each["priority"], 0), 255)} for each in group]

    def _expired(self, handle, now):
        return 0 < handle["timeout"] < now - self.stamps.get(handle["topic"], 0.0)

    def passes(self, topic, now):
        self.stamps[topic] = now
        closed = [e for e in self.locks if self._expired(e, now) or self.engaged.get(e["topic"])]
        floor = max((each["priority"] for each in closed), default=0)
        best, winner = 0, None
        for each in self.inputs:
            if not self._expired(each, now) and floor <= each["priority"] > best:
                best, winner = each["priority"], each["topic"]
        return winner == topic


def compare(paths, folder, seed, events):
    """Gives how many messages both passed, and how many both held back."""
    (folder / "out.yaml").write_text(translated(paths).text)
    config, mux, draw = (
        load_config(folder / "out.yaml").config,
        TwistMux(paths),
        random.Random(seed),
    )
    now, sent, counts = 1e9, [], [0, 0]
    gate = Gate(config, lambda: now)
    gate.exclusive["base"].forward = sent.append
    modules = {each.topic: name for name, each in config.resources["base"].modules.items()}
    locks = {each.topic: name for name, each in config.resources["base"].locks.items()}
    due = now = now + 6  # the time at the start for which locks are awaited
    for number in range(events):
        then = now + draw.choice([0.05, 0.3, 1.5]) * draw.uniform(0.01, 1)
        while due < then:
            now = due
            due = now + gate.update() + 1e-6
        now = then
        if mux.locks and draw.random() < 0.4:
            topic, engaged = draw.choice(mux.locks)["topic"], draw.random() < 0.25
            mux.stamps[topic], mux.engaged[topic] = now, engaged
            if topic in locks:
                gate.lock("base", locks[topic], engaged)
            due = now + gate.update()
            continue
        topic = draw.choice(mux.inputs)["topic"]
        if topic in modules:
            gate.request("base", modules[topic], number)
        due = now + gate.update()
        passes = mux.passes(topic, now)
        assert (number in sent[-1:]) == passes, (number, topic)
        counts[not passes] += 1
    return counts


@pytest.mark.skipif(not ROBOTS, reason="set MML_TWIST_MUX to a folder with a folder for each robot")
def test_a_real_robots_translation_passes_the_same_messages(tmp_path_factory):
    robots = [sorted(folder.glob("*.yaml")) for folder in Path(ROBOTS).iterdir()]
    assert robots
    for paths in robots:
        assert min(compare(paths, tmp_path_factory.mktemp("robot"), seed=0, events=2000)) > 200


HANDLES = st.fixed_dictionaries(
    {
        "timeout": st.sampled_from([0.0, -1.0, 0.1, 0.25, 0.5, 0.5, 1, 3.0]),
        "priority": st.sampled_from([-5, 0, 1, 10, 10, 100, 100, 255, 300]),
    }
)
NAMES = st.sampled_from(["on", "no", "null", "Z", "a", "a_b", "a-b", "a b", "1st", "é", "#: x"])


@given(
    st.dictionaries(NAMES, HANDLES, min_size=1, max_size=6),
    st.dictionaries(NAMES, HANDLES, max_size=3),
    st.booleans(),
    st.integers(0, 1000),
)
def test_any_translation_passes_the_same_messages(tmp_path_factory, topics, locks, is_ros_1, seed):
    assume(any(each["priority"] > 0 for each in topics.values()))
    keys = {
        key: {name: {"topic": f"{key}/n{n}", **own} for n, (name, own) in enumerate(group.items())}
        for key, group in (("topics", topics), ("locks", locks))
    }
    listed = {key: [{"name": n, **own} for n, own in group.items()] for key, group in keys.items()}
    document = listed if is_ros_1 else {"twist_mux": {"ros__parameters": keys}}
    folder = tmp_path_factory.mktemp("mux")
    (folder / "mux.yaml").write_text(yaml.safe_dump(document, sort_keys=False))
    compare([folder / "mux.yaml"], folder, seed, events=150)


def loaded(text, folder):
    (folder / "mux.yaml").write_text(text)
    (folder / "out.yaml").write_text(translated([folder / "mux.yaml"]).text)
    return load_config(folder / "out.yaml")


def test_it_keeps_the_type_the_clock_the_namespace_and_private_topics(tmp_path):
    text = FILE.replace("twist_mux:", "/r1/mux:").replace("joy_vel", "~/joy")
    result = loaded(text + "    use_stamped: true\n    use_sim_time: true\n", tmp_path)
    base = result.config.resources["base"]
    assert (result.full_name, result.config.use_sim_time) == ("/r1/arbiter", True)
    assert (base.type, base.modules["joystick"].topic) == (
        "geometry_msgs/msg/TwistStamped",
        "mux/joy",
    )
    assert loaded(FILE, tmp_path).config.resources["base"].type is None


@pytest.mark.parametrize(
    "text",
    [
        FILE.replace("twist_mux:", "/**:"),
        FILE.replace("  ros__parameters:\n", ""),
        FILE + "joy_node: {ros__parameters: {deadzone: 0.1, use_sim_time: true}}",
        FILE.replace("priority: 10}", "name: nav}") + "    topics.navigation.priority: 10",
    ],
    ids=["any-node", "ros-1-node", "shared", "dotted"],
)
def test_other_layouts_give_the_same(tmp_path, text):
    assert loaded(text, tmp_path).config == loaded(FILE, tmp_path).config


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        (", priority: 10}", "}", "topics.navigation.priority: this key is missing"),
        ("timeout: 0.5", "timeout: 0.5s", "navigation.timeout: it should be a number"),
        ("priority: 10}", "priority: 1.5}", "navigation.priority: .* integer"),
        ("priority: 10}", "priority: }", "navigation.priority: this key has no value"),
        ("    topics:", "    use_stamped:\xa0true\n    topics:", "line 3: a no-break space"),
        ("nav_vel", "nav vel", "navigation.topic: .* is not a ROS topic name"),
        ("locks:", "lock:", "Did you mean 'locks'"),
        ("joystick:", "navigation:", "repeated"),
        ("priority: 1", "priority: -1", "every priority is 0"),
        ("    locks:", "    use_stamped: maybe\n    locks:", "true or false"),
        ("    locks:", "second:\n  ros__parameters:\n    locks:", "/second and /twist_mux each"),
        (FILE, "camera: {ros__parameters: {fps: 3}}", "not a file of twist_mux"),
        (FILE, "locks: [{name: a, topic: a, timeout: 0, priority: 1}]", "no `topics` are listed"),
        (FILE, "topics: [{name: a}, {name: a}]", "two entries are called a"),
    ],
)
def test_a_mistake_is_named(tmp_path, right, wrong, message):
    with pytest.raises(MmlError, match=rf"mux\.yaml.*{message}"):
        loaded(FILE.replace(right, wrong), tmp_path)


def test_the_command_never_overwrites_and_keeps_a_files_name_as_text(tmp_path, capsys):
    (source := tmp_path / "a\nshadow: true.yaml").write_text(FILE)
    command = ["init", "--from", str(source), "--out", str(out := tmp_path / "new.yaml")]
    assert not run(command)
    assert "joystick before navigation" in capsys.readouterr().out
    assert not load_config(out).config.shadow
    out.write_text("mine")
    assert "never overwritten" in run(command)
    assert out.read_text() == "mine"


def test_locks_that_are_indented_too_little_are_not_passed_over(tmp_path):
    (path := tmp_path / "mux.yaml").write_text(
        "twist_mux:\n"
        "  ros__parameters: {topics: {nav: {topic: nav, timeout: 0.5, priority: 1}}}\n"
        "  locks: {stop: {topic: stop, timeout: 0.0, priority: 255}}\n"
    )
    with pytest.raises(MmlError, match="belongs under `twist_mux: ros__parameters:`"):
        translated([path])
