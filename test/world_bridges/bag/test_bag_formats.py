import shutil
import sqlite3
from contextlib import closing

import cv2
import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import CompressionType, IndexType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2

from mml_core.errors import MmlError
from mml_ros.bags.storage import Stream
from mml_ros.images import decode_image
from world_bridges.bag.reader import Bag, deserialize, standard_types

STRING = "std_msgs/msg/String"
TEXTS = [f"{number} {np.random.default_rng(number).bytes(600).hex()}" for number in range(200)]


def serialized(text, kind="cdr"):
    types = standard_types(kind)
    return bytes(getattr(types, f"serialize_{kind}")(types.types[STRING](text), STRING))


def write_ros2(path, plugin="SQLITE3", mode="NONE", texts=TEXTS):
    writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[plugin])
    writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connection = writer.add_connection("/text", STRING, typestore=standard_types())
        for time, text in enumerate(texts):
            writer.write(connection, time, serialized(text))
    return next(file for file in path.iterdir() if file.suffix != ".yaml")


def write_mcap(path, times=None, chunk_size=8000, **options):
    writer = McapWriter(str(path), chunk_size, **options)
    writer.start("ros2")
    channel = writer.register_channel("/text", "cdr", writer.register_schema(STRING, "", b""))
    for time in times or range(len(TEXTS)):
        writer.add_message(channel, time, serialized(TEXTS[time]), time)
    writer.finish()
    return path


def write_ros1(path, compression=None, times=None):
    writer = rosbag1.Writer(path)
    writer.chunk_threshold = 8000
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    with writer:
        connection = writer.add_connection("/text", STRING, typestore=standard_types("ros1"))
        for time in times or range(len(TEXTS)):
            writer.write(connection, time, serialized(TEXTS[time], "ros1"))
    return path


def read(path):
    with Bag(path) as bag:
        texts = [deserialize(stream, data).data for stream, _, data in bag.messages()]
        assert bag.contents.counts.total() == len(texts)
        return texts, " ".join(bag.problems)


WRITERS = {
    "sqlite": write_ros2,
    "sqlite, packed as a file": lambda path: write_ros2(path, mode="FILE"),
    "sqlite, packed by message": lambda path: write_ros2(path, mode="MESSAGE"),
    "mcap": write_mcap,
    "mcap, lz4": lambda path: write_mcap(path, compression=CompressionType.LZ4),
    "mcap, plain": lambda path: write_mcap(
        path, compression=CompressionType.NONE, enable_crcs=False
    ),
    "mcap, no statistics": lambda path: write_mcap(path, use_statistics=False),
    "mcap, no chunks": lambda path: write_mcap(path, use_chunking=False),
    "mcap, no message index": lambda path: write_mcap(path, index_types=IndexType.CHUNK),
    "ros1": write_ros1,
    "ros1, lz4": lambda path: write_ros1(path, "LZ4"),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_a_bare_file_reads_whole_whatever_its_name(kind, tmp_path):
    file = WRITERS[kind](tmp_path / "bag").rename(tmp_path / "ünï #1 100%?")
    assert read(file) == (TEXTS, "")


@pytest.mark.parametrize("kind", WRITERS)
def test_a_file_cut_anywhere_gives_a_true_start_and_says_so(kind, tmp_path):
    whole = WRITERS[kind](tmp_path / "bag").read_bytes()
    recovered = []
    for share in (*np.random.default_rng(0).random(8), 0.9):
        (cut := tmp_path / "cut").write_bytes(whole[: int(share * len(whole))])
        try:
            texts, problems = read(cut)
        except MmlError as error:
            texts, problems = [], str(error)
        assert texts == TEXTS[: len(texts)]
        assert "cut" in problems
        recovered.append(len(texts))
    assert recovered[-1] > 0.4 * len(TEXTS)


@pytest.mark.parametrize("chunk_size", [8000, 10**6])
def test_messages_written_out_of_order_are_read_by_time(tmp_path, chunk_size):
    times = np.random.default_rng(0).permutation(len(TEXTS)).tolist()
    assert read(write_mcap(tmp_path / "bag", times, chunk_size)) == (TEXTS, "")


def test_a_ros1_bag_is_read_by_time_and_damage_costs_the_rest_of_one_chunk(tmp_path):
    times = np.random.default_rng(0).permutation(len(TEXTS)).tolist()
    assert read(write_ros1(tmp_path / "shuffled", times=times)) == (TEXTS, "")
    data = bytearray(write_ros1(tmp_path / "bag").read_bytes())
    after = data.index(TEXTS[100].encode()) + len(TEXTS[100])
    data[after : after + 4] = b"\xff" * 4
    (tmp_path / "bag").write_bytes(data)
    with Bag(tmp_path / "bag") as bag:
        lost = set(range(200)) - {time for _, time, _ in bag.messages()}
        assert {101} <= lost < set(range(101, 110))
        assert "damaged" in bag.problems[0]


@pytest.mark.parametrize("times", [None, [199, *range(199)]], ids=["in order", "chunks overlap"])
def test_damage_inside_a_closed_file_costs_one_chunk_and_its_cause_is_shown(tmp_path, times):
    path = write_mcap(tmp_path / "bag", times, compression=CompressionType.NONE)
    path.write_bytes(path.read_bytes().replace(TEXTS[100].encode(), TEXTS[101].encode()))
    with Bag(path) as bag:
        lost = set(range(200)) - {time for _, time, _ in bag.messages()}
        assert {100} <= lost < set(range(90, 110))
        assert "damaged (CRCValidationError" in bag.problems[0]


def test_a_chunk_that_passes_for_another_record_is_missed(tmp_path):
    path = write_mcap(tmp_path / "bag")
    with path.open("r+b") as file:
        file.seek(make_reader(file).get_summary().chunk_indexes[3].chunk_start_offset)
        file.write(b"\x86")
    with Bag(path) as bag:
        assert len(list(bag.messages())) < len(TEXTS)
        assert "damaged" in bag.problems[0]


def test_messages_whose_topic_is_lost_are_missed(tmp_path):
    path = write_ros2(tmp_path / "bag")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE messages SET topic_id = 9 WHERE timestamp >= 150")
    texts, problems = read(path)
    assert texts == TEXTS[:150]
    assert "damaged" in problems


def test_messages_still_in_the_write_ahead_log_are_read_and_the_files_left_alone(tmp_path):
    live = write_ros2(tmp_path / "live", texts=TEXTS[:1])
    with closing(sqlite3.connect(live)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("INSERT INTO messages VALUES (2, 1, 1, ?)", [serialized(TEXTS[1])])
        database.commit()
        crashed = shutil.copytree(live.parent, tmp_path / "crashed")
    (crashed / "metadata.yaml").unlink()
    before = {file: file.read_bytes() for file in crashed.iterdir()}
    assert read(crashed) == (TEXTS[:2], "")
    assert {file: file.read_bytes() for file in crashed.iterdir()} == before


@pytest.fixture
def split(tmp_path):
    (folder := tmp_path / "split").mkdir()
    for number, text in enumerate(TEXTS[:12]):
        write_ros2(tmp_path / str(number), "MCAP", texts=[text]).rename(folder / f"s_{number}.mcap")
    return folder


def test_a_split_bag_without_metadata_is_read_in_order(split):
    (split / "._s_0.mcap").write_text("left by macOS")
    assert read(split) == (TEXTS[:12], "")


def test_lost_and_empty_parts_of_a_split_bag_are_named(split):
    names = [f"s_{number}.mcap" for number in range(12)]
    stated = f"{{message_count: 12, relative_file_paths: {names}}}"
    (split / "metadata.yaml").write_text(f"rosbag2_bagfile_information: {stated}")
    (split / "s_3.mcap").unlink()
    (split / "s_11.mcap").write_bytes(b"")
    texts, problems = read(split)
    assert texts == TEXTS[:3] + TEXTS[4:11]
    assert "missing: s_3.mcap" in problems
    assert "s_11.mcap is empty" in problems
    assert "states 12 messages, and the files hold 10" in problems


@pytest.mark.parametrize("text", ["", "[", "rosbag2_bagfile_information: 3"])
def test_damaged_metadata_costs_no_message(split, text):
    (split / "metadata.yaml").write_text(text)
    assert read(split) == (
        TEXTS[:12],
        "metadata.yaml is damaged, so the files are read without it.",
    )


def test_a_video_is_a_camera(tmp_path):
    path = tmp_path / "clip.avi"
    video = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 10, (32, 24))
    for level in range(50):
        video.write(np.full((24, 32, 3), (5 * level, 0, 200), np.uint8))
    video.release()
    with Bag(path) as bag:
        frames = list(bag.messages([bag.camera()]))
        assert not bag.problems
    assert [time for _, time, _ in frames] == [number * 10**8 for number in range(50)]
    stream, _, data = frames[20]
    np.testing.assert_allclose(decode_image(deserialize(stream, data))[9, 9], (100, 0, 200), atol=4)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    with Bag(path) as bag:
        assert 0 < bag.contents.counts.total() < 50
        assert "cut short" in bag.problems[0]


@pytest.mark.parametrize(
    ("name", "said"),
    [("nothing", "no bag or video at"), (".", "holds no .mcap"), ("notes.txt", "is no MCAP")],
)
def test_what_is_no_bag_is_refused(tmp_path, name, said):
    (tmp_path / "notes.txt").write_text("words")
    with pytest.raises(MmlError, match=said):
        Bag(tmp_path / name)


@pytest.mark.parametrize("kind", ["cdr", "ros1"])
def test_bytes_after_a_message_are_ignored_and_missing_ones_are_not(kind):
    stream, whole = Stream("/text", STRING, kind), serialized("some words", kind)
    for extra in (1, 4, 100):
        assert deserialize(stream, whole + b"\x01" * extra).data == "some words"
    for length in range(len(whole)):
        with pytest.raises(MmlError, match="/text is damaged"):
            deserialize(stream, whole[:length])


@pytest.mark.parametrize("broken", [[0], [3, 4, 7]])
def test_damaged_frames_of_a_video_are_counted_and_skipped(tmp_path, broken):
    path = tmp_path / "clip.avi"
    video = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 10, (32, 24))
    for level in range(10):
        video.write(np.full((24, 32, 3), 20 * level, np.uint8))
    video.release()
    data = bytearray(path.read_bytes())
    starts = [at for at in range(len(data)) if data[at : at + 3] == b"\xff\xd8\xff"]
    for number in broken:
        size = data.index(b"\xff\xd9", starts[number]) - starts[number]
        data[starts[number] : starts[number] + size] = bytes(size)
    path.write_bytes(data)
    with Bag(path) as bag:
        assert bag.contents.counts.total() == 10 - len(broken)
        assert [time // 10**8 for _, time, _ in bag.messages()] == [
            number for number in range(10) if number not in broken
        ]
        assert bag.problems.tally() == [f"Damaged frames of clip.avi skipped: {len(broken)}."]


def test_a_runs_folder_gives_what_a_restarted_recorder_wrote_too(tmp_path):
    for number in range(11):
        name = f"bag-{number + 1}" if number else "bag"
        write_ros2(tmp_path / name, "MCAP", texts=TEXTS[number : number + 1])
    assert read(tmp_path) == (TEXTS[:11], "")
    (tmp_path / "bag/metadata.yaml").unlink()
    assert read(tmp_path) == (TEXTS[:11], "")
    assert read(tmp_path / "bag-2") == (TEXTS[1:2], "")
