"""Sets the rules aside for a while if obeying them pays clearly less than taking turns did."""

import math
from collections import deque
from statistics import fmean, pvariance

BLOCK = 32  # decisions that count as one episode, where there are none
LONGEST_EPISODE = 400
REMEMBERED, RECENT, FEWEST = 40, 16, 4  # episodes
CLEARLY = 3.0  # standard errors


class Guard:
    def __init__(self) -> None:
        self.episodic = False
        self._plain: deque[float] = deque(maxlen=REMEMBERED)
        self._guided: deque[float] = deque(maxlen=RECENT)
        self._total, self._decisions, self._resting = 0.0, 0, 0

    @property
    def objects(self) -> bool:
        return self._resting > 0

    def count(self, reward: float, ended: bool, guided: bool) -> bool:
        """Takes one decision's reward. True if `objects` has changed."""
        self._total += reward
        self._decisions += 1
        if ended and not self.episodic:
            self.episodic = True
            self.forget()
        if not ended and self._decisions < (LONGEST_EPISODE if self.episodic else BLOCK):
            return False
        (self._guided if guided else self._plain).append(self._total)
        self._total, self._decisions = 0.0, 0
        if self._resting:
            self._resting -= 1
            return not self._resting
        if guided and self._is_worse():
            self._guided.clear()
            self._plain.clear()
            self._resting = RECENT
            return True
        return False

    def _is_worse(self) -> bool:
        plain, guided = self._plain, self._guided
        if len(plain) < FEWEST or len(guided) < RECENT or fmean(guided) >= fmean(plain):
            return False
        spread = max(pvariance(plain), pvariance(guided)) * (1 / len(plain) + 1 / len(guided))
        return fmean(plain) - fmean(guided) > CLEARLY * math.sqrt(spread) + 1e-9 * abs(plain[0])

    def forget(self) -> None:
        self._plain.clear()
        self._guided.clear()
