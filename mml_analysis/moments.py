"""What the analysis of a recording is told about each step."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from mml_core.records import Frame, ProtoObject


class Claim(NamedTuple):
    resource: str
    module: str


class Moment(NamedTuple):
    time: float  # seconds since the recording began
    asking: Sequence[Claim]
    granted: Collection[Claim]
    memory: Sequence[ProtoObject] = ()
    reward: float = 0.0
    outcome: str | None = None
    frame: Frame | None = None
