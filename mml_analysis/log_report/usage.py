"""What each module got, what that cost, and whether the guarantees held."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from operator import attrgetter
from typing import Any, TypeVar

from mml_analysis.log_report.digest import PARTS, Digest
from mml_analysis.log_report.parts import (
    Answer,
    Bar,
    Course,
    Grid,
    counted,
    date,
    duration,
    during,
    figure,
    hertz,
    listed,
    ratio,
    task_title,
)
from mml_core.errors import printable
from mml_ros.log.records import Earnings, Trouble, Usage, gist
from mml_ros.log.tables import field

MOST_ROWS = 2000  # of one answer
MOST_WARNINGS = 50
SLIVER = 0.1
T = TypeVar("T")


def grouped(rows: Iterable[T], key: Callable[[T], Hashable]) -> dict[Any, list[T]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def is_shared_with(row: Usage) -> bool:
    """False for a module of another resource, which only pays this one."""
    return bool(row.grants or row.longest_gap or row.held)


def rates(digest: Digest) -> Answer:
    question = "What did each module get?"
    if not (rows := list(filter(is_shared_with, digest.usage(["arm", "max_wait"])))):
        return Answer(question, "No time has passed on the robot's clock. Is /clock published?")
    place = attrgetter("task", "resource", "module")
    courses = grouped(digest.course_of_usage(), place)
    for parts in courses.values():  # the rate of a sliver of time is noise
        least = SLIVER * max(part.seconds for part in parts)
        parts[:] = [part for part in parts if part.seconds >= least]
    arms = {(*place(row), row.arm): row for row in digest.usage(["max_wait"]) if row.arm}
    has_tasks = any(row.task for row in rows)
    answer = Answer(question, _about_rates(digest, rows))
    answer.parts.append(
        "The rate is in grants per second. A gap is a time without a grant. It counts even if the "
        "module did not ask or a lock was engaged, so it can be longer than a max_wait. The share "
        "is the module's part of an exclusive resource's time, or of a budget's spending. The "
        "small bars show the rate from the start of the log to its end."
    )
    groups = grouped(sorted(rows, key=attrgetter("module")), attrgetter("task", "resource"))
    seconds = {key: max(row.seconds for row in group) for key, group in groups.items()}
    longest = {task: seconds[task, name] for task, name in sorted(seconds, key=seconds.__getitem__)}
    room = MOST_ROWS
    for task, resource in sorted(groups, key=lambda key: (-longest[key[0]], key)):
        if room <= 0:
            answer.parts.append("There are more modules and tasks than fit here: see usage.csv.")
            break
        group = groups[task, resource][:room]
        spent, room = sum(row.cost for row in group), room - len(group)
        peak = max(part.rate for row in group for part in courses[place(row)])
        cells: list[list[Any]] = []
        for row in group:
            heights = {int(part.time): ratio(part.rate, peak) for part in courses[place(row)]}
            share = ratio(row.cost, spent) if row.allowance else ratio(row.held, row.seconds)
            by_arm = [arms.get((*place(row), arm)) for arm in ("learner", "baseline") if arms]
            cells.append(
                [
                    row.module,
                    hertz(row.rate),
                    duration(row.longest_gap),
                    Bar(share),
                    *(hertz(each.rate) if each else "–" for each in by_arm),
                    Course([heights.get(part) for part in range(PARTS)]),
                ]
            )
        title = f"{resource}{during(task, has_tasks)} ({duration(seconds[task, resource])})"
        compared = ["Learner's rate", "Baseline's rate"] if arms else []
        header = ["Module", "Rate", "Longest gap", "Share", *compared, "Over time"]
        answer.parts.append(Grid(title, header, cells))
    return answer


def _about_rates(digest: Digest, rows: list[Usage]) -> str:
    overall = list(filter(is_shared_with, digest.usage(["arm", "max_wait", "task"])))
    if not (served := [row for row in rows if row.grants]):
        return "No module got a grant. Did any of them ask?"
    most, gap = max(overall, key=attrgetter("rate")), max(served, key=attrgetter("longest_gap"))
    where = during(gap.task, any(row.task for row in rows))
    said = (
        f"The highest rate was {hertz(most.rate)}, for {most.module}. The longest gap "
        f"was {duration(gap.longest_gap)}, for {gap.module}{where}."
    )
    never = [row.module for row in overall if not row.grants]
    return f"{said} No grant went to {listed(never)}." if never else said


def costs(digest: Digest) -> Answer:
    answer, said = Answer("What did it cost?", ""), []
    paid = [row for row in digest.usage(["arm", "max_wait", "task"]) if row.allowance]
    by_task = [row for row in digest.usage(["arm", "max_wait"]) if row.allowance]
    for resource, rows in sorted(grouped(paid, attrgetter("resource")).items()):
        spent, budget, seconds = _spending(rows)
        said.append(
            f"The modules used {ratio(spent, budget):.0%} of the budget of {resource}: "
            f"{figure(spent)} of {figure(budget)} per second."
        )
        cells: list[list[Any]] = [
            [
                row.module,
                figure(ratio(row.cost, seconds)),
                Bar(ratio(row.cost, budget * seconds)),
                figure(row.cost / row.grants) if row.grants else "–",
                f"{row.grants:,.0f}" if is_shared_with(row) else "–",
            ]
            for row in sorted(rows, key=attrgetter("cost"), reverse=True)
        ]
        header = ["Module", "Cost per second", "Of the budget", "Cost per run", "Runs"]
        answer.parts.append(Grid(f"{resource}, by module", header, cells))
        tasks = grouped((row for row in by_task if row.resource == resource), attrgetter("task"))
        cells = []
        for task in sorted(tasks, key=lambda task: -tasks[task][0].seconds)[:MOST_WARNINGS]:
            spent, budget, _ = _spending(tasks[task])
            cells.append(
                [task_title(task), figure(spent), Bar(ratio(spent, budget)), figure(budget)]
            )
        if len(cells) > 1:
            header = ["Task", "Cost per second", "Of the budget", "Budget"]
            answer.parts.append(Grid(f"{resource}, by task", header, cells))
    if paid:
        units = "Costs are in the budget's unit. For a CPU, a cost of 1 per second is one core."
        answer.parts.insert(0, units)
    said = said[:3] or ["No module has a budget, so the modules' costs are not known."]
    if cpu := field(Earnings, digest.earnings, "cpu").sum():
        elapsed = field(Earnings, digest.earnings, "elapsed").sum()
        said.append(f"The arbiter itself used {ratio(cpu, elapsed):.1%} of a core.")
    answer.short = " ".join(said)
    return answer


def _spending(rows: list[Usage]) -> tuple[float, float, float]:
    """The cost and the budget for each second, and the seconds."""
    longest = max(rows, key=attrgetter("seconds"))
    spent, seconds = sum(row.cost for row in rows), longest.seconds
    return ratio(spent, seconds), ratio(longest.allowance, seconds), seconds


def guarantees(digest: Digest) -> Answer:
    answer = Answer("Was a guarantee ever at risk?", "")
    promised = [row for row in digest.usage(["arm"]) if row.max_wait and row.seconds]
    promised.sort(key=lambda row: (-row.late, -row.longest_wait / row.max_wait, row.module))
    doubts = _warnings(each for each in digest.troubles if each.is_guarantee)
    others = _warnings(each for each in digest.troubles if not each.is_guarantee)
    said = []
    if late := [row for row in promised if row.late]:
        worst = max(late, key=lambda row: row.longest_wait - row.max_wait)
        said.append(
            f"A max_wait was passed {counted(sum(row.late for row in late), 'time')}. At worst, "
            f"{worst.module} waited {duration(worst.longest_wait)}, and its limit was "
            f"{duration(worst.max_wait)}."
        )
    if doubts:
        said.append(f"For {doubts[0][0]} in all, the arbiter warned: “{doubts[0][2]}”.")
    answer.tone = "bad" if said else "good"
    kept = "Every max_wait held, and the" if promised else "The"
    fine = f"No. {kept} arbiter saw no wait or budget past its bound."
    answer.short = " ".join(["Yes.", *said]) if said else fine
    if others:
        answer.short += f" It gave {counted(len(others), 'other warning')}."
    if promised:
        has_tasks = any(row.task for row in promised)
        cells: list[list[Any]] = [
            [
                f"{row.module} ({row.resource}){during(row.task, has_tasks)}",
                duration(row.max_wait),
                duration(row.longest_wait),
                f"{row.late:,.0f}",
                Bar(ratio(row.forced, row.grants)),
            ]
            for row in promised[:MOST_ROWS]
        ]
        header = ["Module", "max_wait", "Longest wait", "Times late", "Grants forced"]
        answer.parts += [
            "A wait counts while the module asks, and no lock or override is in force. A wait "
            "close to its limit is normal: the arbiter forces a grant only at the last moment. "
            "A grant is late if it comes more than 0.1 s after the limit, also if the module's "
            "inputs came too seldom.",
            Grid("Stated limits", header, cells),
        ]
    for title, rows in (("Warnings about guarantees", doubts), ("Other warnings", others)):
        if rows:
            header = ["Duration", "Last seen", "Warning"]
            answer.parts.append(Grid(title, header, rows[:MOST_WARNINGS], is_prose=True))
    return answer


def _warnings(troubles: Iterable[Trouble]) -> list[list[str]]:
    """One row for each kind, in its latest words. The longest comes first."""
    kinds = grouped(troubles, lambda each: (each.resource, gist(each.text))).values()
    totals = ((sum(each.seconds for each in kind), max(kind)) for kind in kinds)
    return [
        [
            duration(seconds),
            date(last.time),
            printable(f"{last.resource}: {last.text}" if last.resource else last.text),
        ]
        for seconds, last in sorted(totals, reverse=True)
    ]
