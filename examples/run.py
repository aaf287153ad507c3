"""Starts an example's nodes, the arbiter in front of them, and `mml watch`. Ctrl-C ends them all.

Each node is an ordinary rclpy program in a process of its own, which knows nothing of the arbiter.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mml_core.interrupts import stop_requests
from mml_ros.network import PROFILE_VARIABLE, private_environment

MML = ["-m", "mml_bringup.cli"]
NODES = {
    "pan_tilt": [["head.py"], *(["requester.py", name] for name in ("faces", "sounds", "explore"))],
    "video": [["camera.py"], *(["detector.py", name] for name in ("far", "mid", "near", "faces"))],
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
    commands = NODES[options.example]
    if not options.nodes_only:
        commands = [*commands, [*MML, "arbitrate", "arbiter.yaml"]]
        commands += [[*MML, "watch"]] if sys.stdout.isatty() else []
    # Each run starts from nothing, so that there is learning to see.
    with stop_requests() as stop, tempfile.TemporaryDirectory() as home:
        environment = {**os.environ, **network, "ROS_HOME": home}
        folder = Path(__file__).resolve().with_name(options.example)
        running = [
            subprocess.Popen(
                [sys.executable, *command], cwd=folder, env=environment, process_group=0
            )
            for command in commands
        ]
        deadline = time.monotonic() + options.seconds
        ended: list[subprocess.Popen[bytes]] = []
        while not (ended or stop.wait(0.2) or time.monotonic() > deadline):
            ended = [process for process in running if process.poll() is not None]
        if not (ended or stop.is_set() or options.nodes_only or sys.stdout.isatty()):
            subprocess.run([sys.executable, *MML, "watch", "--once"], env=environment, check=False)
        for process in reversed(running):
            process.terminate()
            process.wait()
    if ended and not stop.is_set():
        sys.exit(f"error: {ended[0].args} ended early")


if __name__ == "__main__":
    main()
