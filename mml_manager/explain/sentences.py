"""What a strategy has learned, in plain sentences."""

from collections.abc import Iterator, Mapping, Sequence

from mml_core.errors import printable
from mml_manager.arbiter import Arbiter
from mml_manager.explain.rehearsal import Rates
from mml_manager.learners import Learner
from mml_manager.learners.base import OTHER_TASKS, Finding

FAVOURED = 1.25  # times an equal share
MOST_NAMED = 5


def tasks_of(arbiter: Arbiter, more: Sequence[str] = ()) -> list[str | None]:
    """Those that the strategy knows and `more`, by name, and last no task."""
    learner = arbiter.learner
    known = {*learner.tasks(), *(each.task for each in learner.findings(arbiter.modules)), *more}
    return [*sorted(task for task in known if task is not None), None]


def explanation(arbiter: Arbiter, rates: Mapping[str | None, Rates]) -> Iterator[str]:
    """The lines for one strategy, given its rates in each task."""
    learner = arbiter.learner
    # A sign of reward says nothing about whom to grant.
    findings = [f for f in learner.findings(arbiter.modules) if not f.kind.endswith("sign")]
    yield from map(printable, _summary(arbiter, findings))
    for task, in_task in rates.items():
        own = [each for each in findings if each.task == task]
        yield ""
        yield printable(_heading(task, learner.tasks().get(task), len(rates) > 1, in_task))
        yield from (f"  {printable(_in_words(each))}" for each in own)
        if findings and not own and in_task.shares:
            yield "  Nothing is sure here yet. The shares rest on priors and on weak evidence."
        yield from (f"    {line}" for line in _table(in_task))


def _summary(arbiter: Arbiter, findings: list[Finding]) -> Iterator[str]:
    learner, kind = arbiter.learner, type(arbiter.learner)
    made = f"The learner `{arbiter.learner_name}` has made {sum(arbiter.grants.values()):,} grants."
    stated = {each.sentence for each in learner.findings(arbiter.modules)}
    others = [each for each in learner.reasons(arbiter.modules) if each not in stated]
    if kind.reward is Learner.reward:
        yield f"{made} It ignores reward, so it learns nothing."
    elif findings:
        yield f"{made} Each ± or range below is a 95% interval."
    elif kind.findings is not Learner.findings:
        yield f"{made} Nothing has been learned yet that is sure."
    elif len(set(worths := learner.worth().tolist())) == 1 and not others:
        yield f"{made} Nothing has been learned yet: it values all modules alike."
    else:
        ranked = sorted(zip(worths, arbiter.modules, strict=True), reverse=True)
        values = _listed([f"{name} at {worth:.3g}" for worth, name in ranked])
        yield f"{made} It values {values}, and keeps no measure of how sure that is."
    yield from (f"{each.rstrip('.')}." for each in others)


def _heading(task: str | None, steps: int | None, has_tasks: bool, rates: Rates) -> str:
    if task is None:
        subject = "In general, and while no task is named, it" if has_tasks else "It"
    else:
        place = "In the tasks past the first 100" if task == OTHER_TASKS else f"In task '{task}'"
        subject = f"{place}, with {steps:,} steps of evidence, it" if steps else f"{place}, it"
    shares = rates.shares
    if not shares:
        return f"{subject} has no module to choose from."
    ranked = sorted(shares, key=shares.__getitem__, reverse=True)
    if favoured := [name for name in ranked if shares[name] * len(shares) >= FAVOURED]:
        return f"{subject} favours {_listed(favoured)}."
    if neglected := [name for name in ranked if shares[name] * len(shares) <= 1 / FAVOURED]:
        return f"{subject} gives few turns to {_listed(neglected)}."
    return f"{subject} gives the modules about equal turns."


def _in_words(finding: Finding) -> str:
    text = finding.sentence.removeprefix(f"In task {finding.task!r}: ")
    text = text.removesuffix(f", in task {finding.task}")
    if text.startswith(("+", "-")):
        text = f"Reward {'rises' if text[0] == '+' else 'falls'} by {text[1:]}"
    margin = (finding.high - finding.low) / 2 / (abs(finding.effect) or 1e-300)
    if finding.low <= 0 <= finding.high:
        return f"{text}. That may be chance."
    if margin > 0.25:
        return f"{text}. The effect is very likely, but its size is rough."
    return f"{text}. The evidence is strong."


def _table(rates: Rates) -> Iterator[str]:
    names = {name: printable(name) for name in rates.shares}
    width = max(map(len, names.values()), default=0)
    for name, share in rates.shares.items():
        rate = f", {share / rates.seconds:.3g} per second" if rates.seconds else ""
        yield f"{names[name]:{width}}  {share:4.0%} of the turns{rate}"


def _listed(names: list[str]) -> str:
    if len(names) > MOST_NAMED + 1:
        names = [*names[:MOST_NAMED], f"{len(names) - MOST_NAMED} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
