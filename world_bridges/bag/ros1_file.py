"""ROS 1 bags: by their index where that is whole, and else record by record."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from rosbags.interfaces import Connection
from rosbags.rosbag1 import reader as ros1
from rosbags.typesys.msg import normalize_msgtype

from world_bridges.bag.storage import Contents, Message, Problems, Storage, Stream


def _stream_of(connection: Connection) -> Stream:
    return Stream(connection.topic, connection.msgtype, "ros1")


class Ros1File(Storage):
    def __init__(self, path: Path, name: str, problems: Problems) -> None:
        super().__init__(path, name, problems)
        self._index: ros1.Reader | None = None
        with suppress(Exception):
            index = ros1.Reader(path)
            index.open()
            self._index = index
        if self._index is None:
            self.report_damage()

    @cached_property
    def contents(self) -> Contents:
        if self._index is None:
            return Contents.counted(self.messages())
        contents = Contents()
        for connection in self._index.connections:
            contents.counts[_stream_of(connection)] += connection.msgcount
        if contents.counts.total():
            contents.times = [self._index.start_time, self._index.end_time - 1]
        return contents

    def read(self, topics: Collection[str] | None) -> Iterator[Message]:
        if self._index is None:
            with self.path.open("rb") as file:
                file.readline()
                found = self._records(file, {})
                yield from (m for m in found if topics is None or m[0].topic in topics)
        elif wanted := [c for c in self._index.connections if topics is None or c.topic in topics]:
            for connection, time, data in self._index.messages(wanted):
                yield _stream_of(connection), time, data

    def close(self) -> None:
        if self._index:
            self._index.close()

    def _records(self, file: BinaryIO, streams: dict[int, Stream]) -> Iterator[Message]:
        while file.read(1):
            file.seek(-1, 1)
            header = ros1.Header.read(file)
            kind, size = header.get_uint8("op"), ros1.read_uint32(file)
            if kind == ros1.RecordType.CHUNK and header["compression"] == b"none":
                continue  # its records follow, even if the recorder died before noting its size
            data = ros1.read_bytes(file, size)
            if kind == ros1.RecordType.CHUNK:
                unpack = ros1.decompressors[header.get_string("compression")]
                yield from self._records(BytesIO(unpack(data)), streams)
            elif kind == ros1.RecordType.CONNECTION:
                details = ros1.Header.read(BytesIO(size.to_bytes(4, "little") + data))
                type_name = normalize_msgtype(details.get_string("type"))
                topic = header.get_string("topic")
                streams[header.get_uint32("conn")] = Stream(topic, type_name, "ros1")
            elif kind == ros1.RecordType.MSGDATA:
                yield streams[header.get_uint32("conn")], header.get_time("time"), data
