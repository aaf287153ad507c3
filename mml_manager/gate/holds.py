"""Commands that take time, and for how long the holder of a resource keeps it."""

import math
from dataclasses import dataclass, field
from typing import Any


@dataclass(eq=False)
class Command:
    """A request that is sent only once, and then runs for a time: a trajectory or a goal.

    Args:
        content: What the module sent.
        duration: The seconds that it says it takes, or 0.
        is_goal: Whether a server reports its end. Otherwise it ends after its duration.
    """

    content: Any
    duration: float = 0.0
    is_goal: bool = False
    heard_at: float = field(default=0.0, init=False)  # on the resource's clock, as are the next
    started_at: float | None = field(default=None, init=False)
    # Since when an override or its own `needs` have kept it from its turn.
    blocked_since: float | None = field(default=None, init=False)
    # It replaced one that had only just come, so it is one target of a stream.
    is_streamed: bool = field(default=False, init=False)
    # The modules with a `max_wait` that it let go first, so that they need not cut it short.
    yielded_to: set[str] = field(default_factory=set, init=False)


class Hold:
    """Until when the holder keeps the resource, while it asks, whatever the learner wants.

    A `min_dwell`, a run time and a command all extend it. Only the dwell is firm: past
    `firm_end`, a stated `max_wait` may cut in.
    """

    def __init__(self, firm_end: float = -math.inf) -> None:
        self.end = self.firm_end = firm_end

    def last_until(self, end: float) -> None:
        """In place of what an earlier command or run asked for."""
        self.end = max(self.firm_end, end)

    def next_decision(self, now: float, usual: float) -> float:
        """A dwell is one long step. A command takes steps of the usual length, up to its end."""
        is_running = self.end > max(now, self.firm_end)
        return max(self.firm_end, min(usual, self.end) if is_running else usual)
