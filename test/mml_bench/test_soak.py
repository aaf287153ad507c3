"""The soak can fail, and what it found stays fixed."""

import sys
from pathlib import Path
from subprocess import PIPE

import psutil
import pytest

from mml_bench.benches._soaking import SEGMENT_LOCK, Stack, Witness, soak
from mml_ros.network import free_dead_segments

LEAKER = """
import sys
kept = []
for line in sys.stdin:
    kept += [b"x" * 10**6, open(sys.executable, "rb")]
    print(flush=True)
"""
# Each has a domain of its own, so that no peer tidies up.
IDLE_NODE = """
import os, rclpy, mml_ros.network
os.environ.update(mml_ros.network.private_environment())
rclpy.init()
node = rclpy.create_node("idle")
input("\\n")
rclpy.shutdown()
"""


class Faulty(Stack):
    """It leaks with every kill, and its process outlives it."""

    victims = ("first", "second")
    seconds_between_kills = 0.02

    def __init__(self, recovers):
        self.recovers = recovers

    def start(self):
        pipes = {"stdin": PIPE, "stdout": PIPE, "bufsize": 0}
        self.process = psutil.Popen([sys.executable, "-c", LEAKER], **pipes)
        self.survives("first")
        return True

    def survives(self, victim):
        self.process.stdin.write(b"\n")
        self.process.stdout.readline()
        return self.recovers

    def stop(self):
        return True


@pytest.mark.parametrize("recovers", [True, False])
def test_a_hang_a_leak_and_a_process_left_are_each_counted(monkeypatch, tmp_path, recovers):
    monkeypatch.setattr("mml_bench.benches._soaking.SECONDS_TO_END", 0)
    stack = Faulty(recovers)
    with Witness(tmp_path) as witness:
        found = soak(stack, witness, seconds=2)
    stack.process.communicate()
    assert (found["hangs"], found["processes_left"]) == (not recovers, 1)
    assert (found["most_growth_mb"] > 0.9) == (found["most_files_gained"] > 0) == recovers


def test_the_shared_memory_of_a_killed_node_is_freed_and_a_living_ones_is_kept():
    command = [sys.executable, "-c", IDLE_NODE]
    killed, living = (psutil.Popen(command, stdin=PIPE, stdout=PIPE) for _ in range(2))
    segments = []
    for node in (killed, living):
        node.stdout.readline()
        locks = (SEGMENT_LOCK.fullmatch(file.path) for file in node.open_files())
        segments += [Path(lock[1]) for lock in locks if lock]
    killed.kill()
    killed.communicate()
    free_dead_segments()
    kept = [segment.exists() for segment in segments]
    living.communicate(b"\n")
    assert kept == [False, True]
