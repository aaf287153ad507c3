"""The latest rates and gaps, and the course of reward, from the summaries that the log gets."""

from collections import deque

from mml_ros.log.records import Earnings, Usage
from mml_ros.log.tables import Names, Table, from_table, joined, merged, to_table
from mml_ros.log.trends import Trend, reward_trend

SECONDS_SHOWN = 20.0
BLOCKS_OF_TREND = 12
MOST_EARNINGS = 256


class Recent:
    """Give `add` to a `Recorder` as its `on_summary`. Its memory does not grow."""

    def __init__(self) -> None:
        self._names = Names()
        self._usage: deque[tuple[float, Table]] = deque()
        self._earnings: list[Table] = []

    def add(self, usage: list[Usage], earnings: Earnings) -> None:
        # All tasks are added up here. Their names are not kept, since new ones may never cease.
        usage = [row._replace(task="", arm="") for row in usage]
        earnings = earnings._replace(task="", arm="")
        self._usage.append((earnings.time, to_table(Usage, usage, self._names)))
        self._earnings.append(to_table(Earnings, [earnings], self._names))
        while self._usage[0][0] <= earnings.time - SECONDS_SHOWN:
            self._usage.popleft()
        if len(self._earnings) > MOST_EARNINGS:
            whole = joined(Earnings, self._earnings)
            period = max(1.0, (whole[0, -1] - whole[0, 0]) / MOST_EARNINGS)
            self._earnings = [merged(Earnings, whole, period)]

    def usage(self) -> list[Usage]:
        """One row for each module, of the last `SECONDS_SHOWN`."""
        whole = joined(Usage, (table for _, table in self._usage))
        return from_table(Usage, merged(Usage, whole, over=["max_wait"]), self._names)

    def trend(self) -> Trend:
        """Since the start."""
        return reward_trend(joined(Earnings, self._earnings), BLOCKS_OF_TREND)
