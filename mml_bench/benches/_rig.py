"""A node that watches a bench's processes, on a private network."""

import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from rclpy.experimental import EventsExecutor

from mml_core.supervisor import Supervisor
from mml_ros.spinning import ros_node

SECONDS_TO_HANG = 300.0


class Rig(ExitStack):
    """Use it in a `with` block. `processes` run in `folder`, and write to the file `log`."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder, self.log = folder, folder / "log.txt"
        self.node, self._executor = self.enter_context(ros_node("bench")), EventsExecutor()
        self._executor.add_node(self.node)
        self.callback(self._executor.shutdown)
        output: Any = {
            "stdout": self.enter_context(self.log.open("a")),
            "stderr": subprocess.STDOUT,
        }
        # A session gives each process a share of the CPU, as a terminal of its own would.
        self.processes = Supervisor(cwd=folder, start_new_session=True, **output)
        self.enter_context(closing(self.processes))

    def until(self, condition: Callable[[], object], seconds: float = SECONDS_TO_HANG) -> bool:
        """Spins the node. Returns whether the condition came to hold in time."""
        deadline = time.monotonic() + seconds
        while not condition():
            if (left := deadline - time.monotonic()) <= 0:
                return False
            self._executor.spin_once(timeout_sec=min(left, 0.1))
        return True

    def wait(self, seconds: float) -> None:
        self.until(lambda: False, seconds)
