"""Scores variants of one replay against a reference that ran every module on every frame."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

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


class ModuleRow(NamedTuple):
    """Recall and precision are None where the module reported or held nothing."""

    module: str
    recall: float | None
    precision: float | None
    rate: float  # runs a second
    longest_gap: float  # seconds between runs
    cores: float
    frames: int  # that were scored
    things: int  # that it reported; a frame counts for the unscored ones before it too
    held: int  # as those frames came
    found: int  # of the things, those that were held

    def figures(self) -> dict[str, float | None]:
        """Without its name and its counts."""
        return dict(zip(self._fields[1:6], self[1:6], strict=True))


class Variant(Protocol):
    """A replay, as `mml_replay.replay.Replay` documents it."""

    claims: Sequence[Claim]

    def cores(self) -> float | None: ...
    def score_modules(self) -> Callable[[], list[ModuleRow]]: ...
    def too_sparse(self) -> str | None: ...


class Comparison:
    """`unsound` says why some variants have no figures. The others get a folder of CSV files each.

    A variant that scores its own modules has their sums as its figures. Otherwise its whole
    memory is compared with the reference's.
    """

    def __init__(self, folder: Path, radius: float, unsound: Mapping[str, str]) -> None:
        self.unsound = dict(unsound)
        self.steps = 0
        self.logs: dict[str, AttentionLog] = {}
        self._folder, self._radius = folder, radius
        self._variants: dict[str, Variant] = {}
        self._modules: dict[str, Callable[[], list[ModuleRow]]] = {}
        self._by_memory: set[str] = set()
        self._present = 0
        self._found: Counter[str] = Counter()
        self._remembered: Counter[str] = Counter()

    def add_variant(self, name: str, variant: Variant) -> None:
        folder = self._folder / f"variant-{len(self.logs) + 1}"
        folder.mkdir()
        self.logs[name], self._variants[name] = AttentionLog(folder, variant.claims), variant
        self._modules[name] = variant.score_modules()
        self._by_memory |= set() if self._modules[name]() else {name}

    def add(self, reference: Moment, variants: Sequence[Moment]) -> None:
        from mml_analysis.recall import matches  # SciPy takes longer to load than a short replay

        present = _by_appearance(thing for thing in reference.memory if thing.age == 0)
        self._present += sum(map(len, present.values()))
        self.steps += 1
        for (name, log), moment in zip(self.logs.items(), variants, strict=True):
            log.add(moment)
            if name in self._by_memory:
                remembered = _by_appearance(moment.memory)
                self._remembered[name] += len(moment.memory)
                for appearance, places in present.items():
                    self._found[name] += matches(places, remembered[appearance], self._radius)

    def rows(self) -> list[VariantRow]:
        unsound = [VariantRow(name, note=why) for name, why in self.unsound.items()]
        return [*map(self._row, self.logs), *unsound]

    def module_rows(self) -> dict[str, list[ModuleRow]]:
        """By variant."""
        return {name: rows for name in self.logs if (rows := self._modules[name]())}

    def close(self) -> None:
        for name, log in list(self.logs.items()):
            log.close()
            if why := self._variants[name].too_sparse():
                self.unsound[name] = why
                shutil.rmtree(self.logs.pop(name).folder)
        with table_writer(self._folder / "whatif.csv", VariantRow._fields) as write:
            for row in self.rows():
                write(row)
        if by_variant := self.module_rows():
            columns = ["variant", *ModuleRow._fields]
            with table_writer(self._folder / "modules.csv", columns) as write:
                for name, rows in by_variant.items():
                    for own in rows:
                        write([name, *own])

    def _row(self, name: str) -> VariantRow:
        log, cores = self.logs[name], self._variants[name].cores()
        found, present, held = self._found[name], self._present, self._remembered[name]
        if own := self._modules[name]():
            found, held = sum(row.found for row in own), sum(row.held for row in own)
            # A file that leaves out a module of another file misses what that one reports.
            everyone = {row.module: row.things for rows in self._modules.values() for row in rows()}
            present = sum((everyone | {row.module: row.things for row in own}).values())
        waits = log.waits.rows()
        return VariantRow(
            name,
            share(found, present),
            share(found, held),
            round(sum(stretch.reward for stretch in log.bins), 2),
            cores and round(cores, 4),
            max(row.longest_wait for row in waits),
            sum(row.starved for row in waits),
            f"{log.folder.name}/",
        )


def share(part: int, whole: int) -> float | None:
    return round(part / whole, 3) if whole else None


def _by_appearance(things: Iterable[ProtoObject]) -> Places:
    places: Places = defaultdict(list)
    for thing in things:
        places[thing.kind, thing.hue].append(thing.position)
    return places
