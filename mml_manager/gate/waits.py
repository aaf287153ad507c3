"""Keeps the promise of `max_wait`, and leaves the learner every choice that does not break it."""

from collections.abc import Callable, Container, Mapping

ROUNDING = 1e-9


class Waits:
    """Waiting clocks, which stand still while `paused`.

    A choice is allowed if, after its turn, the waiting modules can still be served in time in the
    order of their deadlines, which is the best order (Jackson's rule). A module that begins to
    wait fits at the end of that order if its limit covers one turn of each other module with a
    limit, and the longest turn of those without. `conflicts` refuses other limits.
    """

    def __init__(self, limits: Mapping[str, float]) -> None:
        self.limits = limits
        self.paused = False
        self._time = 0.0
        self._read_at: float | None = None
        self._since: dict[str, float] = {}

    def advance(self, now: float) -> None:
        if not self.paused and self._read_at is not None:
            self._time += max(0.0, now - self._read_at)
        self._read_at = now

    def start(self, name: str) -> None:
        if name in self.limits:
            self._since.setdefault(name, self._time)

    def stop(self, name: str | None) -> None:
        self._since.pop(name or "", None)

    def waited(self, name: str) -> float:
        return self._time - self._since.get(name, self._time)

    def most_urgent(
        self,
        asking: Container[str],
        choice: str | None,
        turn_of: Callable[[str | None], float],
        starts_turn: bool,
    ) -> str | None:
        """Who must go now instead of `choice`, if anyone.

        A module is served as its turn starts, or else at some time within the turn.
        """
        deadlines = []
        for name, limit in self.limits.items():
            if name in asking:
                turn = turn_of(name)
                deadlines.append((limit - self.waited(name) + turn * starts_turn, turn, name))
        deadlines.sort()
        elapsed = turn_of(choice)
        for deadline, turn, name in deadlines:
            if name != choice:
                elapsed += turn
                if elapsed > deadline + ROUNDING:
                    return deadlines[0][2]
        return None
