"""Finds out what a fleet's logs hold, and which of it one strategy can be fitted to."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from mml_core.errors import MmlError, shown
from mml_manager.gate.config import WORD
from mml_ros.log.reader import Log
from mml_ros.log.records import Break, Lesson, Step

Renames = Mapping[tuple[str, str], str]  # the new name, by resource and old name


@dataclass
class Tally:
    """What one resource did in one run of an arbiter."""

    modules: dict[str, None] = field(default_factory=dict)  # as a set that keeps its order
    steps: int = 0


class Survey(NamedTuple):
    path: Path
    config: dict[str, Any]  # of its latest run
    renames: Renames
    spans: list[tuple[int, range]]  # each a run, and the numbers of its lessons that are there
    tallies: dict[tuple[int, str], Tally]  # by run and resource
    latest: float
    notes: list[str]


class Share(NamedTuple):
    """What to take from one log."""

    path: Path
    resources: dict[int, set[str]]  # by run
    elsewhere: dict[int, list[range]]  # by run, the lessons that come from another copy


def numbered(log: Log) -> Iterator[tuple[int, int, Lesson]]:
    """Each lesson, after its run and its number in that run."""
    run = number = 0
    for lesson in log.lessons():
        if isinstance(lesson, Break):
            run, number = lesson.run, lesson.number
        else:
            yield run, number, lesson
            number += 1


def survey(path: Path) -> Survey:
    log = Log(path)
    try:
        listed, renames = _listed_modules(log)
        parts = {key: {**(log.config.get(key) or {})} for key in ("reward", "learner_options")}
    except (yaml.YAMLError, AttributeError, LookupError, RecursionError, TypeError) as error:
        raise MmlError(f"{path} is damaged: its configuration cannot be read") from error
    spans: list[list[int]] = []
    tallies: dict[tuple[int, str], Tally] = {}
    latest = 0.0
    for run, number, lesson in numbered(log):
        if not spans or spans[-1][::2] != [run, number]:
            spans.append([run, number, number])
        spans[-1][2], latest = number + 1, lesson.time
        if (key := (run, lesson.resource)) not in tallies:
            if not re.fullmatch(WORD, lesson.resource):  # it becomes the name of a file
                raise MmlError(f"{path} is damaged: '{shown(lesson.resource)}' is no resource")
            tallies[key] = Tally(dict.fromkeys(listed.get(lesson.resource, ())))
        if isinstance(lesson, Step):
            tallies[key].steps += 1
            tallies[key].modules |= dict.fromkeys(lesson.requests)
    notes = [f"{path}: {problem}" for problem in log.problems]
    if not spans:
        notes.append(f"{path} holds no single decisions, so it teaches nothing.")
    elif any(first for _, first, _ in spans):
        notes.append(f"{path}: some decisions are thinned to summaries or lost. The rest is used.")
    ranges = [(run, range(first, end)) for run, first, end in spans]
    return Survey(path, log.config | parts, renames, ranges, tallies, latest, notes)


def module_sets(surveys: Iterable[Survey], renames: Renames) -> dict[str, Counter[tuple[str, ...]]]:
    """For each resource, the steps that were taken with each set of modules."""
    runs: dict[tuple[int, str], Tally] = {}
    for each in surveys:
        for key, tally in each.tallies.items():
            runs[key] = max(runs.get(key, tally), tally, key=lambda copy: copy.steps)
    sets: dict[str, Counter[tuple[str, ...]]] = {}
    for (_, resource), tally in runs.items():
        if tally.steps and tally.modules:
            sets.setdefault(resource, Counter())[names_in(tally, resource, renames)] += tally.steps
    return sets


def best_supported(sets: Counter[tuple[str, ...]]) -> tuple[str, ...]:
    """The set with most evidence. A run that had further modules is evidence for it too."""

    def evidence(modules: tuple[str, ...]) -> int:
        return len(modules) * sum(n for others, n in sets.items() if {*modules} <= {*others})

    return max(sets, key=evidence)


def shares(
    surveys: Sequence[Survey], needed: Mapping[str, set[str]], renames: Renames, notes: list[str]
) -> list[Share]:
    """Takes each lesson once, and none from a run that lacked a `needed` module.

    There that module would seem to have waited for ever at no cost.
    """
    taken: dict[int, list[range]] = {}
    found: dict[int, Share] = {}
    # The fullest copy of a run goes first, so that its episodes are not cut in two.
    by_size = sorted(enumerate(surveys), key=lambda pair: -sum(len(s) for _, s in pair[1].spans))
    for place, each in by_size:
        share = Share(each.path, {}, {run: list(taken.get(run, ())) for run, _ in each.spans})
        for (run, resource), tally in each.tallies.items():
            lacking = needed.get(resource, set()) - {*names_in(tally, resource, renames)}
            if lacking:
                names = ", ".join(sorted(lacking)[:5])
                notes.append(f"{each.path}: runs in which {resource} lacked {names} are left out.")
            elif resource in needed:
                share.resources.setdefault(run, set()).add(resource)
        if any(_overlaps(span, share.elsewhere[run]) for run, span in each.spans):
            notes.append(f"{each.path} repeats decisions of another log. They count once.")
        for run, span in each.spans:
            taken.setdefault(run, []).extend([span] if run in share.resources else [])
        found[place] = share
    return [found[place] for place in sorted(found) if found[place].resources]


def names_in(tally: Tally, resource: str, renames: Renames) -> tuple[str, ...]:
    return tuple(dict.fromkeys(renames.get((resource, name), name) for name in tally.modules))


def _overlaps(span: range, others: Iterable[range]) -> bool:
    return any(other.start < span.stop and span.start < other.stop for other in others)


def _listed_modules(log: Log) -> tuple[dict[str, list[str]], Renames]:
    """The learners' modules that every file of the log's runs has listed, and the renamings."""
    listed: dict[str, list[str]] = {}
    renames = {}
    for text in dict.fromkeys(heading.config for heading in log.files.values()):
        for resource, keys in yaml.safe_load(text)["resources"].items():
            modules = {n: m for n, m in keys.get("modules", {}).items() if not m.get("override")}
            listed[resource] = [name for name in listed.get(resource, modules) if name in modules]
            for name, own in modules.items():
                if own.get("renamed_from"):
                    renames[resource, own["renamed_from"]] = name
    return listed, renames
