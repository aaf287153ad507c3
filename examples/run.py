"""Starts an example's nodes, and the arbiter in front of them. Ctrl-C ends them all.

Each node is an ordinary rclpy program in a process of its own, which knows nothing of the arbiter.
"""

import argparse
import os
import shlex
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from mml_core.errors import MmlError
from mml_core.files import new_folder
from mml_core.interrupts import stop_requests
from mml_core.plugins import allow
from mml_core.supervisor import MML, Supervisor
from mml_ros.network import PROFILE_VARIABLE, private_environment

NODES = {
    "pan_tilt": [["head.py"], *(["requester.py", name] for name in ("faces", "sounds", "explore"))],
    "tasks": [["robot.py"]],
    "video": [
        ["camera.py"],
        ["viewer.py"],
        *(["detector.py", name] for name in ("far", "mid", "near", "faces")),
    ],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("example", choices=NODES)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="end after this long")
    parser.add_argument("--nodes-only", action="store_true", help="leave the arbiter to you")
    options = parser.parse_args()
    network = private_environment()
    shared = " ".join(f"{name}={network[name]}" for name in ("ROS_DOMAIN_ID", PROFILE_VARIABLE))
    print(
        f"This graph is private. To join it from another terminal:\n  export {shared}\n", flush=True
    )
    commands = {" ".join(node): [sys.executable, *node] for node in NODES[options.example]}
    if not options.nodes_only:
        commands["arbiter"] = [*MML, "arbitrate", "arbiter.yaml"]
        # The other examples print lines of their own, which a live table would write over.
        if sys.stdout.isatty() and options.example == "pan_tilt":
            commands["watch"] = [*MML, "watch"]
    if options.example == "tasks":
        allow("told:Told")
        for peer in ("told", "turns"):
            commands[peer] = [*MML, "arbitrate", "peers.yaml", "--ros-args", "-r", f"__ns:=/{peer}"]
    folder = Path(__file__).resolve().with_name(options.example)
    try:
        # Each run starts from nothing, so that there is learning to see.
        home = new_folder(None, options.example)
        os.environ.update(network, ROS_HOME=str(home))
        with (
            stop_requests() as stop,
            closing(Supervisor(cwd=folder, process_group=0)) as supervisor,
        ):
            for name, command in commands.items():
                supervisor.start(name, command)
            deadline = time.monotonic() + options.seconds
            supervisor.supervise(lambda: stop.is_set() or time.monotonic() > deadline)
            if not (stop.is_set() or options.nodes_only or sys.stdout.isatty()):
                subprocess.run([*MML, "watch", "--once"], check=False)
    except MmlError as error:
        sys.exit(f"error: {error}")
    for log in home.glob("mml_attention/arbiter-*/log"):
        print(f"To see what the arbiter has done: mml report {shlex.quote(str(log))}")


if __name__ == "__main__":
    main()
