"""`mml arbitrate --record`: the inputs, answers and runs of the budgeted modules, as a bag."""

import re
import shlex
import struct
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rclpy.node import Node

from mml_core.errors import MmlError
from mml_core.files import new_folder
from mml_manager.gate.config import Budgeted, Config
from mml_manager.gate.conflicts import full_topic
from mml_manager.gate.gate import Gate
from mml_manager.gate.probes import DEFAULT_FACTOR, Probes
from mml_manager.gate.resource import Adviser, ignore
from mml_manager.node.inlet import Inlet
from mml_manager.node.messages import message_class
from mml_manager.node.topics import CAMERA_INFO, Reading
from mml_manager.recordings import COST, NOTES, SENT, Notes, written_notes
from mml_ros.bags.background import BackgroundBag
from mml_ros.camera_info import camera_info_topic

RECORDED = ("input", "together", "done", "observations")
MOST_FACTOR = 1000
CDR, NO_FRAME_ID = b"\0\1\0\0", b"\1\0\0\0\0"
IN_A_DEFINITION = {"double": "float64", "float": "float32", "boolean": "bool", "octet": "byte"}


class Record(NamedTuple):
    """What the command line asks for."""

    folder: Path
    factor: float  # of the budgets


def record_for(config: Config, out: Path | None, factor: float | None) -> Record:
    """Checks the options, and makes the folder."""
    if not any(isinstance(keys, Budgeted) and keys.modules for keys in config.resources.values()):
        raise MmlError(
            "--record is for modules that share a budget, and this file has none. What-if cannot "
            "tell what other grants of an exclusive resource would have done: use `compare`"
        )
    if factor is not None and not 1 <= factor <= MOST_FACTOR:
        raise MmlError(f"--probe must be from 1 to {MOST_FACTOR}, not {factor:g}")
    return Record(new_folder(out, "recording"), factor or DEFAULT_FACTOR)


def probing(config: Config, advisers: Mapping[str, Adviser]) -> dict[str, Adviser]:
    """The learners of budgeted resources are set aside, and keep what they know."""
    budgeted = (name for name, keys in config.resources.items() if isinstance(keys, Budgeted))
    return {**advisers, **{name: Probes(time.monotonic) for name in budgeted}}


class Recording:
    """`config` is the file's, and the gate's has room for probes."""

    def __init__(
        self, node: Node, gate: Gate, config: Config, inlet_of: Mapping[Reading, Inlet], out: Path
    ) -> None:
        self._node, self._gate = node, gate
        self._notes = notes = Notes(node.get_fully_qualified_name(), {})
        self.bag = BackgroundBag(
            out / "bag", {NOTES: written_notes(config, notes.node)}, definition_of
        )
        read = {at: inlet for at, inlet in inlet_of.items() if at.resource in gate.budgeted}
        inlets = {notes.topic(at.topic): i for at, i in read.items() if at.role in RECORDED}
        self._infos: dict[str, Inlet] = {}
        for reading, inlet in read.items():
            topic = notes.topic(camera_info_topic(full_topic(reading.topic, notes.node)))
            if reading.is_input and topic not in inlets:
                beside = camera_info_topic(inlet.topic)
                inlets[topic] = self._infos[topic] = Inlet(
                    node, beside, [CAMERA_INFO], True, ignore
                )
        for topic, inlet in inlets.items():
            inlet.listeners.insert(0, partial(self._hear, topic, inlet))
        # In shadow mode the nodes get their inputs from elsewhere, so no run is the gate's.
        for name, budgeted in () if config.shadow else gate.budgeted.items():
            budgeted.debts.heeded, budgeted.chooser = False, "it is probed for the recording"
            budgeted.on_run = _both(budgeted.on_run, partial(self._note_run, name))
            for module, runs in budgeted.runs.items():
                runs.on_cost = _both(runs.on_cost, partial(self._note_cost, name, module))

    @property
    def failure(self) -> str | None:
        return self.bag.failure and (
            f"the recording has stopped: {self.bag.failure}. Modules are still probed until "
            "the arbiter is started without --record"
        )

    def greeting(self) -> str:
        budgets = (f"{n} {b.budget.rate:g}" for n, b in self._gate.budgeted.items() if b.modules)
        probes = f". The modules are probed, and not learned, with budgets of {', '.join(budgets)}"
        return f"Recording to {self.bag.folder}{'' if self._gate.config.shadow else probes}"

    def close(self) -> None:
        self.bag.close()
        print(f"Recorded. Now try: mml whatif {shlex.quote(str(self.bag.folder.parent))}")

    def follow_graph(self) -> None:
        for inlet in self._infos.values():
            inlet.follow_graph()

    def _hear(self, topic: str, inlet: Inlet, data: bytes) -> None:
        self.bag.write(topic, str(inlet.type_name), data)

    def _note_run(self, resource: str, module: str, stamp: Hashable) -> None:
        header = CDR + (stamp if isinstance(stamp, bytes) else bytes(8)) + NO_FRAME_ID
        self._note(resource, module, SENT, "std_msgs/msg/Header", header)

    def _note_cost(self, resource: str, module: str, cost: float) -> None:
        self._note(resource, module, COST, "std_msgs/msg/Float64", CDR + struct.pack("<d", cost))

    def _note(self, resource: str, module: str, ending: str, kind: str, data: bytes) -> None:
        if done := self._gate.budgeted[resource].config.modules[module].done:
            self.bag.write(self._notes.topic(done) + ending, kind, data)


def _both(first: Callable[..., None], second: Callable[..., None]) -> Callable[..., None]:
    def call(*arguments: object) -> None:
        first(*arguments)
        second(*arguments)

    return call


def definition_of(type_name: str) -> str:
    """Of an installed type, as rosbag2 stores it: its fields, then those of the types in it."""
    texts: dict[str, str] = {}
    pending = [type_name.replace("/msg/", "/")]
    while pending:
        if (name := pending.pop(0)) not in texts:
            full = name if name.count("/") == 2 else name.replace("/", "/msg/")
            texts[name] = "".join(_fields_of(full))
            pending += re.findall(r"^\w+/\w+", texts[name], re.M)
    own, *inner = texts
    return texts[own] + "".join(f"{'=' * 80}\nMSG: {name}\n{texts[name]}" for name in inner)


def _fields_of(type_name: str) -> Iterator[str]:
    for field, kind in message_class(type_name).get_fields_and_field_types().items():
        spelled = re.sub(r"sequence<(.+), (\d+)>", r"\1[<=\2]", kind)
        spelled = re.sub(r"sequence<(.+)>", r"\1[]", spelled)
        spelled = re.sub(r"string<(\d+)>", r"string<=\1", spelled)
        spelled = re.sub(r"^\w+", lambda word: IN_A_DEFINITION.get(word[0], word[0]), spelled)
        yield f"{spelled} {field}\n"
