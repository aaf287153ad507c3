"""Ends a command whose module has gone silent while simulated time stands still."""

import time

from mml_manager.gate.gate import NO_TIME, Gate

SECONDS_UNTIL_REPORTED = 2.0


class Standstill:
    """On a clock that has stopped no `timeout` would ever pass, so the wall clock stands in."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._robot_time, self._moved_at = NO_TIME, time.monotonic()
        self._heard_at: dict[tuple[str, str], float] = {}

    def hear(self, resource: str, module: str) -> None:
        self._heard_at[resource, module] = time.monotonic()

    def update(self) -> None:
        now = time.monotonic()
        if self._gate.latest_time != self._robot_time:
            self._robot_time, self._moved_at = self._gate.latest_time, now
            return
        for (name, module), heard_at in list(self._heard_at.items()):
            resource = self._gate.exclusive[name]
            if now - max(heard_at, self._moved_at) > resource.modules[module].timeout:
                del self._heard_at[name, module]
                resource.restart_clock()  # the other modules ask again with their next message

    def warnings(self) -> list[str]:
        still = time.monotonic() - self._moved_at > SECONDS_UNTIL_REPORTED
        stopped = still and self._robot_time != NO_TIME
        return ["/clock has stopped, so modules take no turns"] if stopped else []
