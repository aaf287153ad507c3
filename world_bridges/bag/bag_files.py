"""MCAP and ROS 1 files: by their index where that is whole, and else record by record."""

from abc import abstractmethod
from collections.abc import Collection, Iterator
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

from mcap import records
from mcap.stream_reader import StreamReader
from rosbags.rosbag1 import reader as ros1
from rosbags.rosbag2.storage_mcap import McapReader
from rosbags.typesys.msg import normalize_msgtype

from world_bridges.bag.storage import Contents, Message, Problems, Storage, Stream


class IndexedFile(Storage):
    def __init__(self, path: Path, name: str, problems: Problems) -> None:
        super().__init__(path, name, problems)
        try:
            self._index = self.open_index()
        except Exception:  # the scan finds out what is wrong, and says so
            self._index = None

    @abstractmethod
    def open_index(self) -> Any:
        """An open reader of rosbags, or None if that would miss messages."""

    @abstractmethod
    def stream_of(self, connection: Any) -> Stream: ...

    @abstractmethod
    def time_span(self, index: Any) -> list[int]: ...

    @abstractmethod
    def scan(self, file: BinaryIO) -> Iterator[Message]:
        """Every message, in the order of the file."""

    def read(self, topics: Collection[str] | None) -> Iterator[Message]:
        if self._index is None:
            with self.path.open("rb") as file:
                yield from (m for m in self.scan(file) if topics is None or m[0].topic in topics)
        elif wanted := [c for c in self._index.connections if topics is None or c.topic in topics]:
            streams = {connection.id: self.stream_of(connection) for connection in wanted}
            for connection, time, data in self._index.messages(wanted):
                yield streams[connection.id], time, data

    @cached_property
    def contents(self) -> Contents:
        if self._index is None:
            return Contents.counted(self.messages())
        contents = Contents()
        for connection in self._index.connections:
            contents.counts[self.stream_of(connection)] += connection.msgcount
        contents.times = self.time_span(self._index) if contents.counts.total() else []
        return contents

    def close(self) -> None:
        if self._index:
            self._index.close()


class McapFile(IndexedFile):
    def open_index(self) -> McapReader | None:
        index = McapReader(self.path)
        index.open()
        # rosbags silently skips chunks that have no message index, as fast presets write them.
        indexed = sum(sum(chunk.channel_count.values()) for chunk in index.chunks)
        if index.chunks and indexed == sum(c.msgcount for c in index.connections) > 0:
            return index
        index.close()
        return None

    def stream_of(self, connection: Any) -> Stream:
        return Stream(connection.topic, connection.msgtype, connection.ext.serialization_format)

    def time_span(self, index: McapReader) -> list[int]:
        return [index.metadata.start_time, index.metadata.end_time - 1]

    def scan(self, file: BinaryIO) -> Iterator[Message]:
        types, streams = {0: "unknown"}, {}
        size = self.path.stat().st_size
        for record in StreamReader(file, validate_crcs=True, record_size_limit=size).records:
            if isinstance(record, records.Schema):
                types[record.id] = normalize_msgtype(record.name)
            elif isinstance(record, records.Channel):
                kind = types[record.schema_id]
                streams[record.id] = Stream(record.topic, kind, record.message_encoding)
            # mcap gives a message that the end of the file cuts as if it were whole.
            elif isinstance(record, records.Message) and file.tell() < size:
                yield streams[record.channel_id], record.log_time, record.data

    def notes(self, name: str) -> dict[str, str] | None:
        """The metadata record of this name, if it comes before the messages."""
        size = self.path.stat().st_size
        with self.path.open("rb") as file:
            try:
                for record in StreamReader(file, emit_chunks=True, record_size_limit=size).records:
                    if isinstance(record, records.Metadata) and record.name == name:
                        return record.metadata
                    if isinstance(record, records.Chunk | records.Message):
                        break
            except Exception:
                self.report_damage()
        return None


class Ros1File(IndexedFile):
    def open_index(self) -> ros1.Reader:
        index = ros1.Reader(self.path)
        index.open()
        return index

    def stream_of(self, connection: Any) -> Stream:
        return Stream(connection.topic, connection.msgtype, "ros1")

    def time_span(self, index: ros1.Reader) -> list[int]:
        return [index.start_time, index.end_time - 1]

    def scan(self, file: BinaryIO) -> Iterator[Message]:
        self.report_damage()  # a ROS 1 bag that was closed has an index
        file.readline()
        return self._records(file, {})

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
