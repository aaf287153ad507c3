"""The log's files: their size, and what kills, full disks and strangers do to them."""

import shutil
import signal
import subprocess
import sys
import threading
import time
from itertools import count

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader

from mml_bringup.cli import run
from mml_core.errors import MmlError
from mml_ros.bags.writer import BagWriter
from mml_ros.log import files, writer
from mml_ros.log.reader import Log, is_log
from mml_ros.log.records import Break, Earnings, EpisodeEnd, Failure, Reward, Step, Usage
from mml_ros.log.tables import Names, lesson_tables, lessons_of
from mml_ros.log.writer import LogWriter

START = 1.8e9
WRITES_FOR_EVER = """
import resource, sys, time
from pathlib import Path
from mml_ros.log.records import Reward
from mml_ros.log.writer import LogWriter

resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]), resource.RLIM_INFINITY))
log = LogWriter(Path(sys.argv[1]), "/arbiter", "{}", in_background=True)
for number in range(10**6):
    log.write([Reward(1.8e9 + number, "gaze", number)])
    time.sleep(0.002)
    if log.failure:
        log.write([Reward(1.8e9, "gaze", -1)])
        log.close()
        sys.exit(print(log.failure))
"""


def write_seconds(folder, seconds, megabytes=1, check=lambda: None):
    """Each second has a step of 1 kB that does not compress, a summary and a failure."""
    log, rng = LogWriter(folder, "/arbiter", "{}", megabytes), np.random.default_rng(0)
    modules = [f"m{number}" for number in range(128)]
    for second in seconds:
        now, requests = START + second, dict(zip(modules, rng.random(128).tolist(), strict=True))
        usage = Usage(now, "gaze", "m0", "dock", "", 0, 1, 2, *[0] * 12)
        log.write(
            [
                Step(now, "gaze", "m0", requests, None, None, None, None, "dock", ""),
                usage._replace(longest_gap=7 if second == 5 else 1),
                Earnings(now, "dock", "", 1, 1, -1, 1, 0, 1, 0, 1),
                Failure(now, second, "dock", -1, "gaze", "m0", 1, 1, "waits"),
            ]
        )
        check()
    log.close()
    return log


def size_of(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


def rewards_in(folder):
    return [each.value for each in Log(folder).lessons() if isinstance(each, Reward)]


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(writer, "RECORDS_AT_A_TIME", 40)


names = st.sampled_from(["a", "b", "ドック", "a,b\n", "0"])
inputs = st.dictionaries(names, st.floats(allow_nan=False), max_size=3)
moments, optional = st.just(START), st.none() | inputs
lessons = (
    st.builds(
        Step,
        moments,
        names,
        st.none() | names,
        inputs,
        *[optional] * 4,
        st.none() | names,
        st.just(""),
    )
    | st.builds(Reward, moments, names, st.floats(-1e12, 1e12))
    | st.builds(EpisodeEnd, moments, names)
)


@settings(max_examples=20)
@given(st.lists(lessons, min_size=1, max_size=6))
def test_lessons_come_back_as_they_were(written):
    texts = Names()
    tables = lesson_tables(enumerate(written, 7), 42, texts)
    assert list(lessons_of([(*tables, texts)])) == [Break(START, 42, 7), *written]
    assert not list(lessons_of([(*tables, Names())]))  # damage has cost the names


def test_old_records_become_summaries_and_strangers_stay(tmp_path):
    strangers = {"notes.txt": b"mine", "log_000002.mcap": b"mine too", "log_1.mcap": b""}
    for name, content in strangers.items():
        (tmp_path / name).write_bytes(content)
    sizes = []
    write_seconds(tmp_path, range(900), check=lambda: sizes.append(size_of(tmp_path)))
    assert 0.7e6 < max(sizes) < 1e6
    assert {name: (tmp_path / name).read_bytes() for name in strangers} == strangers
    log = Log(tmp_path)
    usage, (start, *steps) = list(log.rows(Usage)), log.lessons()
    assert sum(row.grants for row in usage) == 1800 and max(r.longest_gap for r in usage) == 7
    assert sum(row.failures for row in log.rows(Earnings)) == 900 > len(list(log.rows(Failure)))
    assert start.number > 100
    assert [step.time - START for step in steps] == list(range(start.number, 900))
    assert log.problems == ["log_000002.mcap is damaged or is no log. It is left out."]


def test_a_kill_during_thinning_counts_nothing_twice(tmp_path):
    folder = tmp_path / "log"
    write_seconds(folder, range(60), megabytes=2)
    kept = {path: path.read_bytes() for path in folder.glob("*.mcap")}
    for path in sorted(kept)[1:]:
        assert files.heading_of(path).state == files.FINISHED
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mml_ros.log.folder.KEPT", 0)
        write_seconds(folder, [])
    (thinned,) = folder.glob("*.mcap")
    *_, restored, left = sorted(kept)  # by a user, from a copy; and by the kill
    for path in (restored, left):
        path.write_bytes(kept[path])
    assert not Log(folder).problems
    assert len(kept) > 2 and sum(row.seconds for row in Log(folder).rows(Usage)) == 60
    write_seconds(folder, [60])
    assert sum(row.seconds for row in Log(folder).rows(Usage)) == 61
    assert thinned.exists() and restored.exists() and not left.exists()


def test_a_file_of_another_log_is_not_left_out_in_silence(tmp_path):
    for name in ("ours", "theirs"):
        write_seconds(tmp_path / name, range(3))
    (tmp_path / "theirs/log_000001.mcap").rename(tmp_path / "ours/log_000002.mcap")
    log = Log(tmp_path / "ours")
    assert len(log.files) == 1
    assert "log_000002.mcap was written as log_000001.mcap" in log.problems[0]


def test_a_log_that_cannot_be_thinned_does_not_grow(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError("not allowed")

    monkeypatch.setattr(writer, "SECONDS_BETWEEN_TRIES", 0)
    monkeypatch.setattr("mml_ros.log.folder.read_tables", refuse)
    assert "not allowed" in write_seconds(tmp_path, range(100)).failure
    assert len(list(tmp_path.iterdir())) <= 2


def test_a_killed_log_is_read_and_a_restart_makes_a_whole_bag_of_it(tmp_path, capsys):
    with subprocess.Popen([sys.executable, "-c", WRITES_FOR_EVER, tmp_path, "-1"]) as process:
        try:
            until(lambda: is_log(tmp_path) and len(rewards_in(tmp_path)) > 20)
            second = LogWriter(tmp_path, "/other", "{}")
            second.close()
            assert "another arbiter keeps its log there" in second.failure
            seen = len(rewards_in(tmp_path))
        finally:
            process.send_signal(signal.SIGKILL)
    log = Log(tmp_path)
    rewards = [each.value for each in log.lessons() if isinstance(each, Reward)]
    assert rewards == list(range(len(rewards))) and len(rewards) >= seen and not log.problems
    write_seconds(tmp_path, range(10**6, 10**6 + 3))
    assert rewards_in(tmp_path) == rewards
    assert sum(isinstance(each, Break) for each in Log(tmp_path).lessons()) == 2
    with AnyReader([tmp_path]) as bag:
        read = [(t, bag.deserialize(data, each.msgtype)) for each, t, data in bag.messages()]
    assert not run(["info", str(tmp_path)])
    assert capsys.readouterr().out.endswith(f"\n{len(read)} messages\n")
    for path in tmp_path.glob("*.mcap"):  # as Foxglove reads it: by its index, with the checksums
        with path.open("rb") as file:
            indexed = make_reader(file, validate_crcs=True)
            assert indexed.get_summary().chunk_indexes and list(indexed.iter_messages())


def test_a_full_disk_stops_the_log_and_nothing_else(tmp_path):
    command = [sys.executable, "-B", "-c", WRITES_FOR_EVER, tmp_path, "20000"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=90)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert "has stopped: File too large" in ended.stdout
    rewards = rewards_in(tmp_path)
    assert rewards == list(range(len(rewards))) and len(rewards) > 3


def test_it_leaves_the_last_of_a_disk_to_others_and_goes_on_when_there_is_room(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(writer, "SECONDS_BETWEEN_TRIES", 0)
    log, numbers = LogWriter(tmp_path / "log", "/arbiter", "{}"), count()

    def write():
        log.write([Reward(START, "gaze", next(numbers)) for _ in range(40)])

    with monkeypatch.context() as patch:
        patch.setattr("mml_ros.bags.writer.BYTES_LEFT_FREE", shutil.disk_usage(tmp_path).total)
        write()
        write()
        assert "has stopped: the disk has under" in log.failure
    write()
    assert log.failure is None and rewards_in(tmp_path) == [*range(40), *range(80, 120)]
    assert [each.number for each in Log(tmp_path).lessons() if isinstance(each, Break)] == [0, 80]
    shutil.rmtree(tmp_path / "log")
    write()
    write()
    log.close()
    assert rewards_in(tmp_path) == list(range(160, 200))


def test_a_disk_that_hangs_holds_up_no_caller_and_takes_no_endless_memory(tmp_path, monkeypatch):
    log, disk = LogWriter(tmp_path, "/arbiter", "{}", in_background=True), threading.Event()
    monkeypatch.setattr(writer, "check_room", lambda _: disk.wait(60))
    monkeypatch.setattr(writer, "LONGEST_BACKLOG", 10)
    for number in range(100):
        log.write([Reward(START, "gaze", number)])
    assert "too slow" in log.failure
    disk.set()
    log.close()
    assert rewards_in(tmp_path) == list(range(11))


def test_another_bag_is_neither_written_to_nor_read(tmp_path):
    BagWriter(tmp_path / "bag", {}).close()
    before = {path: path.read_bytes() for path in (tmp_path / "bag").iterdir()}
    assert "holds another bag" in write_seconds(tmp_path / "bag", range(20)).failure
    assert {path: path.read_bytes() for path in (tmp_path / "bag").iterdir()} == before
    assert not is_log(tmp_path / "bag")
    with pytest.raises(MmlError, match=r"bag_0\.mcap is no arbiter's log"):
        Log(tmp_path / "bag/bag_0.mcap")


def test_a_later_release_s_log_is_refused_and_kept(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(files, "VERSION", files.VERSION + 1)
        write_seconds(tmp_path, range(3))
    content = (later := tmp_path / "log_000001.mcap").read_bytes()
    monkeypatch.setattr("mml_ros.log.folder.KEPT", 0)
    write_seconds(tmp_path, range(3))
    assert later.read_bytes() == content
    with pytest.raises(MmlError, match="Upgrade mml_attention"):
        Log(tmp_path)


def test_damage_anywhere_gives_a_message_and_no_wrong_step(tmp_path):
    write_seconds(tmp_path, range(30), megabytes=200)
    (path,) = tmp_path.glob("*.mcap")
    whole, true = path.read_bytes(), list(Log(tmp_path).lessons())
    for place in np.random.default_rng(0).integers(len(whole), size=12).tolist():
        for damaged in (whole[:place], whole[:place] + bytes(9) + whole[place + 9 :]):
            path.write_bytes(damaged)
            try:
                log = Log(tmp_path)
            except MmlError:
                continue
            read = list(log.lessons())
            assert all(isinstance(each, Break) or each in true for each in read)
            assert read == true or log.problems
