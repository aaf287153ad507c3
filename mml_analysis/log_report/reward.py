"""Whether reward improved, and what the live comparison found."""

import math
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from mml_analysis.log_report.digest import Digest
from mml_analysis.log_report.parts import (
    Answer,
    Chart,
    Grid,
    counted,
    date,
    during,
    figure,
    listed,
    task_title,
)
from mml_core.errors import printable
from mml_ros.log.records import Earnings
from mml_ros.log.tables import Table, field
from mml_ros.log.trends import reward_trend

BARS = 24
FEWEST_REWARDS = 10  # in a start
CORRELATION = 1 / 3
MOST_TASKS = 12
MOST_VERDICTS_LISTED = 20


class Start(NamedTuple):
    name: str
    first: int  # of so many
    blocks: int


STARTS = (Start("third", 4, 12), Start("twelfth", 1, 12), Start("2%", 1, 48))


class Change(NamedTuple):
    per: str
    start: str
    before: float
    after: float
    margin: float  # half the width of the interval of their difference

    @property
    def word(self) -> str:
        difference = self.after - self.before
        if abs(difference) <= self.margin + 1e-9 * abs(self.before):
            return "unclear"
        return "rose" if difference > 0 else "fell"

    def __str__(self) -> str:
        difference = self.after - self.before
        return f"{figure(difference - self.margin)} to {figure(difference + self.margin)}"


def change_in(earnings: Table, error: float = 0.05) -> Change | None:
    """From the start to the last third of the episodes or seconds. None if there are too few.

    Learning may be over within moments, so there are three `STARTS`, which share the `error`
    (Bonferroni). The longest that shows a change is taken, or else the longest.
    """
    found = [c for start in STARTS if (c := _change_since(start, earnings, error / len(STARTS)))]
    return next((change for change in found if change.word != "unclear"), next(iter(found), None))


def _change_since(start: Start, earnings: Table, error: float) -> Change | None:
    """Rewards in a row are alike, so this is Student's interval for the means of long blocks.

    Their variance is taken within each third that holds no shorter start, and is multiplied by
    (1 + r) / (1 - r), which allows for a correlation r between neighbouring blocks.
    """
    trend = reward_trend(earnings, start.blocks)
    rewards = field(Earnings, earnings, "rewards").sum() * start.first / start.blocks
    if len(trend.values) < start.blocks or rewards < FEWEST_REWARDS:
        return None
    third = start.blocks // 3
    thirds = trend.values.reshape(3, third)[0 if start.first == third else 1 :]
    variance = thirds.var(axis=1, ddof=1).mean() * (1 + CORRELATION) / (1 - CORRELATION)
    spread = math.sqrt(variance * (1 / start.first + 1 / third))
    margin = stdtrit(thirds.size - len(thirds), 1 - error / 2) * spread
    ends = (slice(start.first), slice(-third, None))
    before, after = (float(np.average(trend.values[e], weights=trend.weights[e])) for e in ends)
    return Change(trend.per, start.name, before, after, margin)


def improvement(digest: Digest) -> Answer:
    answer, names = Answer("Did reward improve?", ""), digest.log.names
    earnings = digest.earnings
    if not field(Earnings, earnings, "rewards").any():
        answer.short = "The log cannot say: no reward came from the task."
        return answer
    own = earnings[:, field(Earnings, earnings, "arm") != names["baseline"]]
    tasks = field(Earnings, own, "task")
    numbers, places = np.unique(tasks, return_inverse=True)
    rewards = np.bincount(places, field(Earnings, own, "rewards"))
    chosen = [n for n in np.argsort(-rewards)[:MOST_TASKS].tolist() if rewards[n]]
    tables = {names.text(numbers[n]): own[:, places == n] for n in chosen}
    changes = {task: change_in(table, 0.05 / len(tables)) for task, table in tables.items()}
    known = {task: change for task, change in changes.items() if change}
    words = {change.word for change in known.values()}
    answer.tone = "bad" if "fell" in words else "good" if "rose" in words else ""
    answer.short = _about_changes(known, len(tables), rewards.sum())
    which = " It leaves out the baseline's time." if own.size < earnings.size else ""
    answer.parts.append(
        f"This compares the start with the last third of each task, at 95% confidence.{which} "
        "The start is the first third, or the first twelfth or 2% if only those show a change. "
        "The robot's surroundings change too, so only the comparison below shows whether the "
        "learner is the cause."
    )
    if len(tables) > 1:
        cells = [
            [
                f"{task_title(task)}, per {c.per}",
                figure(c.before),
                figure(c.after),
                str(c),
                c.word,
            ]
            if c
            else [task_title(task), "–", "–", "–", "too early"]
            for task, c in changes.items()
        ]
        header = ["Task", "Start", "Last third", "Change", "Finding"]
        answer.parts.append(Grid("Mean reward", header, cells))
    for task, table in tables.items():
        trend = reward_trend(table, BARS)
        if len(values := trend.values.tolist()) >= BARS // 4:
            where = during(task, len(tables) > 1)
            low, high = min(0.0, *values), max(0.0, *values)
            ends = date(table[0, 0]), date(table[0, -1])
            answer.parts.append(Chart(f"Reward per {trend.per}{where}", values, low, high, *ends))
    return answer


def _about_changes(changes: dict[str, Change], tasks: int, rewards: float) -> str:
    if not changes:
        return f"It is too early to say, with {counted(rewards, 'reward')} so far."
    if tasks == 1:
        (change,) = changes.values()
        head = {"rose": "Yes.", "fell": "No, it fell."}.get(
            change.word, "There is no clear change."
        )
        return (
            f"{head} Reward per {change.per} was {figure(change.before)} in the first "
            f"{change.start}, and {figure(change.after)} in the last third. The 95% interval of "
            f"the change is {change}."
        )
    verbs = {"rose": "It rose in", "fell": "It fell in", "unclear": "There is no clear change in"}
    by_word = {w: [task_title(t) for t, c in changes.items() if c.word == w] for w in verbs}
    return " ".join(f"{verbs[word]} {listed(found)}." for word, found in by_word.items() if found)


def verdict(digest: Digest) -> Answer:
    answer = Answer("Is the learner better than a baseline?", "")
    if not digest.verdicts:
        answer.short = (
            "No comparison was run. To find out, add “compare: round-robin” to the arbiter's file."
        )
        return answer
    last = digest.verdicts[-1]
    head, _, figures = printable(last.text).partition(". ")
    answer.short = f"{head[:1].upper()}{head[1:]}. {figures}."
    answer.tone = {"better": "good", "worse": "bad"}.get(head.partition(" ")[0], "")
    if not field(Earnings, digest.earnings, "arm")[-1]:
        answer.short += f" That was on {date(last.time)}. The arbiter no longer compares."
        answer.tone = ""
    answer.parts.append(
        "Each difference is the learner's figure minus the baseline's. Its 95% interval stays "
        f"valid however often you look. These are the figures of {date(last.time)}."
    )
    firsts = [next(run) for _, run in groupby(digest.verdicts, lambda v: v.text.partition(" ")[0])]
    if len(firsts) > 1:
        rows = [[date(each.time), printable(each.text)] for each in firsts[-MOST_VERDICTS_LISTED:]]
        answer.parts.append(Grid("When the verdict changed", ["Time", "Verdict"], rows, True))
    return answer
