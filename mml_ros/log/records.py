"""What a log holds. Each `time` is in seconds since 1970, and "" stands for no name."""

import re
from collections.abc import Mapping
from typing import NamedTuple

SECONDS_BEFORE_A_FAILURE = 10.0


class Step(NamedTuple):
    """One decision as a learner was told of it: the arguments of `Arbiter.grant`, and the grant."""

    time: float
    resource: str
    granted: str | None
    requests: Mapping[str, float]
    hints: Mapping[str, float] | None
    context: Mapping[str, float] | None
    costs: Mapping[str, float] | None
    importance: Mapping[str, float] | None
    task: str | None
    arm: str


class Reward(NamedTuple):
    """A reward that reached the learner of a resource."""

    time: float
    resource: str
    value: float


class EpisodeEnd(NamedTuple):
    time: float
    resource: str


class Break(NamedTuple):
    """What follows does not continue what came before: a start, or records that are gone."""

    time: float
    run: int  # drawn at random for each start of an arbiter
    number: int  # of the next lesson, counted from that start


Lesson = Step | Reward | EpisodeEnd


class Grant(NamedTuple):
    """Each decision, also those of locks and overrides, which no learner hears of."""

    time: float
    resource: str
    module: str
    reason: str
    task: str


class Cost(NamedTuple):
    """What a run took from a budget. A late answer adds a correction, which may be negative."""

    time: float
    resource: str
    module: str
    cost: float


class Usage(NamedTuple):
    """What a module got in the `seconds` before `time`, on its resource's clock."""

    time: float
    resource: str
    module: str
    task: str
    arm: str
    max_wait: float  # in force, or 0
    seconds: float
    grants: float
    forced: float  # grants that a bound on waiting took from the learner
    held: float  # seconds, of an exclusive resource
    cost: float
    allowance: float  # the resource's budget times `seconds`; 0 for an exclusive one
    longest_gap: float  # without a grant, whether it asked or not
    longest_wait: float  # while it asked, for a module with a `max_wait`
    late: float  # waits that passed `max_wait`
    failures: float
    gap_at_failures: float  # the sum, over the failures, of the time since its last grant
    successes: float
    gap_at_successes: float
    squared_gaps: float  # at both, for their variance

    @property
    def rate(self) -> float:
        """Grants a second."""
        return self.grants / self.seconds if self.seconds else 0.0


class Earnings(NamedTuple):
    """The task's reward in the `seconds` before `time`, on the robot's clock."""

    time: float
    task: str
    arm: str
    seconds: float
    rewards: float  # how many came
    total: float
    episodes: float
    successes: float  # episodes whose last reward was above 0
    failures: float  # and below 0
    cpu: float  # seconds that the arbiter itself computed; 0 if unknown
    elapsed: float  # seconds on the machine's clock


class Failure(NamedTuple):
    """How one module stood at a failure. The rows of a failure share its `time` and `number`."""

    time: float
    number: float
    task: str
    reward: float
    resource: str
    module: str
    gap: float  # since its last grant, or the start
    grants: float  # in the last `SECONDS_BEFORE_A_FAILURE`
    state: str


class Trouble(NamedTuple):
    """A warning that stood in the `seconds` before `time`."""

    time: float
    resource: str
    text: str
    is_guarantee: float  # 1 if it says that a guarantee is broken or in doubt
    seconds: float


def gist(warning: str) -> str:
    """What stays the same while its figures change."""
    return re.sub(r"(?<= )\d[\d.]*", "", warning)


class Verdict(NamedTuple):
    """The comparison's standing, whenever it changed."""

    time: float
    text: str


Row = Grant | Cost | Usage | Earnings | Failure | Trouble | Verdict
