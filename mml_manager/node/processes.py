"""Finds the local process that serves a module, and nothing else.

ROS has no word for a process. But Fast DDS begins the id of each endpoint with two bytes for the
vendor, two for the host, the low two of the process id, and two that each process draws at random
(src/cpp/rtps/common/GuidUtils.hpp).
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from rclpy.node import Node

from mml_core.errors import MmlError

FAST_DDS = bytes([0x01, 0x0F])
HOST, PID, PROCESS = slice(0, 4), slice(4, 6), slice(0, 8)
LIBRARIES = (b"libfastrtps", b"libfastdds")
HELPER_NODES = ("_", "transform_listener_impl_")  # which a node makes for its own use


class Topics(NamedTuple):
    input: str
    output: str
    done: str  # "" if it has none


class Endpoints(NamedTuple):
    """Of one module: the nodes at each of its topics, by process."""

    feeding: dict[bytes, set[str]]
    listening: dict[bytes, set[str]]
    answering: dict[bytes, set[str]]


def _by_process(endpoints: list[Any]) -> dict[bytes, set[str]]:
    nodes: dict[bytes, set[str]] = {}
    for endpoint in endpoints:
        nodes.setdefault(bytes(endpoint.endpoint_gid[PROCESS]), set()).add(endpoint.node_name)
    return nodes


def endpoints_of(node: Node, topics: Topics) -> Endpoints:
    return Endpoints(
        _by_process(node.get_publishers_info_by_topic(topics.input)),
        _by_process(node.get_subscriptions_info_by_topic(topics.output)),
        _by_process(node.get_publishers_info_by_topic(topics.done) if topics.done else []),
    )


class Processes:
    """Those of the graph, at one time."""

    def __init__(self, node: Node, modules: Mapping[tuple[str, str], Endpoints]) -> None:
        self._modules = modules
        # Every node publishes on one of these, unless it has turned both off.
        topics = ("/rosout", "/parameter_events")
        self._nodes = _by_process([e for t in topics for e in node.get_publishers_info_by_topic(t)])
        self._ours = [
            process
            for process, nodes in self._nodes.items()
            if node.get_name() in nodes and process.startswith(FAST_DDS)
            if _low_pid(process) == os.getpid() & 0xFFFF
        ]

    def serving(self, module: tuple[str, str]) -> bytes:
        """The process's name on the graph.

        Raises:
            MmlError: With the reason why no local process is known to serve this module alone.
        """
        own = self._modules[module]
        if not own.answering or not own.listening:
            raise MmlError("its node is not found")
        if not self._ours:
            raise MmlError("only Fast DDS tells which process a node is in")
        process, *others = own.answering
        if others or process not in own.listening:
            raise MmlError("several processes serve it")
        if process[HOST] != self._ours[0][HOST]:
            raise MmlError("it runs on another machine")
        if any(other != process and other[:6] == process[:6] for other in self._nodes):
            raise MmlError("a process in a container has the same id")
        for other, theirs in self._modules.items():
            if other != module and process in theirs.listening and process in theirs.answering:
                raise MmlError(f"its process also serves {other[1]}")
        if process in own.feeding:
            raise MmlError("its process also makes its input")
        other_nodes = (
            self._nodes.get(process, set()) - own.listening[process] - own.answering[process]
        )
        if other_node := min(
            (n for n in other_nodes if not n.startswith(HELPER_NODES)), default=None
        ):
            raise MmlError(f"its process also runs the node {other_node}")
        return process


def pid_of(process: bytes) -> int:
    found = []
    for pid in (pid for pid in psutil.pids() if pid & 0xFFFF == _low_pid(process)):
        with suppress(OSError):
            libraries = Path(f"/proc/{pid}/maps").read_bytes()
            found += [pid] if any(name in libraries for name in LIBRARIES) else []
    if len(found) != 1:
        raise MmlError("its process is in another container, or belongs to another user")
    return found[0]


def _low_pid(process: bytes) -> int:
    return int.from_bytes(process[PID], "little")
