"""ROS 1 bags: by their list of chunks where that is whole, and else record by record.

rosbags' own reader holds an entry for every message, so its memory grows with the bag.
"""

import heapq
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from operator import attrgetter
from pathlib import Path
from typing import BinaryIO, NamedTuple

from rosbags.rosbag1 import reader as ros1
from rosbags.typesys.msg import normalize_msgtype

from world_bridges.bag.storage import Contents, Message, Problems, Storage, Stream


class _Index(NamedTuple):
    streams: dict[int, Stream]  # by connection
    chunks: list[ros1.ChunkInfo]  # by the time of their first message


class Ros1File(Storage):
    def __init__(self, path: Path, name: str, problems: Problems) -> None:
        super().__init__(path, name, problems)
        self._index: _Index | None = None
        with path.open("rb") as file, suppress(Exception):
            self._index = self._read_index(file)
        if self._index is None:
            self.report_damage()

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
                found = self._by_time(file, self._index, topics)
            yield from (m for m in found if topics is None or m[0].topic in topics)

    def _parser(self, file: BinaryIO) -> ros1.Reader:
        parser = ros1.Reader(self.path)
        parser.bio = file
        return parser

    def _read_index(self, file: BinaryIO) -> _Index | None:
        file.readline()
        header, parser = ros1.Header.read(file, ros1.RecordType.BAGHEADER), self._parser(file)
        if header.get("encryptor") or not file.seek(header.get_uint64("index_pos")):
            return None
        connections = [parser.read_connection() for _ in range(header.get_uint32("conn_count"))]
        chunks = [parser.read_chunk_info() for _ in range(header.get_uint32("chunk_count"))]
        streams = {each.id: Stream(each.topic, each.msgtype, "ros1") for each in connections}
        if any(chunk.connection_counts.keys() - streams.keys() for chunk in chunks):
            return None
        return _Index(streams, sorted(chunks, key=attrgetter("start_time")))

    def _by_time(
        self, file: BinaryIO, index: _Index, topics: Collection[str] | None
    ) -> Iterator[Message]:
        """Chunks may overlap in time, so a message waits until no later chunk can precede it."""
        streams, parser = index.streams, self._parser(file)
        wanted = {key for key, stream in streams.items() if not topics or stream.topic in topics}
        waiting: list[tuple[int, int, int, Message]] = []
        for chunk in index.chunks:
            while waiting and waiting[0][:2] < (chunk.start_time, chunk.pos):
                yield heapq.heappop(waiting)[-1]
            if wanted.isdisjoint(chunk.connection_counts):
                continue
            file.seek(chunk.pos)
            size, start, unpack = parser.read_chunk()
            file.seek(start)
            whole = len(waiting) + sum(chunk.connection_counts.values())
            with suppress(Exception):  # what comes before the damage still counts
                inside = self._records(BytesIO(unpack(ros1.read_bytes(file, size))), streams)
                for number, message in enumerate(inside):
                    heapq.heappush(waiting, (message[1], chunk.pos, number, message))
            if len(waiting) != whole:
                self.report_damage()
                break
        yield from (entry[-1] for entry in sorted(waiting))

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
