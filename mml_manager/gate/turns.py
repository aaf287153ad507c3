"""Fits commands that take time into the bounds on waiting."""

from collections.abc import Callable

from mml_manager.gate.requests import Requests
from mml_manager.waits import ROUNDING, Turns, Waits


class CommandTurns:
    """To the default bound a command is one whole turn. A stated `max_wait` may cut it.

    `shortest` gives the turn of a module without its command.
    """

    def __init__(self, waits: Waits, requests: Requests, shortest: Callable[[str], float]) -> None:
        self._waits, self._requests, self._shortest = waits, requests, shortest
        self._put_off: str | None = None  # its command was chosen, but let a `max_wait` go first

    def length(self, name: str) -> float:
        if name not in self._requests.commands:
            return self._shortest(name)
        return max(self._shortest(name), self._requests.seconds_of(name))

    def may_go_on(self, turns: Turns, holder: str | None, seconds: float) -> bool:
        """Whether every stated limit still holds if the holder keeps it for that long."""
        return self._waits.most_urgent(self._cut(turns), holder)[1] >= seconds - ROUNDING

    def winner(self, turns: Turns, choice: str | None, turn: float) -> str | None:
        """Which module of `turns` goes now, given the learner's `choice` and that one's `turn`."""
        put_off, self._put_off = self._put_off, None
        if put_off and put_off in turns and self._requests.begins_turn(put_off):
            choice = put_off
        if choice and self._requests.begins_turn(choice):
            turn = turns[choice]
        cut = self._cut(turns)
        winner = self._waits.overrule(turns, choice, turn, cut)
        if winner and self._requests.begins_turn(winner):
            # Better before the command than in the middle of it; but each only once.
            urgent, room = self._waits.most_urgent(cut, winner)
            yielded_to = self._requests.commands[winner].yielded_to
            if urgent and room < turns[winner] - ROUNDING and urgent not in yielded_to:
                yielded_to.add(urgent)
                self._put_off, winner = winner, urgent
        return winner

    def _cut(self, turns: Turns) -> Turns:
        return {name: self._shortest(name) for name in turns} if self._requests.commands else turns
