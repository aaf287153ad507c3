"""Runs a scenario by direct calls, with no ROS."""

from typing import Any, NamedTuple

import cv2

from mml_bringup.scenarios import describe
from mml_bringup.settings import Settings
from mml_core.graph import DirectLoop
from mml_core.records import SUCCESS, EpochResult


class Trial(NamedTuple):
    epochs: list[EpochResult]
    parts: dict[str, Any]  # by node name, as they were at the end

    def percent(self, outcome: str = SUCCESS, first: int = 0, stop: int | None = None) -> float:
        window = self.epochs[first:stop]
        return 100 * sum(result.outcome == outcome for result in window) / len(window)


def open_loop(settings: Settings) -> DirectLoop:
    # On frames this small, OpenCV's threads cost more than they save.
    cv2.setNumThreads(0)
    return DirectLoop(describe(settings).nodes(settings))


def run_direct(settings: Settings) -> Trial:
    with open_loop(settings) as loop:
        loop.run()
    parts: dict[str, Any] = loop.parts
    return Trial(parts["journal"].results, parts)
