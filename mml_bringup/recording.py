"""Adds a recorder to a scenario's graph, and notes in the bag how the run began."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from mml_bringup.settings import Settings, validated
from mml_core.errors import MmlError
from mml_core.graph import Node, Topic
from mml_core.topics import RECORDED
from world_bridges.bag.recorder import NOTES, Recorder

if TYPE_CHECKING:
    from world_bridges.bag.reader import Bag

VERSION = 1
# Bags are passed around, so they neither name nor lead to files of any machine.
LOCAL_SETTINGS = {"strategy", "policy_file", "out", "record", "gui"}


def recorder_node(settings: Settings, upstream: Sequence[Node]) -> Node:
    """An observer that records every output of `upstream`, whose first is the tick."""
    recorded = [topic for node in upstream for topic in node.outputs]
    return Node("recorder", partial(_recorder, settings, recorded), [recorded], [RECORDED])


def _recorder(settings: Settings, recorded: list[Topic]) -> Recorder:
    notes = {"version": str(VERSION), "settings": settings.model_dump_json(exclude=LOCAL_SETTINGS)}
    if settings.strategy:
        notes["strategy"] = json.dumps(json.loads(settings.strategy.read_bytes()))
    # On a robot, a recorder that has died is started again.
    folders = (Path(str(settings.out), f"bag-{n}" if n > 1 else "bag") for n in count(1))
    return Recorder(next(folder for folder in folders if not folder.exists()), recorded, notes)


@contextmanager
def recorded_settings(bag: "Bag") -> Iterator[Settings | None]:
    """How the recorded run began, or None for a bag that something else made."""
    notes = bag.notes(NOTES)
    if notes is None:
        yield None
        return
    if notes.get("version") != str(VERSION):
        raise MmlError(f"{bag.path} was recorded by a later release. Upgrade mml_attention.")
    try:
        stored = json.loads(notes["settings"]).items()
    except (KeyError, ValueError, AttributeError, RecursionError) as error:
        raise MmlError(f"The settings in {bag.path} are damaged") from error
    values = {key: value for key, value in stored if key not in LOCAL_SETTINGS}
    with TemporaryDirectory() as scratch:
        if "strategy" in notes:
            values["strategy"] = Path(scratch, "recorded-strategy.json")
            values["strategy"].write_text(notes["strategy"], encoding="utf-8")
        yield validated(Settings, values, f"setting in {bag.path}:")
