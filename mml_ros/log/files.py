"""One file of a log: tables as `Float64MultiArray`s, and the texts that their numbers stand for."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from mml_core.errors import MmlError, shown
from mml_ros.bags.mcap_file import McapFile
from mml_ros.bags.storage import NANOSECONDS, Problems, standard_types
from mml_ros.bags.writer import McapWriter
from mml_ros.log.records import Cost, Earnings, Failure, Grant, Trouble, Usage, Verdict
from mml_ros.log.tables import InputRow, Kind, LessonRow, Names, Table, joined

VERSION = 1
NOTES = "mml_log"
FILE_NAME = re.compile(r"log_(\d{6,})\.mcap")
OPEN, FINISHED, THINNED = "open", "finished", "thinned"
ARRAY, KEY_VALUE = "std_msgs/msg/Float64MultiArray", "diagnostic_msgs/msg/KeyValue"
NAMES = "/log/names"
TOPICS: dict[Kind, str] = {
    InputRow: "/log/inputs",
    LessonRow: "/log/lessons",
    Grant: "/log/grants",
    Cost: "/log/costs",
    Usage: "/log/usage",
    Earnings: "/log/earnings",
    Failure: "/log/failures",
    Trouble: "/log/troubles",
    Verdict: "/log/verdicts",
}
BYTES_AROUND_A_MESSAGE = 100

Tables = dict[Kind, Table]


class Heading(NamedTuple):
    """What a file says of itself, ahead of its messages."""

    state: str  # OPEN, FINISHED or THINNED
    last: int  # a thinned file stands for all the files from its own number to this one
    node: str
    config: str  # as YAML


def file_name(number: int) -> str:
    return f"log_{number:06}.mcap"


def heading_of(path: Path) -> Heading | None:
    """None if the file is no log. Raises an `MmlError` if it is one of a later release."""
    notes = McapFile(path, path.name, Problems()).notes(NOTES) if path.is_file() else None
    if not notes or not notes.get("version", "").isdecimal():
        return None
    if int(notes["version"]) > VERSION:
        raise MmlError(
            f"{path} has format version {shown(notes['version'])}, and this release reads up to "
            f"{VERSION}. Upgrade mml_attention."
        )
    if not (notes.keys() >= {*Heading._fields} and notes["last"].isdecimal()):
        return None
    return Heading(notes["state"], int(notes["last"]), notes["node"], notes["config"])


class TableWriter:
    """Writes tables to a file. `size` counts the bytes so far, before compression."""

    def __init__(self, file: BinaryIO, heading: Heading) -> None:
        notes = {key: str(value) for key, value in heading._asdict().items()}
        self.mcap = McapWriter(file, {NOTES: {"version": str(VERSION), **notes}})
        self.names = Names()
        self.size = 0
        self._channels = {kind: self.mcap.add_topic(name, ARRAY) for kind, name in TOPICS.items()}
        self._names_channel = self.mcap.add_topic(NAMES, KEY_VALUE)
        self._named = len(self.names.texts)
        self._stamp = 0

    def write(self, tables: Mapping[Kind, Table]) -> None:
        """All under the time of their latest row, after the names that are new to the file."""
        if not (tables := {kind: table for kind, table in tables.items() if table.size}):
            return
        latest = max(table[0].max() for table in tables.values())
        self._stamp = max(self._stamp, round(latest * NANOSECONDS))
        types = standard_types().types
        if self._named < len(self.names.texts):
            for number, text in islice(self.names.texts.items(), self._named, None):
                pair = types[KEY_VALUE](f"{number:.0f}", text.encode(errors="replace").decode())
                self._write(self._names_channel, pair, KEY_VALUE)
            self._named = len(self.names.texts)
        dimension = types["std_msgs/msg/MultiArrayDimension"]
        for kind, table in tables.items():
            fields, rows = table.shape
            shape = [
                dimension(",".join(kind._fields), fields, table.size),
                dimension("record", rows, rows),
            ]
            layout = types["std_msgs/msg/MultiArrayLayout"](shape, 0)
            self._write(self._channels[kind], types[ARRAY](layout, table.ravel()), ARRAY)

    def _write(self, channel: int, message: object, type_name: str) -> None:
        data = standard_types().serialize_cdr(message, type_name)
        self.mcap.write(channel, self._stamp, bytes(data))
        self.size += len(data) + BYTES_AROUND_A_MESSAGE


class _QuietFile(McapFile):
    """Keeps its damage to itself, since a file that is still open always seems cut short."""

    cause: Exception | str | None = None

    def report_damage(self, cause: Exception | str) -> None:
        self.cause = cause


def read_tables(path: Path, kinds: Collection[Kind], names: Names) -> tuple[Tables, bool]:
    """The tables of these kinds, and whether the file is damaged. It adds to `names`."""
    by_topic = {TOPICS[kind]: kind for kind in kinds}
    found: dict[Kind, list[Table]] = defaultdict(list)
    file, types, is_damaged = _QuietFile(path, path.name, Problems()), standard_types(), False
    for stream, _, data in file.messages([NAMES, *by_topic]):
        is_damaged |= file.cause is not None
        try:
            message: Any = types.deserialize_cdr(data, stream.type)
            if stream.topic == NAMES:
                names[message.value]
            else:
                kind = by_topic[stream.topic]
                found[kind].append(_table_in(message, kind))
        except Exception:  # rosbags raises errors of every kind on bytes that are not its own
            is_damaged = True
    if file.cause is not None and (heading := heading_of(path)):
        is_damaged |= heading.state != OPEN
    return {kind: joined(kind, found[kind]) for kind in kinds}, is_damaged


def _table_in(message: Any, kind: Kind) -> Table:
    label, data = message.layout.dim[0].label, message.data
    table = np.asarray(data, np.float64).reshape(len(kind._fields), -1)
    # Hints may be anything that a user's node sent.
    numbers = table[:-1] if kind is InputRow else table
    if label != ",".join(kind._fields) or not np.isfinite(numbers).all():
        raise ValueError("it is not the table that its topic should have")
    return table
