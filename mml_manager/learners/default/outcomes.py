"""The latest outcomes of blocks that were spent in one way."""

from collections import deque

REMEMBERED = 20


class Outcomes:
    def __init__(self) -> None:
        self.latest: deque[float] = deque(maxlen=REMEMBERED)
        self.mean = self.squares = 0.0  # the latter are about the mean

    def __len__(self) -> int:
        return len(self.latest)

    def add(self, outcome: float) -> None:
        self.latest.append(outcome)
        self.mean = sum(self.latest) / len(self.latest)
        self.squares = sum((each - self.mean) ** 2 for each in self.latest)

    def lead_over(self, other: "Outcomes") -> float:
        """In standard errors, and 0 while either has too few to tell."""
        if min(len(self), len(other)) < 2:
            return 0.0
        lead = self.mean - other.mean
        variance = (self.squares + other.squares) / (len(self) * len(other))
        rounding = (1e-9 * self.mean) ** 2 + 1e-300
        return lead / (variance + lead**2 / 50 + rounding) ** 0.5
