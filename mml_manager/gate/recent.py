"""The latest rates and gaps, and the course of reward, from the summaries that the log gets."""

from collections import deque
from dataclasses import dataclass

from mml_ros.log.records import Earnings, Usage
from mml_ros.log.tables import Names, Table, from_table, joined, merged, to_table
from mml_ros.log.trends import Trend, reward_trend

SECONDS_SHOWN = 20.0
BLOCKS_OF_TREND = 12
MOST_EARNINGS = 256


@dataclass
class _Summary:
    """It becomes a table only if somebody watches."""

    time: float
    rows: list[Usage]
    _table: Table | None = None

    def table(self, names: Names) -> Table:
        """Without the tasks, whose names would pile up if a robot made up new ones."""
        if self._table is None:
            rows = [row._replace(task="", arm="") for row in self.rows]
            self._table = to_table(Usage, rows, names)
        return self._table


class Recent:
    """Give `add` to a `Recorder` as its `on_summary`. Its memory does not grow."""

    def __init__(self) -> None:
        self._names = Names()
        self._usage: deque[_Summary] = deque()
        self._earnings: list[Table] = []

    def add(self, usage: list[Usage], earnings: Earnings) -> None:
        self._usage.append(_Summary(earnings.time, usage))
        self._earnings.append(to_table(Earnings, [earnings._replace(task="", arm="")], self._names))
        while self._usage[0].time <= earnings.time - SECONDS_SHOWN:
            self._usage.popleft()
        if len(self._earnings) > MOST_EARNINGS:
            whole = joined(Earnings, self._earnings)
            period = max(1.0, (whole[0, -1] - whole[0, 0]) / MOST_EARNINGS)
            self._earnings = [merged(Earnings, whole, period)]

    def usage(self) -> list[Usage]:
        """One row for each module, of the last `SECONDS_SHOWN`."""
        whole = joined(Usage, (summary.table(self._names) for summary in self._usage))
        return from_table(Usage, merged(Usage, whole, over=["max_wait"]), self._names)

    def trend(self) -> Trend:
        """Since the start."""
        return reward_trend(joined(Earnings, self._earnings), BLOCKS_OF_TREND)
