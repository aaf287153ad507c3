"""Scores variants of one replay against a reference that ran every module on every frame."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mml_analysis.attention_log import AttentionLog
from mml_analysis.moments import Claim, Moment
from mml_analysis.tables import table_writer
from mml_core.records import ProtoObject

Places = defaultdict[tuple[int, float], list[Sequence[float]]]


class VariantRow(NamedTuple):
    """None where no figure can be given."""

    variant: str
    recall: float | None = None
    precision: float | None = None
    reward: float | None = None
    cores: float | None = None
    longest_wait: float | None = None
    starved: int | None = None
    note: str = ""


class Comparison:
    """`unsound` says why some variants were not run. The others get a folder of CSV files each."""

    def __init__(self, folder: Path, radius: float, unsound: Mapping[str, str]) -> None:
        self.unsound = unsound
        self.steps = 0
        self.logs: dict[str, AttentionLog] = {}
        self._folder, self._radius = folder, radius
        self._cores: dict[str, Callable[[], float | None]] = {}
        self._present = 0
        self._found: Counter[str] = Counter()
        self._remembered: Counter[str] = Counter()

    def add_variant(
        self,
        name: str,
        claims: Sequence[Claim],
        cores: Callable[[], float | None],
    ) -> None:
        folder = self._folder / f"variant-{len(self.logs) + 1}"
        folder.mkdir()
        self.logs[name], self._cores[name] = AttentionLog(folder, claims), cores

    def add(self, reference: Moment, variants: Sequence[Moment]) -> None:
        from mml_analysis.recall import matches  # SciPy takes longer to load than a short replay

        present = _by_appearance(thing for thing in reference.memory if thing.age == 0)
        self._present += sum(map(len, present.values()))
        self.steps += 1
        for (name, log), moment in zip(self.logs.items(), variants, strict=True):
            log.add(moment)
            remembered = _by_appearance(moment.memory)
            self._remembered[name] += len(moment.memory)
            for appearance, places in present.items():
                self._found[name] += matches(places, remembered[appearance], self._radius)

    def rows(self) -> list[VariantRow]:
        unsound = [VariantRow(name, note=why) for name, why in self.unsound.items()]
        return [*map(self._row, self.logs), *unsound]

    def close(self) -> None:
        for log in self.logs.values():
            log.close()
        with table_writer(self._folder / "whatif.csv", VariantRow._fields) as write:
            for row in self.rows():
                write(row)

    def _row(self, name: str) -> VariantRow:
        log, found, cores = self.logs[name], self._found[name], self._cores[name]()
        waits = log.waits.rows()
        return VariantRow(
            name,
            round(found / self._present, 3) if self._present else None,
            round(found / self._remembered[name], 3) if self._remembered[name] else None,
            round(sum(stretch.reward for stretch in log.bins), 2),
            cores and round(cores, 4),
            max(row.longest_wait for row in waits),
            sum(row.starved for row in waits),
            f"{log.folder.name}/",
        )


def _by_appearance(things: Iterable[ProtoObject]) -> Places:
    places: Places = defaultdict(list)
    for thing in things:
        places[thing.kind, thing.hue].append(thing.position)
    return places
