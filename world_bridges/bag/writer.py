"""Writes a rosbag2 folder with one MCAP file, which a crash leaves readable."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

import yaml
from mcap.writer import Writer
from rosbags.typesys import Stores, get_typestore

from mml_core.files import write_atomically

METADATA_VERSION = 8  # the last in which QoS is text, so that distros before Jazzy read it too
CHUNK_BYTES = 2**20


class BagWriter:
    """`notes` become MCAP metadata records, ahead of the messages."""

    def __init__(self, folder: Path, notes: dict[str, dict[str, str]]) -> None:
        folder.mkdir()
        self._path = folder / f"{folder.name}_0.mcap"
        self._file = self._path.open("xb")
        self._mcap = Writer(self._file, chunk_size=CHUNK_BYTES)
        self._mcap.start(profile="ros2")
        for name, values in notes.items():
            self._mcap.add_metadata(name, values)
        self._types = get_typestore(Stores.ROS2_JAZZY)
        self._schemas: dict[str, int] = {}
        self._topics: dict[int, dict[str, str]] = {}
        self._counts: Counter[int] = Counter()
        self._first: int | None = None
        self._last = 0

    def add_topic(self, name: str, type_name: str) -> int:
        """The number by which `write` knows the topic."""
        if type_name not in self._schemas:
            definition, _ = self._types.generate_msgdef(type_name, ros_version=2)
            schema = self._mcap.register_schema(type_name, "ros2msg", definition.encode())
            self._schemas[type_name] = schema
        digest = self._types.hash_rihs01(type_name)
        details = {"offered_qos_profiles": "", "topic_type_hash": digest}
        channel = self._mcap.register_channel(name, "cdr", self._schemas[type_name], details)
        self._topics[channel] = {
            "name": name,
            "type": type_name,
            "serialization_format": "cdr",
            "offered_qos_profiles": "",
            "type_description_hash": digest,
        }
        return channel

    def write(self, channel: int, nanoseconds: int, data: bytes) -> None:
        """Times must not decrease."""
        self._mcap.add_message(channel, nanoseconds, data, nanoseconds)
        self._counts[channel] += 1
        self._last = nanoseconds
        if self._first is None:
            self._first = nanoseconds

    def flush(self) -> None:
        """What was written survives a kill or a power cut."""
        self._mcap.flush()
        os.fsync(self._file.fileno())

    def close(self) -> None:
        with self._file:
            self._mcap.finish()
        text = yaml.safe_dump({"rosbag2_bagfile_information": self._metadata()}, sort_keys=False)
        write_atomically(self._path.with_name("metadata.yaml"), text)

    def _metadata(self) -> dict[str, Any]:
        return {
            "version": METADATA_VERSION,
            "storage_identifier": "mcap",
            **self._extent(),
            "topics_with_message_count": [
                {"topic_metadata": topic, "message_count": self._counts[channel]}
                for channel, topic in self._topics.items()
            ],
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [self._path.name],
            "files": [{"path": self._path.name, **self._extent()}],
            "custom_data": {},
            "ros_distro": "jazzy",
        }

    def _extent(self) -> dict[str, Any]:
        first = self._first or 0
        return {
            "duration": {"nanoseconds": self._last - first},
            "starting_time": {"nanoseconds_since_epoch": first},
            "message_count": self._counts.total(),
        }
