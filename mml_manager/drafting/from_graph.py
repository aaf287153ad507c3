"""Writes a commented arbiter's file, with its remappings, for the nodes of a running graph."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from mml_core.errors import MmlError
from mml_manager.drafting.findings import (
    NAMELESS,
    Channel,
    Contest,
    Reader,
    arbiters,
    contests,
    last_part,
    readers,
    unarbitrated,
    with_nameless,
    without,
)
from mml_manager.drafting.text import (
    Draft,
    block,
    comment,
    document,
    entry,
    free_name,
    numbered,
)
from mml_manager.gate.sections import DEFAULT_NODE
from mml_manager.gate.stops import missing_stop
from mml_manager.node.messages import BOOL, NUMBERS
from mml_ros.camera_info import camera_info_topic

BUDGET = 0.5
# Not every ROS remaps an action by its own name. Each one remaps these parts.
PARTS_OF_AN_ACTION = ("send_goal", "cancel_goal", "get_result", "feedback", "status")
# A node with such a name must never wait for its turn. The earlier goes first.
URGENT = (re.compile("safety|stop|emergency|collision"), re.compile("joy|teleop|keyboard|operator"))
TASK_NAMES = re.compile(r"/(current_)?task$|/(bt|behaviou?r|mission|task)[/_](state|name)$")
TEXT = "std_msgs/msg/String"
LOCK_NAMES = re.compile("stop|pause|lock|emergency")


def drafted(channels: Sequence[Channel]) -> Draft:
    """An arbiter's file for what these topics and actions show to be shared.

    Raises:
        MmlError: If nothing is shared.
    """
    notes = [f"What {each} controls already is left out." for each in sorted(arbiters(channels))]
    if used := with_nameless(channels):
        notes.append(
            f"A node that uses {', '.join(used[:5])} is left out, since ROS has not told its name. "
            "Add it to the file yourself, or try again with a longer --wait."
        )
    names = {each.name for each in channels}
    channels = [without(each, [NAMELESS]) for each in unarbitrated(channels)]
    writer, reading = _Writer(channels, names, notes), readers(channels)
    for contest in contests(channels, reading):
        writer.add_contest(contest)
    writer.add_readers(reading)
    if not writer.resources:
        nodes = {node for each in channels for node in (*each.senders, *each.receivers)}
        notes += [f"{each.node} reads a camera, but {each.objection}." for each in reading]
        passed = "".join(f" {note}" for note in notes)
        raise MmlError(
            f"Among {len(nodes)} running nodes, no two command one topic or action, and no "
            f"detector reads a camera.{passed} Start the robot's nodes first, with the same "
            "ROS_DOMAIN_ID as here. On a slow network, raise --wait"
        )
    return writer.draft()


class _Writer:
    def __init__(self, channels: Sequence[Channel], names: set[str], notes: list[str]) -> None:
        self.resources: dict[str, list[str]] = {}
        self._channels = channels
        self._names = names  # that a new topic must not take
        self._remaps: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._summary = list(notes)
        self._commanded: set[str] = set()

    def add_contest(self, contest: Contest) -> None:
        target, key = contest.target, "action" if contest.target.is_action else "topic"
        name = free_name(last_part(target.name), [*self.resources, "cpu"])
        nodes = [node for node, _ in contest.sources]
        modules: dict[str, str] = {}
        overrides = []
        for node, source in sorted(contest.sources, key=lambda each: _urgency(each[0])):
            if source == target.name:
                source = self._new_name(f"{node}/{last_part(source)}")
                parts = [f"/_action/{part}" for part in PARTS_OF_AN_ACTION if target.is_action]
                self._remaps[node] += [(target.name + end, source + end) for end in parts or [""]]
            module = _module_name(node, nodes, modules)
            if _urgency(node) < len(URGENT):
                overrides.append(module)
                modules[module] = entry(module, {key: source, "override": True}, "never waits")
            else:
                modules[module] = entry(module, {key: source})
        lines = [entry("action" if target.is_action else "output", target.name)]
        lines.append(entry("type", target.type))
        if cause := missing_stop(target.type, None):
            lines += comment(f"Add `stop` here: {cause}.")
        lines += [entry("order", overrides, "the first override wins")] if overrides[1:] else []
        lines += comment(
            "Modules that ask at once take turns, until reward teaches better. A module may have "
            "`override: true`, to always win, and `max_wait` or `min_dwell`, in seconds."
        )
        lines += block("modules", modules.values())
        lines += self._lock_hints()
        self.resources[name] = comment(f"For {', '.join(target.receivers)}.") + block(name, lines)
        self._summary.append(f"{name}: {', '.join(modules)} share {target.name}")
        self._commanded.update(target.receivers)
        if contest.also_possible:
            doubt = f"They could also be meant for {', '.join(contest.also_possible)}. Check that."
            self.resources[name][:0] = comment(doubt)
            self._summary.append(doubt)

    def add_readers(self, reading: Sequence[Reader]) -> None:
        modules: dict[str, list[str]] = {}
        nodes = [each.node for each in reading]
        for reader in (each for each in reading if not each.objection):
            name = _module_name(reader.node, nodes, modules)
            modules[name] = block(name, self._keys_of(reader))
        if not modules:
            return
        passed = [f"{r.node} keeps every frame: {r.objection}." for r in reading if r.objection]
        lines = [entry("budget", BUDGET, "cores, for all these modules together")]
        lines += block("modules", (line for own in modules.values() for line in own))
        lines += [line for text in passed for line in comment(text)]
        self.resources["cpu"] = block("cpu", lines)
        self._summary += [f"cpu: {', '.join(modules)} share {BUDGET:g} cores", *passed]

    def draft(self) -> Draft:
        header = comment(
            "Written by `mml init` from the running nodes. It guessed from names and types, so "
            "read it through. Then `mml check FILE --live` tests it, and `mml arbitrate FILE` runs "
            "it. In a launch file:"
        )
        header += [
            '#   Node(package="mml_attention", executable="arbiter", parameters=[FILE])',
            "#",
        ]
        if remaps := list(self._remap_lines()):
            header += comment(
                "Give each node below its remappings, and restart it. ROS applies only one rule to "
                "a name, so where a node already has a rule that leads to the name on the left, "
                "change that rule."
            )
            header += [f"#   {line}" for line in remaps]
            summary = [*self._summary, "Remap these nodes, and restart them:"]
            summary += [f"  {line}" for line in remaps]
        else:
            header += comment("The nodes need no remapping.")
            summary = self._summary
        resources = (line for own in self.resources.values() for line in own)
        lines = [*self._reward(), "", *block("resources", resources)]
        return Draft(document(header, DEFAULT_NODE, lines), summary)

    def _keys_of(self, reader: Reader) -> Iterator[str]:
        pairs = [
            {"input": camera, "output": topic if topic != camera else self._gated(reader, camera)}
            for topic, camera in reader.images.items()
        ]
        yield from (entry(key, topic) for key, topic in pairs[0].items())
        others: dict[str, Any] = {}
        for pair in pairs[1:]:
            others[free_name(pair["input"], others)] = pair
        if others:
            yield from block("together", (entry(name, pair) for name, pair in others.items()))
        done, *rest = reader.answers
        also = f". It also publishes {', '.join(each.name for each in rest[:5])}" if rest else ""
        yield entry("done", done.name, f"a guess at its answer to each frame{also}")
        tracked = f"{done.name.rpartition('/')[0]}/tracked"
        if any(
            (each.name, each.type, each.senders) == (tracked, done.type, ())
            for each in self._channels
        ):
            yield entry("tracked", tracked)
        else:
            tracked = numbered(f"{reader.node}/tracked", self._names)
            yield "# " + entry("tracked", tracked, "its boxes for every frame, moved between runs")

    def _gated(self, reader: Reader, camera: str) -> str:
        """A namespace for each image, since its camera_info is found beside it."""
        beside = camera_info_topic(camera).rpartition("/")[0]
        space = f"{reader.node}/{last_part(beside) or 'camera'}"
        spaces = {name.rpartition("/")[0] for name in self._names}
        space = numbered(space, spaces)
        topic = space + camera.removeprefix(beside)
        self._names |= {topic, f"{space}/camera_info"}
        self._remaps[reader.node].append((camera, topic))
        if camera_info_topic(camera) in reader.infos and camera_info_topic(camera) not in dict(
            self._remaps[reader.node]
        ):
            self._remaps[reader.node].append((camera_info_topic(camera), f"{space}/camera_info"))
        return topic

    def _new_name(self, wanted: str) -> str:
        self._names.add(name := numbered(wanted, self._names))
        return name

    def _remap_lines(self) -> Iterator[str]:
        for node, rules in self._remaps.items():
            yield f"{node}:"
            yield "  remappings=["
            yield from (f'      ("{old}", "{new}"),' for old, new in rules)
            yield "  ]"
            yield "  or: --ros-args " + " ".join(f"-r {old}:={new}" for old, new in rules)

    def _reward(self) -> Iterator[str]:
        sent = [each for each in self._channels if each.senders]
        rewards = [each for each in sent if each.type in NUMBERS and "reward" in each.name]
        # Of several, the one that the commanded robot itself gives.
        own = [each for each in rewards if self._commanded & set(each.senders)]
        topics = [each.name for each in own or rewards]
        yield from comment("With a reward, it learns which module the robot's task needs most.")
        if len(topics) == 1:
            yield entry("reward", {"topic": topics[0]})
        else:
            topic = topics[0] if topics else "/reward"
            yield "# " + entry("reward", {"topic": topic}, "a Float64 that is larger when better")
        actions = [each.name for each in self._channels if each.is_action and each.receivers]
        for action in sorted(actions, key=lambda name: "navigate" not in name)[:3]:
            yield "# " + entry("reward", {"action": action}, "or +1 for each goal that succeeds")
        tasks = [each.name for each in sent if each.type == TEXT and TASK_NAMES.search(each.name)]
        task = entry("task", {"topic": [*tasks, "/task"][0]}, "a String: what the robot is doing")
        yield task if len(tasks) == 1 else f"# {task}"

    def _lock_hints(self) -> Iterator[str]:
        flags = (each.name for each in self._channels if each.type == BOOL)
        topic = next((name for name in flags if LOCK_NAMES.search(last_part(name))), "/pause")
        yield "# " + entry("locks", {"pause": {"topic": topic}}, "a Bool: true stops them all")


def _urgency(node: str) -> int:
    return next((rank for rank, words in enumerate(URGENT) if words.search(node)), len(URGENT))


def _module_name(node: str, nodes: Sequence[str], taken: Collection[str]) -> str:
    """With its namespace only if that is needed."""
    namesakes = {other for other in nodes if last_part(other) == last_part(node)}
    return free_name(node if len(namesakes) > 1 else last_part(node), taken)
