"""Opens whatever a user calls a bag: a folder or a file, of ROS 1 or 2, whole or not, or a video.

The storage files are believed, and metadata.yaml is only checked against them. The type
definitions in a bag are never used, since rosbags would compile them to Python.
"""

import re
import shutil
import struct
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
import zstandard
from rosbags.serde import SerdeError

from mml_core.errors import MmlError, unknown
from mml_core.files import expanded
from mml_ros.bags.mcap_file import McapFile
from mml_ros.bags.storage import Contents, Message, Problems, Storage, Stream, standard_types
from mml_ros.bags.writer import METADATA
from mml_ros.images import IMAGE_TYPES
from world_bridges.bag import video_file
from world_bridges.bag.ros1_file import Ros1File
from world_bridges.bag.sqlite_file import SqliteFile

FOLDER_IN_A_RUN = re.compile(r"bag(-\d+)?")
ZSTD = b"\x28\xb5\x2f\xfd"
SIGNATURES: dict[bytes, type[Storage]] = {
    b"\x89MCAP": McapFile,
    b"SQLite format 3": SqliteFile,
    b"#ROSBAG V2.0": Ros1File,
}
CDR_BIG_ENDIAN, CDR_LITTLE_ENDIAN = b"\0\0", b"\0\1"
STORAGE_ENDINGS = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd", ".bag", ".bag.active")


class Bag(ExitStack):
    """A recording, opened for reading. Use it in a `with` statement.

    Damage that leaves something to read is no error: it is logged, and listed in `problems`.

    Args:
        path: A ROS 2 or ROS 1 bag's folder or file, a run's folder, or a video.

    Raises:
        MmlError: There is nothing at the path that can be read as a recording.
    """

    def __init__(self, path: str | Path) -> None:
        super().__init__()
        self.path = expanded(path)
        self.problems = Problems()
        self._stated_counts: list[int | None] = []  # one for each folder
        if not self.path.exists():
            raise MmlError(f"There is no bag or video at {self.path}")
        with ExitStack() as unless_opened:
            unless_opened.callback(self.close)
            self.files = self._open_all(self._storage_files())
            unless_opened.pop_all()
        is_stated = self._stated_counts and None not in self._stated_counts
        stated = sum(filter(None, self._stated_counts))
        if is_stated and stated != (count := self.contents.counts.total()):
            self.problems.report(
                f"{METADATA} states {stated} messages, and the files hold {count}."
            )

    @cached_property
    def contents(self) -> Contents:
        whole = Contents()
        for file in self.files:
            whole.counts.update(file.contents.counts)
            whole.times += file.contents.times
        return whole

    def streams(self) -> list[Stream]:
        """Those that have messages, by topic."""
        return sorted({stream for file in self.files for stream in file.streams()})

    def messages(self, topics: Collection[str] | None = None) -> Iterator[Message]:
        """Reads the messages of these `topics`, or of all, in the order of their times.

        Yields:
            The stream, the time of recording in nanoseconds, and the bytes for `deserialize`.
        """
        for file in self.files:
            yield from file.messages(topics)

    def notes(self, name: str) -> dict[str, str] | None:
        """The MCAP metadata record of this name."""
        first = self.files[0]
        return first.notes(name) if isinstance(first, McapFile) else None

    def camera(self, topic: str | None = None) -> str:
        """Returns the image topic that `topic` names, or with None the only one.

        Raises:
            MmlError: There is no such camera, or there are several. The message lists them.
        """
        streams = self.streams()
        cameras = list(dict.fromkeys(s.topic for s in streams if s.type in IMAGE_TYPES))
        if not cameras:
            listed = ", ".join(f"{s.topic} ({s.type})" for s in streams[:10]) or "no messages"
            more = ", ..." if len(streams) > 10 else ""
            raise MmlError(
                f"{self.path} has no camera: no Image or CompressedImage. It has {listed}{more}"
            )
        if topic is None and len(cameras) > 1:
            raise MmlError(
                f"{self.path} has several cameras. Choose one with --camera: {', '.join(cameras)}"
            )
        for camera in cameras:
            if topic is None or camera.lstrip("/") == topic.lstrip("/"):
                return camera
        raise unknown("camera", topic, cameras)

    def _storage_files(self) -> list[Path]:
        folder = self.path.parent if self.path.name == METADATA else self.path
        if not folder.is_dir():
            return [self.path]
        # A recorder that is restarted goes on in bag-2, bag-3 and so on.
        names = sorted((each.name for each in folder.iterdir() if each.is_dir()), key=_by_number)
        parts = [folder / name for name in names if FOLDER_IN_A_RUN.fullmatch(name)]
        parts = [part for part in parts if any(part.iterdir())] if "bag" in names else []
        return [file for part in parts or [folder] for file in self._files_in(part)]

    def _files_in(self, folder: Path) -> list[Path]:
        found = {file.name for file in folder.iterdir() if file.name.endswith(STORAGE_ENDINGS)}
        # macOS leaves ._ files on other disks, and a crash while packing leaves a file twice.
        found -= {
            name for name in found if name[0] == "." or name.removesuffix(".zstd") in found - {name}
        }
        if not found:
            raise MmlError(f"{folder} is no bag: it holds no .mcap, .db3 or .bag file")
        listed = self._listed_files(folder / METADATA)
        if listed and found.issuperset(listed):
            for name in sorted(found.difference(listed)):
                self.problems.report(f"{name} is left out, as {METADATA} does not list it.")
            return [folder / name for name in listed]
        if missing := [name for name in listed if name not in found]:
            self.problems.report(f"{METADATA} lists files that are missing: {', '.join(missing)}.")
        return [folder / name for name in sorted(found, key=_by_number)]

    def _listed_files(self, metadata: Path) -> list[str]:
        self._stated_counts.append(None)
        if not metadata.exists():
            return []
        try:
            stated = yaml.safe_load(metadata.read_bytes())["rosbag2_bagfile_information"]
            self._stated_counts[-1] = int(stated["message_count"])
            return list(dict.fromkeys(Path(name).name for name in stated["relative_file_paths"]))
        except (yaml.YAMLError, KeyError, TypeError, ValueError, RecursionError):
            self.problems.report(f"{METADATA} is damaged, so the files are read without it.")
            return []

    def _open_all(self, paths: list[Path]) -> list[Storage]:
        """One unreadable file of a split bag costs only its own messages."""
        files, errors = [], []
        for path in paths:
            try:
                files.append(self._open(path, path.name))
                self.callback(files[-1].close)
            except MmlError as error:
                errors.append(error)
        if not files:
            raise errors[0]
        for skipped in errors:
            self.problems.report(f"{skipped}. It is left out.")
        return files

    def _open(self, path: Path, name: str) -> Storage:
        with path.open("rb") as file:
            start = file.read(16)
        for signature, kind in SIGNATURES.items():
            if start.startswith(signature):
                return kind(path, name, self.problems)
        if start.startswith(ZSTD) and path.name == name:
            return self._open(self._unpacked(path), name)
        if start and path.suffix.lower() in video_file.ENDINGS:
            return video_file.VideoFile(path, name, self.problems)
        raise MmlError(
            f"{name} is no MCAP, SQLite or ROS 1 bag, and no video" if start else f"{name} is empty"
        )

    def _unpacked(self, path: Path) -> Path:
        copy = Path(self.enter_context(TemporaryDirectory()), f"{path.name}.unpacked")
        # What is lost of a damaged file shows when the copy is read.
        with zstandard.open(path) as packed, copy.open("wb") as file, suppress(zstandard.ZstdError):
            shutil.copyfileobj(packed, file)
        return copy


def _by_number(name: str) -> list[Any]:
    """Sorts bag_2 before bag_10."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def deserialize(stream: Stream, data: Any) -> Any:
    """Turn the bytes of one message into an object with the fields that rclpy's message has.

    Bytes after the last field are ignored, as ROS ignores them: the RealSense SDK appends a
    number to each image. rosbags' own `deserialize_ros1` and `deserialize_cdr` refuse them.

    Args:
        stream: The message's topic and type, as `Bag.messages` gives them.
        data: The message's bytes, from the same place.

    Returns:
        The message.

    Raises:
        MmlError: The type is no standard one, or the message is damaged.
    """
    if stream.serialization == "video":
        return data
    types = standard_types(stream.serialization)
    if stream.serialization not in ("cdr", "ros1") or stream.type not in types.types:
        raise MmlError(f"Cannot read {stream.topic}: it is {stream.type} in {stream.serialization}")
    definition = types.get_msgdef(stream.type)
    try:
        if stream.serialization == "ros1":
            read, body = definition.deserialize_ros1, data
        else:
            data = decompressed(data)
            if data[:2] not in (CDR_BIG_ENDIAN, CDR_LITTLE_ENDIAN):
                raise ValueError("it does not start as CDR does")
            read = definition.deserialize_cdr_le if data[1] else definition.deserialize_cdr_be
            body = memoryview(data)[4:]
        message, _ = read(body, 0, definition.cls, types)
    except (SerdeError, struct.error, ValueError) as error:
        raise MmlError(f"A message on {stream.topic} is damaged: {error}") from error
    return message


def decompressed(data: bytes) -> bytes:
    """Undoes rosbag2's compression of single messages. CDR never starts as zstd does."""
    with suppress(zstandard.ZstdError):  # it then fails as CDR, where its topic is known
        if data[:4] == ZSTD:
            return zstandard.ZstdDecompressor().decompressobj().decompress(data)
    return data
