"""What the learner reports."""

from typing import NamedTuple


class Finding(NamedTuple):
    """One effect that reward has shown, with its uncertainty."""

    kind: str  # such as "grant", "staleness", "deadline", "order", "failure" or "success"
    modules: tuple[str, ...]  # empty if it holds for all modules
    task: str | None
    effect: float  # the posterior mean, in the unit that `sentence` names
    low: float  # the ends of a 95% credible interval
    high: float
    sentence: str
