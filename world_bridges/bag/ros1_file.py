"""ROS 1 bags: by their list of chunks where that is whole, and else record by record.

rosbags' own reader holds an entry for every message, so its memory grows with the bag. This uses
the parts of that reader, for which setup.py pins the minor version of rosbags.
"""

import struct
from collections.abc import Collection, Iterator
from functools import cached_property
from io import BytesIO
from operator import attrgetter
from pathlib import Path
from typing import BinaryIO, NamedTuple

from rosbags.rosbag1 import reader as ros1
from rosbags.typesys.msg import normalize_msgtype

from mml_ros.bags.storage import Contents, Message, Problems, Storage, Stream


class _Index(NamedTuple):
    streams: dict[int, Stream]  # by connection
    chunks: list[ros1.ChunkInfo]  # by the time of their first message


class Ros1File(Storage):
    def __init__(self, path: Path, name: str, problems: Problems) -> None:
        super().__init__(path, name, problems)
        self._index: _Index | None = None
        with path.open("rb") as file:
            try:
                self._index = self._read_index(file)
            except (ros1.ReaderError, OSError, OverflowError, ValueError, struct.error) as error:
                self.report_damage(error)

    @cached_property
    def contents(self) -> Contents:
        if self._index is None:
            return Contents.counted(self.messages())
        streams, chunks = self._index
        contents = Contents()
        contents.counts.update(dict.fromkeys(streams.values(), 0))
        for chunk in chunks:
            for connection, count in chunk.connection_counts.items():
                contents.counts[streams[connection]] += count
        if contents.counts.total():
            contents.times = [chunks[0].start_time, max(chunk.end_time for chunk in chunks) - 1]
        return contents

    def read(self, topics: Collection[str] | None) -> Iterator[Message]:
        with self.path.open("rb") as file:
            if self._index is None:
                file.readline()
                found = self._records(file, {})
            else:
                found = self.by_time(self._chunks(file, self._index, topics))
            yield from (m for m in found if topics is None or m[0].topic in topics)

    def _parser(self, file: BinaryIO) -> ros1.Reader:
        parser = ros1.Reader(self.path)
        parser.bio = file
        return parser

    def _read_index(self, file: BinaryIO) -> _Index:
        file.readline()
        header, parser = ros1.Header.read(file, ros1.RecordType.BAGHEADER), self._parser(file)
        if header.get("encryptor") or not file.seek(header.get_uint64("index_pos")):
            raise ValueError("it is encrypted, or has no index")
        connections = [parser.read_connection() for _ in range(header.get_uint32("conn_count"))]
        chunks = [parser.read_chunk_info() for _ in range(header.get_uint32("chunk_count"))]
        streams = {each.id: Stream(each.topic, each.msgtype, "ros1") for each in connections}
        if any(chunk.connection_counts.keys() - streams.keys() for chunk in chunks):
            raise ValueError("its index lacks a topic")
        return _Index(streams, sorted(chunks, key=attrgetter("start_time")))

    def _chunks(
        self, file: BinaryIO, index: _Index, topics: Collection[str] | None
    ) -> Iterator[tuple[int, Iterator[Message]]]:
        streams, parser = index.streams, self._parser(file)
        wanted = {key for key, stream in streams.items() if not topics or stream.topic in topics}

        def unpacked(chunk: ros1.ChunkInfo) -> Iterator[Message]:
            file.seek(chunk.pos)
            size, start, unpack = parser.read_chunk()
            file.seek(start)
            missing = sum(chunk.connection_counts.values())
            for message in self._records(BytesIO(unpack(ros1.read_bytes(file, size))), streams):
                missing -= 1
                yield message
            if missing:
                self.report_damage("a chunk holds another count than the index states")

        for chunk in index.chunks:
            if not wanted.isdisjoint(chunk.connection_counts):
                yield chunk.start_time, unpacked(chunk)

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
                streams.setdefault(header.get_uint32("conn"), Stream(topic, type_name, "ros1"))
            elif kind == ros1.RecordType.MSGDATA:
                yield streams[header.get_uint32("conn")], header.get_time("time"), data
