"""Records as tables of numbers, which are cheap to store and to add up."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from hashlib import blake2b
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from mml_ros.log.records import Break, EpisodeEnd, Lesson, Reward, Step

Table = NDArray[np.float64]  # one row for each field of a record, and one column for each record
Kind = Any  # a class of records
R = TypeVar("R", bound=tuple)
STEP, REWARD, EPISODE_END = range(3)
INPUTS = ("requests", "hints", "context", "costs", "importance")
_inputs_of = attrgetter(*INPUTS)
# How the fields of summaries add up. Rows that differ in any other field stay apart.
LARGEST = {"time", "longest_gap", "longest_wait"}
SUMMED = {
    *("seconds", "grants", "forced", "held", "cost", "allowance", "late", "cpu", "rewards"),
    *("total", "episodes", "failures", "gap_at_failures", "successes", "gap_at_successes"),
    *("squared_gaps", "elapsed"),
}


class LessonRow(NamedTuple):
    time: float
    run: float
    number: float
    kind: float  # STEP, REWARD or EPISODE_END
    resource: str
    granted: str
    task: str
    arm: str
    reward: float
    requests: float  # how many rows of `InputRow` each of these has, or -1 for None
    hints: float
    context: float
    costs: float
    importance: float


class InputRow(NamedTuple):
    time: float
    number: float  # of its lesson
    input: float  # its place in `INPUTS`
    module: str
    value: float


class Names(dict[str | None, float]):
    """Gives each text a number: its 48-bit hash, which is the same in every file. No text is 0."""

    def __init__(self) -> None:
        super().__init__({None: 0.0, "": 0.0})
        self.texts = {0.0: ""}

    def __missing__(self, text: str) -> float:
        digest = blake2b(text.encode(errors="replace"), digest_size=6).digest()
        number = self[text] = float(int.from_bytes(digest))
        self.texts[number] = text
        return number

    def text(self, number: float) -> str:
        """Damage may have cost a name, and left its number."""
        return self.texts.get(number, f"unknown_{number:.0f}")


@cache
def text_fields(kind: Kind) -> list[int]:
    return [place for place, hint in enumerate(kind.__annotations__.values()) if hint is str]


def field(kind: Kind, table: Table, name: str) -> Table:
    return table[kind._fields.index(name)]


def to_table(kind: Kind, records: Sequence[tuple], names: Names) -> Table:
    fields: list[Any] = list(zip(*records, strict=True)) or [()] * len(kind._fields)
    for place in text_fields(kind):
        fields[place] = list(map(names.__getitem__, fields[place]))
    return np.array(fields, dtype=np.float64)


def from_table(kind: type[R], table: Table, names: Names) -> list[R]:
    fields = table.tolist()
    for place in text_fields(kind):
        texts = {number: names.text(number) for number in set(fields[place])}
        fields[place] = map(texts.__getitem__, fields[place])
    return list(map(kind, *fields))


def joined(kind: Kind, tables: Iterable[Table]) -> Table:
    return np.concatenate([np.empty((len(kind._fields), 0)), *tables], axis=1)


def merged(kind: Kind, table: Table, period: float = np.inf, over: Collection[str] = ()) -> Table:
    """Adds up summaries: those within each `period` of seconds, and that differ only in `over`.

    The report, `mml watch` and thinning all get their rates and gaps from this.
    """
    if not table.size:
        return table
    names = kind._fields
    keys = [place for place, name in enumerate(names) if name not in {*SUMMED, *LARGEST, *over}]
    groups = np.vstack([table[keys], np.floor(table[0] / period)])
    order = np.lexsort(groups)
    groups, table = groups.take(order, axis=1), table.take(order, axis=1)
    table[[names.index(name) for name in over]] = 0
    starts = np.flatnonzero(np.append(True, (groups[:, 1:] != groups[:, :-1]).any(axis=0)))
    result = np.array(
        [
            (np.add if name in SUMMED else np.maximum).reduceat(values, starts)
            for name, values in zip(names, table, strict=True)
        ]
    )
    return result[:, np.argsort(result[0], kind="stable")]


def lesson_tables(
    lessons: Iterable[tuple[int, Lesson]], run: int, names: Names
) -> tuple[Table, Table]:
    """The tables of `LessonRow` and `InputRow`, for lessons with their numbers."""
    rows: list[tuple] = []
    modules: list[str] = []
    values: list[float] = []
    for number, lesson in lessons:
        if type(lesson) is Step:
            counts = []
            for given in _inputs_of(lesson):
                counts.append(-1 if given is None else len(given))
                if given:
                    modules += given
                    values += given.values()
            own = (STEP, lesson.resource, lesson.granted, lesson.task, lesson.arm, 0.0, *counts)
        else:
            kind, value = (REWARD, lesson.value) if type(lesson) is Reward else (EPISODE_END, 0.0)
            own = (kind, lesson.resource, "", "", "", value, *[-1] * len(INPUTS))
        rows.append((lesson.time, run, number, *own))
    table = to_table(LessonRow, rows, names)
    sizes = _sizes(table)
    inputs = [
        table[0].repeat(sizes.sum(axis=0)),
        field(LessonRow, table, "number").repeat(sizes.sum(axis=0)),
        np.tile(np.arange(len(INPUTS)), len(rows)).repeat(sizes.T.ravel()),
        list(map(names.__getitem__, modules)),
        values,
    ]
    return table, np.array(inputs, dtype=np.float64)


def lessons_of(
    files: Iterable[tuple[Table, Table, Names]],
) -> Iterator[Step | Reward | EpisodeEnd | Break]:
    """The inverse of `lesson_tables`. One that has lost a name or an input is left out."""
    expected = None
    for table, inputs, names in files:
        table = _with_known_names(LessonRow, table, names)
        _, numbers, _, ids, numeric = _with_known_names(InputRow, inputs, names)
        texts = {number: names.text(number) for number in np.unique(ids).tolist()}
        modules, values = list(map(texts.__getitem__, ids.tolist())), numeric.tolist()
        wanted = field(LessonRow, table, "number")
        firsts, ends = (numbers.searchsorted(wanted, side) for side in ("left", "right"))
        whole = ends - firsts == _sizes(table).sum(axis=0)
        rows = from_table(LessonRow, table[:, whole], names)
        for row, first in zip(rows, firsts[whole].tolist(), strict=True):
            if (row.run, row.number) != expected:
                yield Break(row.time, int(row.run), int(row.number))
            expected = row.run, row.number + 1
            if row.kind == REWARD:
                yield Reward(row.time, row.resource, row.reward)
            elif row.kind == EPISODE_END:
                yield EpisodeEnd(row.time, row.resource)
            else:
                given: list[Any] = []
                for size in map(int, row[-len(INPUTS) :]):
                    end = first + max(size, 0)
                    pairs = zip(modules[first:end], values[first:end], strict=True)
                    given.append(None if size < 0 else dict(pairs))
                    first = end
                granted, task = row.granted or None, row.task or None
                yield Step._make([row.time, row.resource, granted, *given, task, row.arm])


def _with_known_names(kind: Kind, table: Table, names: Names) -> Table:
    return table[:, np.isin(table[text_fields(kind)], list(names.texts)).all(axis=0)]


def _sizes(lessons: Table) -> NDArray[np.int64]:
    return lessons[-len(INPUTS) :].clip(0).astype(np.int64)
