"""The soak can fail, and what it found stays fixed."""

import os
import subprocess
import sys
from contextlib import closing

import psutil
import pytest
import rclpy

from mml_bringup.benches._soaking import Stack, Witness, soak
from mml_bringup.processes import node_commands
from mml_bringup.runs import prepare
from mml_ros.spinning import ros_context

LEAKER = """
import sys
kept = []
for line in sys.stdin:
    kept += [b"x" * 10**6, open(sys.executable, "rb")]
    print(flush=True)
"""


class Faulty(Stack):
    """It leaks with every kill, and its process outlives it."""

    victims = ("first", "second")
    seconds_between_kills = 0.02

    def __init__(self, recovers):
        self.recovers = recovers

    def start(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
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
def test_a_hang_a_leak_and_a_process_left_are_each_counted(monkeypatch, recovers):
    monkeypatch.setattr("mml_bringup.benches._soaking.SECONDS_TO_END", 0)
    stack = Faulty(recovers)
    with ros_context(), closing(Witness(rclpy.create_node("witness"))) as witness:
        found = soak(stack, witness, seconds=2)
    stack.process.communicate()
    assert (found["hangs"], found["processes_left"]) == (not recovers, 1)
    assert (found["most_growth_mb"] > 0.9) == (found["most_files_gained"] > 0) == recovers


def test_a_node_whose_starter_died_while_it_started_ends_at_once(tmp_path):
    command = node_commands(prepare("reaching", out=tmp_path), "/orphans")["memory"]
    with subprocess.Popen(["true"]) as dead:
        command[command.index(str(os.getpid()))] = str(dead.pid)
    assert subprocess.run(command, timeout=120).returncode == 0
