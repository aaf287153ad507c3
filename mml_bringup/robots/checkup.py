"""What `mml doctor` reports about a robot. It sends the robot nothing."""

import time
from collections.abc import Iterator

from mml_bringup.robots.connection import colour_corrector, connected
from mml_bringup.scenarios.reaching import HUES
from mml_core.errors import MmlError
from mml_core.records import Frame, Pixels
from mml_ros.network import keep_off_shared_memory
from mml_ros.spinning import spin
from perception_modules.blobs import HueFinder
from world_bridges.robot.robot import STALE_SECONDS, Finding, RobotSettings

SECONDS_TO_FIND, SECONDS_TO_MEASURE = 6.0, 2.0
LEAST_RATE = 2 / STALE_SECONDS  # so that one lost message does not stop the robot
LEAST_CONTRAST = 2.0  # the standard deviation of the levels in a frame that shows anything
MOST_ALTERNATIVES = 5


def checkup(world: str, settings: RobotSettings) -> tuple[list[Finding], Pixels | None]:
    """The findings, and the camera's latest frame."""
    keep_off_shared_memory()
    with connected("doctor", world, settings, may_move=False) as (node, inlets, robot):
        until = time.monotonic() + SECONDS_TO_FIND
        passed: set[str] = set()
        lapses: dict[str, Finding] = {}  # of what had passed; in a run, each would be a stop

        def has_seen_enough() -> bool:
            nonlocal until
            for finding in robot.findings():
                if finding.ok:
                    passed.add(finding.subject)
                elif finding.subject in passed:
                    lapses[finding.subject] = finding._replace(text=f"at times {finding.text}")
            if not robot.problem():
                until = min(until, time.monotonic() + SECONDS_TO_MEASURE)
            return time.monotonic() > until

        spin([node], has_seen_enough)
        findings = [
            _advised(lapses.get(f.subject, f) if f.ok else f, inlets.alternatives(f.subject))
            for f in robot.findings()
        ]
        pixels = None
        try:
            if (pixels := robot.picture()) is not None:
                findings += _about_frame(pixels, settings)
            if not robot.problem():
                robot.senses()  # which fits the calibration to the frame
        except MmlError as error:
            findings.append(Finding("frame", str(error), False))
        return findings, pixels


def _advised(finding: Finding, alternatives: list[str]) -> Finding:
    if finding.rate is not None and finding.rate < LEAST_RATE:
        text = f"{finding.text} is too slow. Raise it to 10 Hz or more"
        return finding._replace(text=text, ok=False)
    if alternatives:
        names = ", ".join(alternatives[:MOST_ALTERNATIVES])
        return finding._replace(text=f"{finding.text}. Of its type there is {names}")
    return finding


def _about_frame(pixels: Pixels, settings: RobotSettings) -> Iterator[Finding]:
    size = f"{pixels.shape[1]}x{pixels.shape[0]}"
    if pixels.std(axis=(0, 1)).max() < LEAST_CONTRAST:
        yield Finding("frame", f"{size}, and blank. Check the lens's cap and the exposure", False)
    elif (pixels == pixels[..., :1]).all():
        yield Finding("frame", f"{size}, and grey. Objects are found by their colour", False)
    else:
        frame = Frame(lambda: colour_corrector(settings)(pixels))
        seen = [name for name, hue in HUES.items() if HueFinder(hue).blobs(frame)]
        yield Finding("frame", f"{size}, with {', '.join(seen) or 'no object'} in view", True)
