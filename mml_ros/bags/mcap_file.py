"""MCAP files, read from front to back in constant memory, so a cut-short one is no special case.

The indexed readers of rosbags and mcap hold an entry for every chunk, and need the file's end.
"""

import struct
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from operator import itemgetter
from typing import Any, BinaryIO, NamedTuple

from mcap import records
from mcap.opcode import Opcode
from mcap.stream_reader import StreamReader, get_chunk_data_stream

from mml_ros.bags.storage import Contents, Message, Storage, Stream

RECORD = struct.Struct("<BQ")  # opcode, length
MESSAGE = struct.Struct("<H4xQ8x")  # channel, time of recording
FOOTER = struct.Struct("<9xQ12x8s")  # where the summary starts, and the magic


class _Channels(dict[int, Stream]):
    def __init__(self) -> None:
        self._types = {0: "unknown"}

    def note(self, record: records.McapRecord) -> None:
        if isinstance(record, records.Schema):
            self._types[record.id] = record.name
        elif isinstance(record, records.Channel):
            kind = self._types[record.schema_id]
            if kind.count("/") == 1:  # as ROS 1 spells it
                kind = kind.replace("/", "/msg/")
            self[record.id] = Stream(record.topic, kind, record.message_encoding)


class _Summary(NamedTuple):
    contents: Contents
    channels: _Channels
    chunks_overlap: bool  # in time, so that the order of the file is not that of the messages
    chunks: int
    start: int  # in the file


class McapFile(Storage):
    @cached_property
    def contents(self) -> Contents:
        return self._summary.contents if self._summary else Contents.counted(self.messages())

    def read(self, topics: Collection[str] | None) -> Iterator[Message]:
        with self.path.open("rb") as file:
            if self._summary and self._summary.chunks_overlap:
                yield from self.by_time(self._indexed_chunks(file, self._summary, topics))
            else:
                yield from self._scan(file, topics)

    def notes(self, name: str) -> dict[str, str] | None:
        """The metadata record of this name, if it comes before the messages."""
        # Reading the messages reports any damage.
        with self.path.open("rb") as file, suppress(Exception):
            for record in self._records(file):
                if isinstance(record, records.Metadata) and record.name == name:
                    return record.metadata
                if isinstance(record, records.Chunk | records.Message):
                    break
        return None

    def _indexed_chunks(
        self, file: BinaryIO, summary: _Summary, topics: Collection[str] | None
    ) -> Iterator[tuple[int, Iterator[Message]]]:
        def unpacked(offset: int) -> Iterator[Message]:
            file.seek(offset)
            yield from _unpacked(next(self._records(file)), summary.channels, topics)

        file.seek(summary.start)
        indexes = (each for each in self._records(file) if isinstance(each, records.ChunkIndex))
        for time, offset in sorted((i.message_start_time, i.chunk_start_offset) for i in indexes):
            yield time, unpacked(offset)

    def _records(self, file: BinaryIO) -> Iterator[records.McapRecord]:
        size = self.path.stat().st_size
        reader = StreamReader(file, file.tell() > 0, emit_chunks=True, record_size_limit=size)
        for record in reader.records:
            # mcap gives a message that the end of the file cuts as if it were whole.
            if file.tell() < size or not isinstance(record, records.Message):
                yield record
            if isinstance(record, records.Chunk):
                _skip_message_indexes(file)

    @cached_property
    def _summary(self) -> _Summary | None:
        """None if the file has none that is whole."""
        with self.path.open("rb") as file, suppress(Exception):
            file.seek(-FOOTER.size, 2)
            start, magic = FOOTER.unpack(file.read())
            if start and magic.startswith(b"\x89MCAP"):
                file.seek(start)
                return _summarised(self._records(file), start)
        return None

    def _scan(self, file: BinaryIO, topics: Collection[str] | None) -> Iterator[Message]:
        channels, chunks = self._summary.channels if self._summary else _Channels(), 0
        for record in self._records(file):
            channels.note(record)
            if isinstance(record, records.Chunk):
                chunks += 1
                messages = self.until_damage(_unpacked(record, channels, topics))
                yield from sorted(messages, key=itemgetter(1))
            elif isinstance(record, records.Message):
                stream = channels[record.channel_id]
                if topics is None or stream.topic in topics:
                    yield stream, record.log_time, record.data
        # A chunk whose opcode is damaged passes for a record of an unknown kind.
        if self._summary and chunks < self._summary.chunks:
            self.report_damage("some of its chunks cannot be found")


def _skip_message_indexes(file: BinaryIO) -> None:
    """mcap takes longer to parse them than the messages themselves take."""
    while len(head := file.read(RECORD.size)) == RECORD.size and head[0] == Opcode.MESSAGE_INDEX:
        file.seek(RECORD.unpack(head)[1], 1)
    file.seek(-len(head), 1)


def _summarised(summary: Iterator[records.McapRecord], start: int) -> _Summary | None:
    channels, statistics, latest, overlap = _Channels(), None, 0, False
    for record in summary:
        channels.note(record)
        if isinstance(record, records.ChunkIndex):
            overlap |= record.message_start_time < latest
            latest = max(latest, record.message_end_time)
        elif isinstance(record, records.Statistics):
            statistics = record
    if statistics is None:
        return None
    contents = Contents()
    for number, stream in channels.items():
        contents.counts[stream] += statistics.channel_message_counts.get(number, 0)
    if statistics.message_count:
        contents.times = [statistics.message_start_time, statistics.message_end_time]
    whole = contents.counts.total() == statistics.message_count
    return _Summary(contents, channels, overlap, statistics.chunk_count, start) if whole else None


def _unpacked(chunk: Any, channels: _Channels, topics: Collection[str] | None) -> Iterator[Message]:
    """Several times as fast as mcap's own, which builds an object for every message."""
    source, size = get_chunk_data_stream(chunk, validate_crc=True)
    data, end = source.read(size), 0
    if size != chunk.uncompressed_size:
        raise EOFError("a chunk is shorter than it states")
    while end < size:
        opcode, length = RECORD.unpack_from(data, end)
        begin, end = end, end + RECORD.size + length
        if opcode == Opcode.MESSAGE:
            channel, time = MESSAGE.unpack_from(data, begin + RECORD.size)
            if topics is None or channels[channel].topic in topics:
                yield channels[channel], time, data[begin + RECORD.size + MESSAGE.size : end]
        elif opcode in (Opcode.SCHEMA, Opcode.CHANNEL):
            channels.note(next(StreamReader(BytesIO(data[begin:end]), skip_magic=True).records))
