"""Tells a new message from a copy that came through another subscription to the same topic."""

from collections import OrderedDict
from collections.abc import Hashable

REMEMBERED = 512

Identity = tuple[int, int]  # when it was sent, and its publisher's count of messages


class Copies:
    """A reliable subscription may bring a message only after a later one came by best effort.

    With `restores_order`, the later one then counts again when its copy follows, so that a
    state ends as it was last sent.
    """

    def __init__(self, restores_order: bool) -> None:
        self._restores_order = restores_order
        self._channels = OrderedDict[Identity, set[Hashable]]()
        self._latest: Identity = 0, 0

    def is_news(self, message: Identity, channel: Hashable) -> bool:
        channels = self._channels.setdefault(message, set())
        # The same channel repeats an identity only if the middleware numbers no messages.
        news = not channels or channel in channels
        if not news and self._restores_order and message > self._latest:
            news = channel in self._channels.get(self._latest, ())
        channels.add(channel)
        if news:
            self._latest = message
        if len(self._channels) > REMEMBERED:
            self._channels.popitem(last=False)
        return news
