"""Writes MCAP files, which a crash leaves readable, and the rosbag2 folders that hold them."""

import os
import shutil
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import yaml
from mcap.writer import Writer

from mml_core.files import write_atomically
from mml_ros.bags.storage import Contents, Stream, standard_types

METADATA = "metadata.yaml"
METADATA_VERSION = 8  # the last in which QoS is text, so that distros before Jazzy read it too
CHUNK_BYTES = 2**20
BYTES_LEFT_FREE = 128 * 2**20  # for strategies, results and the rest of the robot

Notes = Mapping[str, dict[str, str]]


def check_room(folder: Path) -> None:
    """Raises an `OSError` if a recording should leave the rest of this disk to others."""
    if shutil.disk_usage(folder).free < BYTES_LEFT_FREE:
        raise OSError(f"the disk has under {BYTES_LEFT_FREE >> 20} MB left")


class McapWriter:
    """One file, which it closes. `notes` become MCAP metadata records, ahead of the messages."""

    def __init__(self, file: BinaryIO, notes: Notes) -> None:
        self.file = file
        self._mcap = Writer(file, chunk_size=CHUNK_BYTES)
        self._mcap.start(profile="ros2")
        for name, values in notes.items():
            self._mcap.add_metadata(name, values)
        self._schemas: dict[str, int] = {}
        self._streams: dict[int, Stream] = {}
        self.contents = Contents()

    def add_topic(
        self, name: str, type_name: str, define: Callable[[str], str] | None = None
    ) -> int:
        """The number by which `write` knows the topic. `define` is for a type of a user."""
        definition, digest = _described(type_name)
        definition = definition or (define(type_name) if define else "")
        if type_name not in self._schemas:
            schema = self._mcap.register_schema(type_name, "ros2msg", definition.encode())
            self._schemas[type_name] = schema
        details = {"offered_qos_profiles": "", "topic_type_hash": digest}
        channel = self._mcap.register_channel(name, "cdr", self._schemas[type_name], details)
        self._streams[channel] = Stream(name, type_name)
        self.contents.counts[self._streams[channel]] = 0
        return channel

    def write(self, channel: int, nanoseconds: int, data: bytes) -> None:
        """Times must not decrease."""
        self._mcap.add_message(channel, nanoseconds, data, nanoseconds)
        self.contents.counts[self._streams[channel]] += 1
        self.contents.times[1:] = [nanoseconds]

    def flush(self, sync: bool = True) -> None:
        """What was written survives a kill, and with `sync` a power cut."""
        self._mcap.flush()
        if sync:
            os.fsync(self.file.fileno())

    def close(self) -> None:
        with self.file:
            self._mcap.finish()
            self.file.flush()
            os.fsync(self.file.fileno())


class BagWriter(McapWriter):
    """A new rosbag2 folder with one MCAP file."""

    def __init__(self, folder: Path, notes: Notes) -> None:
        folder.mkdir()
        self._path = folder / f"{folder.name}_0.mcap"
        super().__init__(self._path.open("xb"), notes)

    def close(self) -> None:
        super().close()
        write_metadata(self._path.parent, {self._path.name: self.contents})


def write_metadata(
    folder: Path, files: Mapping[str, Contents], custom: dict[str, str] | None = None
) -> None:
    """Writes the metadata.yaml that makes a bag of these files, which are given by name."""
    whole = Contents()
    for contents in files.values():
        whole.counts.update(contents.counts)
        whole.times += contents.times
    metadata = {
        "version": METADATA_VERSION,
        "storage_identifier": "mcap",
        **_extent(whole),
        "topics_with_message_count": [
            {"topic_metadata": _topic(stream), "message_count": count}
            for stream, count in whole.counts.items()
        ],
        "compression_format": "",
        "compression_mode": "",
        "relative_file_paths": list(files),
        "files": [{"path": name, **_extent(contents)} for name, contents in files.items()],
        "custom_data": custom or {},
        "ros_distro": "jazzy",
    }
    text = yaml.safe_dump({"rosbag2_bagfile_information": metadata}, sort_keys=False)
    write_atomically(folder / METADATA, text)


@cache
def _described(type_name: str) -> tuple[str, str]:
    """A type's definition and its hash, or empty texts if it is no standard one."""
    if type_name not in (types := standard_types()).types:
        return "", ""
    return types.generate_msgdef(type_name, ros_version=2)[0], types.hash_rihs01(type_name)


def _topic(stream: Stream) -> dict[str, str]:
    return {
        "name": stream.topic,
        "type": stream.type,
        "serialization_format": "cdr",
        "offered_qos_profiles": "",
        "type_description_hash": _described(stream.type)[1],
    }


def _extent(contents: Contents) -> dict[str, Any]:
    first, last = min(contents.times, default=0), max(contents.times, default=0)
    return {
        "duration": {"nanoseconds": last - first},
        "starting_time": {"nanoseconds_since_epoch": first},
        "message_count": contents.counts.total(),
    }
