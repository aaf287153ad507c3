"""The laser scanner that a base looks through before it drives."""

from typing import Any

from mml_core.errors import MmlError
from mml_core.records import Drive
from mml_ros.codecs import from_stamp
from world_bridges.arena import STILL
from world_bridges.base.odometer import Odometer
from world_bridges.base.path import Surroundings
from world_bridges.base.settings import BaseSettings
from world_bridges.robot.robot import Finding, Listener, Pulse, latency_finding

REMEDY = (
    "Start the scanner's driver, or set `scan`. With no scanner, "
    "clear the floor and set `floor_is_clear: true`"
)


class Scanner:
    """With `floor_is_clear`, the base may do without it until a scan has come."""

    def __init__(self, listener: Listener, settings: BaseSettings, odometer: Odometer) -> None:
        self._settings, self._odometer = settings, odometer
        self._pulse = Pulse(settings.scan, REMEDY)
        self._scan: Any = None
        self._surroundings: Surroundings | None = None  # of that scan, once asked for
        listener.listen(settings.scan, ["sensor_msgs/msg/LaserScan"], self._keep, False)

    def findings(self) -> list[Finding]:
        topic = self._settings.scan
        if self._is_done_without():
            text = "none, so it trusts `floor_is_clear`, and sees no wall and no person"
            return [Finding(topic, text, True, for_motion=True)]
        # A scanner of 5 Hz is common, and is fast enough, so no rate is held against it.
        found = [self._pulse.finding()._replace(rate=None)]
        if found[0].ok and self._odometer.trail.times:
            age = self._odometer.age_of(self._scan.header.stamp)
            found.append(latency_finding(age, "scans"))
            try:
                self._looked_at()
            except MmlError as error:
                found[0] = Finding(topic, str(error), False)
        return [finding._replace(for_motion=True) for finding in found]

    def allowed(self, drive: Drive) -> tuple[Drive, str | None]:
        """What the base may do of `drive`, and what keeps it from moving at all."""
        if self._is_done_without():
            return drive, None
        if problem := next((each for each in self.findings() if not each.ok), None):
            return STILL, problem.text
        odometer = self._odometer
        return self._looked_at().allowed(drive, odometer.pose(), odometer.trail.velocity())

    def _is_done_without(self) -> bool:
        return self._settings.floor_is_clear and self._scan is None

    def _keep(self, scan: Any) -> None:
        if self._scan is None or scan.header.stamp != self._scan.header.stamp:
            self._pulse.beat()
        self._scan, self._surroundings = scan, None

    def _looked_at(self) -> Surroundings:
        if self._surroundings is None:
            header, odometer = self._scan.header, self._odometer
            if self._settings.scan_position is None and header.frame_id != odometer.base_frame:
                raise MmlError(
                    f"its frame '{header.frame_id}' is not the base's. "
                    "Set `scan_position` and `scan_pan_degrees`"
                )
            pose_then = odometer.trail.at(from_stamp(header.stamp))
            self._surroundings = Surroundings(self._scan, pose_then, self._settings)
        return self._surroundings
