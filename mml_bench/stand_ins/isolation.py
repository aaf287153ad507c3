"""Runs a command where there is no network but loopback: `python -m` this, with the command.

YARP's ports listen on every interface, and its name server answers multicast.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
from collections.abc import Sequence
from typing import NoReturn

from mml_core.errors import MmlError

UNSHARE = ["unshare", "--user", "--map-root-user", "--net"]
SET_INTERFACE_FLAGS, UP = 0x8914, 0x1  # SIOCSIFFLAGS and IFF_UP of netdevice(7)
INSIDE = "--inside"
MARK = "MML_ISOLATED"


def is_isolated() -> bool:
    return os.getenv(MARK) == os.readlink("/proc/self/ns/net")  # noqa: PTH115 - it is no path


def run_isolated(command: Sequence[str]) -> NoReturn:
    """Takes this process's place."""
    attempt = subprocess.run([*UNSHARE, "true"], capture_output=True, text=True, timeout=30)
    if attempt.returncode:
        raise MmlError(f"The stand-in iCub needs a network namespace: {attempt.stderr.strip()}")
    os.execvp(UNSHARE[0], [*UNSHARE, sys.executable, "-P", "-m", __spec__.name, INSIDE, *command])


def main() -> None:
    if sys.argv[1] != INSIDE:
        try:
            run_isolated(sys.argv[1:])
        except MmlError as error:
            print(f"{error}. Going on without one", file=sys.stderr)
            os.execvp(sys.argv[1], sys.argv[1:])
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))
    os.environ[MARK] = os.readlink("/proc/self/ns/net")  # noqa: PTH115
    os.execvp(sys.argv[2], sys.argv[2:])


if __name__ == "__main__":
    main()
