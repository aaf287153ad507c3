"""What happened before each failure."""

import math
from itertools import pairwise
from operator import attrgetter
from typing import Any

from scipy.special import stdtrit

from mml_analysis.log_report.digest import Digest
from mml_analysis.log_report.parts import (
    Answer,
    Fold,
    Grid,
    Timeline,
    counted,
    date,
    duration,
    during,
)
from mml_analysis.log_report.usage import grouped, is_shared_with
from mml_core.errors import printable
from mml_ros.log.records import SECONDS_BEFORE_A_FAILURE, Earnings, Failure, Grant, Usage
from mml_ros.log.tables import field

MOST_LISTED, MOST_DRAWN = 200, 20
MOST_COMPARED, MOST_NAMED = 8, 3
LEAST_VARIANCE = 1e-6  # s², below which gaps differ only by rounding
STEPS_OF_A_TIMELINE = 100


def failures(digest: Digest) -> Answer:
    answer = Answer("What happened before each failure?", "")
    failed, episodes = (field(Earnings, digest.earnings, n).sum() for n in ("failures", "episodes"))
    if not failed:
        answer.short = f"There was no failure in {counted(episodes, 'episode')}."
        if not episodes:
            answer.short = "The log has no episodes. They need reward.failure or reward.action."
        return answer
    answer.short = f"{failed:,.0f} of {counted(episodes, 'episode')} ended in failure."
    _compare_with_successes(digest, answer)
    latest = digest.failures[::-1][:MOST_LISTED]
    said = "Each failure follows, the latest first."
    if len(latest) < failed:
        said = f"The latest {len(latest)} follow. failures.csv has {len(digest.failures):,}."
    answer.parts.append(said)
    for place, modules in enumerate(latest):
        grants = digest.grants_before(modules[0].time) if place < MOST_DRAWN else []
        answer.parts.append(_fold(modules, grants, is_open=place == 0))
    return answer


def evidence(row: Usage) -> float:
    """Student's t, for the difference between the mean gaps at failures and at successes.

    Its variance is that of all the gaps, as it would be if the outcome did not depend on them.
    """
    count = row.failures + row.successes
    variance = (
        row.squared_gaps / count - ((row.gap_at_failures + row.gap_at_successes) / count) ** 2
    )
    difference = row.gap_at_failures / row.failures - row.gap_at_successes / row.successes
    return difference / math.sqrt(
        max(variance, LEAST_VARIANCE) * count / row.failures / row.successes
    )


def _compare_with_successes(digest: Digest, answer: Answer) -> None:
    """Each module is tested in each task, so the 5% of error is shared out (Bonferroni)."""
    shared = filter(is_shared_with, digest.usage(["arm", "max_wait"]))
    rows = sorted((r for r in shared if r.failures and r.successes), key=evidence, reverse=True)
    if not rows:
        return
    has_tasks, cells, clear = any(row.task for row in rows), [], dict[str, str]()
    for row in rows[:MOST_COMPARED]:
        gaps = row.gap_at_failures / row.failures, row.gap_at_successes / row.successes
        where = during(row.task, has_tasks)
        # Gaps are skewed, so only the rarer outcome counts towards the degrees of freedom.
        freedom = min(row.failures, row.successes) - 1
        if is_clear := freedom and evidence(row) > stdtrit(freedom, 1 - 0.05 / len(rows)):
            clear.setdefault(
                row.module,
                f"At a failure{where}, {row.module} had gone {duration(gaps[0])} without a grant "
                f"on average, against {duration(gaps[1])} at a success.",
            )
        name = f"{row.module} ({row.resource}){where}"
        cells.append(
            [name, *map(duration, gaps), f"{row.failures:,.0f}", "yes" if is_clear else "no"]
        )
    unclear = ["No module had waited clearly longer at the failures than at the successes."]
    answer.short = " ".join([answer.short, *([*clear.values()][:MOST_NAMED] or unclear)])
    header = ["Module", "At a failure", "At a success", "Failures", "Clearly longer"]
    answer.parts += [
        "The table lists the strongest differences. A clear one is unlikely to be chance, but it "
        "does not prove that the gap caused the failures.",
        Grid("The mean time since a module's last grant", header, cells),
    ]


def _fold(modules: list[Failure], grants: list[Grant], is_open: bool) -> Fold:
    """`modules` has the longest gap first."""
    first = modules[0]
    when = f"{date(first.time)}{during(first.task, False)}"
    line = f"{when}. Longest gap: {first.module}, {duration(first.gap)}"
    by_resource = grouped(grants, attrgetter("resource"))
    rows: list[list[Any]] = [
        [
            f"{row.module} ({row.resource})",
            f"{duration(row.gap)} ago" if row.gap else "now",
            _timeline(row, by_resource.get(row.resource, [])) if grants else f"{row.grants:.0f}",
            printable(row.state),
        ]
        for row in modules
    ]
    last = f"Grants in the last {SECONDS_BEFORE_A_FAILURE:g} s"
    return Fold(line, Grid("", ["Module", "Last grant", last, "State"], rows, True), is_open)


def _timeline(row: Failure, grants: list[Grant]) -> Timeline:
    """A mark where each grant began. Marks that touch are joined, which bounds the page's size."""
    ages = (row.time - grant.time for grant in grants if grant.module == row.module)
    last = STEPS_OF_A_TIMELINE - 1
    steps = sorted({round((1 - age / SECONDS_BEFORE_A_FAILURE) * last) for age in ages})
    marks = [[step, step + 1] for step in steps[:1]]
    for before, step in pairwise(steps):
        if step == before + 1:
            marks[-1][1] = step + 1
        else:
            marks.append([step, step + 1])
    return Timeline([(a / STEPS_OF_A_TIMELINE, b / STEPS_OF_A_TIMELINE) for a, b in marks])
