"""What anyone's detector reports, and what the memory makes of it."""

from typing import Any, NamedTuple

Box = tuple[float, float, float, float]  # left, top, right, bottom, in pixels
Place = tuple[float, float, float]


class Detection(NamedTuple):
    """One thing in a detector's answer. With no box and no place, its label is all that is known.

    Attributes:
        box: Where it is in the camera's full frame. Only boxes are moved between runs.
        place: Where it is in any other space, such as metres in the camera's frame.
        label: Its class, or its id.
        score: The detector's confidence.
        item: Whatever leads back to the original, such as the element of a ROS message.
    """

    box: Box | None = None
    place: Place | None = None
    label: str = ""
    score: float = 1.0
    item: Any = None

    @property
    def position(self) -> Place | None:
        """Its place, or else the centre of its box."""
        if self.place is not None or self.box is None:
            return self.place
        left, top, right, bottom = self.box
        return (left + right) / 2, (top + bottom) / 2, 0.0


class Track(NamedTuple):
    """A detection, as the memory has it at a camera's latest frame.

    Attributes:
        detection: As the detector last reported it.
        box: Its box, moved to the latest frame. None if the detection has none.
        id: Stays the same while the module's answers match the track.
        age: Seconds from the frame in which it was detected to the latest frame.
        fresh: Whether this is the first frame since the detector reported it.
    """

    detection: Detection
    box: Box | None
    id: int
    age: float
    fresh: bool


class Doubt(NamedTuple):
    """How far the memory of one module may have drifted from what the module would report now."""

    debt: float  # the doubt, summed over the time since the module's last run
    changed: bool  # whether its view differs from that of its last run
    runs: int  # how many runs the memory knew of, by which a late `Doubt` is told
