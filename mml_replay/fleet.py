"""Fits one strategy for each resource to the logs of any number of arbiters."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

from joblib import delayed

from mml_bringup.workers import in_parallel
from mml_core.errors import MmlError, blaming
from mml_manager import Arbiter
from mml_manager.learners import Learner
from mml_replay.log_survey import (
    Renames,
    Share,
    Survey,
    best_supported,
    module_sets,
    numbered,
    shares,
    survey,
)
from mml_ros.log.reader import Log
from mml_ros.log.records import Lesson, Reward, Step

REWARD_KINDS = {"topic": "number", "memory": "memory"} | dict.fromkeys(
    ("success", "failure", "action"), "outcome"
)

Arbiters = dict[str, Arbiter]  # by resource


class Fit(NamedTuple):
    """What `learn_from_logs` gives. Both mappings are by resource."""

    arbiters: Arbiters  # of the resources that were ever rewarded
    counts: dict[str, Counter[str]]  # of "steps", "rewards" and "episodes"
    notes: list[str]  # sentences on what was left out, and why


def learn_from_logs(
    paths: Iterable[str | Path],
    learner: str | None = None,
    strategy: Path | None = None,
    advance: Callable[[], None] = lambda: None,
) -> Fit:
    """Teaches a new learner each log, as the robot's own was taught, and adds up their evidence.

    The logs are read by joblib's workers. A learner that cannot add up evidence reads them in turn.

    Args:
        paths: Each a log's folder, the `state_dir` that holds it, or one of its files.
        learner: A learner's name. By default it is the strategy's, or else `default`.
        strategy: A strategy to go on from, or a folder with a `RESOURCE.json` for each resource.
        advance: Is called for each log that has been learned from.

    Returns:
        The arbiters, with counts and notes. The order of the paths does not change them.

    Raises:
        MmlError: If a path is no log, no step was rewarded, or the strategy does not fit the logs.
    """
    # A worker on a cluster has another working folder.
    places = sorted({Path(path).expanduser().resolve() for path in paths})
    found = list(in_parallel(map(delayed(_survey_or_refusal), places)))
    if refusals := [each for each in found if isinstance(each, str)]:
        raise MmlError("\n".join(refusals))
    surveys = sorted(found, key=lambda each: each.latest)
    notes = [note for each in surveys for note in each.notes] + _unlike_rewards(surveys)
    renames = {old: new for each in surveys for old, new in each.renames.items()}
    sets = module_sets(surveys, renames)
    pooled = _starting_points(sets, surveys, learner, strategy)
    logged = {name: dict.fromkeys(m for own in sets[name] for m in own) for name in sets}
    needed = {name: logged[name].keys() & pooled[name].modules for name in sets}
    plan = shares(surveys, needed, renames, notes)
    counts = {name: Counter[str]() for name in pooled}
    adds_up = all(type(a.learner).add_evidence is not Learner.add_evidence for a in pooled.values())
    if adds_up:
        blanks = {name: _blank(arbiter) for name, arbiter in pooled.items()}
        results = in_parallel(delayed(_learned)(share, blanks, renames) for share in plan)
    else:
        results = (({}, _teach(share, renames, pooled.__getitem__)) for share in plan)
    for arbiters, own in results:
        for name, arbiter in arbiters.items():
            pooled[name].add_evidence(arbiter)
        for name in own:
            counts[name] += own[name]
        advance()
    for name, arbiter in pooled.items():
        if rare := [module for module in logged[name] if module not in arbiter.modules]:
            notes.append(f"{name}: few runs had {', '.join(rare)}, so nothing is learned of them.")
        for module in rare:
            arbiter.add_module(module)
    if not (rewarded := {name: each for name, each in pooled.items() if counts[name]["rewards"]}):
        steps = sum(each["steps"] for each in counts.values())
        cause = f"None of the {steps} logged steps has a reward to learn from."
        raise MmlError("\n".join([cause, *dict.fromkeys(notes)]))
    notes += [f"{name} got no reward, so it has no strategy." for name in pooled.keys() - rewarded]
    return Fit(rewarded, counts, list(dict.fromkeys(notes)))


def _survey_or_refusal(path: Path) -> Survey | str:
    """So that one message names all the logs that cannot be used."""
    try:
        return survey(path)
    except (MmlError, OSError) as error:
        return str(error)


def _unlike_rewards(surveys: Sequence[Survey]) -> list[str]:
    def kinds(each: Survey) -> set[str]:
        return {kind for key, kind in REWARD_KINDS.items() if each.config["reward"].get(key)}

    return [
        f"{each.path} has another kind of reward than {surveys[-1].path}. Check that both rewards "
        "mean the same, on the same scale."
        for each in surveys
        if kinds(each) != kinds(surveys[-1])
    ]


def _starting_points(
    sets: Mapping[str, Counter[tuple[str, ...]]],
    surveys: Sequence[Survey],
    learner: str | None,
    strategy: Path | None,
) -> Arbiters:
    """A new learner has the options of the latest file, so that this file can load it."""
    if strategy and not strategy.is_dir() and len(sets) > 1:
        files = " and ".join(f"{name}.json" for name in sets)
        raise MmlError(f"The logs have several resources. Give --strategy a folder with {files}")
    arbiters, latest = {}, surveys[-1].config
    for name in sets:
        modules = best_supported(sets[name])
        if strategy is None:
            is_same = latest.get("learner", "default") == (learner or "default")
            options = latest["learner_options"] if is_same else {}
            arbiters[name] = Arbiter(modules, learner or "default", **options)
            continue
        path = strategy / f"{name}.json" if strategy.is_dir() else strategy
        arbiter = arbiters[name] = Arbiter.load(path)
        if learner not in (None, arbiter.learner_name):
            raise MmlError(f"{path} is a strategy of '{arbiter.learner_name}', not of '{learner}'")
        if not {*modules} & {*arbiter.modules}:
            raise MmlError(f"{path} knows none of the modules of {name}: {', '.join(modules)}")
        for module in [module for module in modules if module not in arbiter.modules]:
            arbiter.add_module(module)
    return arbiters


def _blank(like: Arbiter) -> Arbiter:
    return Arbiter(like.modules, type(like.learner), **like.strategy().options)


def _learned(
    share: Share, blanks: Arbiters, renames: Renames
) -> tuple[Arbiters, dict[str, Counter[str]]]:
    """A learner for each unbroken run of lessons, so that no reward is credited across a gap."""
    pooled: Arbiters = {}
    pupils: Arbiters = {}

    def new_pupil(resource: str) -> Arbiter:
        retire(resource)
        pupils[resource] = deepcopy(blanks[resource])
        return pupils[resource]

    def retire(resource: str) -> None:
        if (pupil := pupils.pop(resource, None)) and pooled.setdefault(
            resource, pupil
        ) is not pupil:
            pooled[resource].add_evidence(pupil)

    counts = _teach(share, renames, new_pupil)
    for resource in list(pupils):
        retire(resource)
    return pooled, counts


def _teach(
    share: Share, renames: Renames, after_gap: Callable[[str], Arbiter]
) -> dict[str, Counter[str]]:
    """`after_gap` gives the arbiter that takes a resource's lessons up to the next gap."""
    counts: dict[str, Counter[str]] = {}
    pupils: dict[str, tuple[Arbiter, dict[str, str]]] = {}
    expected = None
    log = Log(share.path)
    with blaming(share.path):
        for run, number, lesson in numbered(log):
            if any(number in span for span in share.elsewhere.get(run, ())):
                continue
            if (run, number) != expected:
                pupils.clear()
            expected, resource = (run, number + 1), lesson.resource
            if resource not in share.resources.get(run, ()):
                continue
            if resource not in pupils:
                arbiter = after_gap(resource)
                names = {old: new for (own, old), new in renames.items() if own == resource}
                names = {old: new for old, new in names.items() if new in arbiter.modules}
                pupils[resource] = arbiter, {name: name for name in arbiter.modules} | names
                counts.setdefault(resource, Counter())
            counts[resource][_tell(*pupils[resource], lesson)] += 1
    return counts


def _tell(arbiter: Arbiter, names: Mapping[str, str], lesson: Lesson) -> str:
    """To the arbiter, a step of a module that is not in `names` is a step that nobody had."""
    if isinstance(lesson, Step):
        given: list[Any] = [
            None if values is None else {names[n]: v for n, v in values.items() if n in names}
            for values in (lesson.requests, lesson.hints, lesson.context, lesson.costs)
        ]
        importance = {names[n]: v for n, v in (lesson.importance or {}).items() if n in names}
        situation = arbiter.situation(*given, task=lesson.task, importance=importance)  # type: ignore[misc]
        arbiter.record(situation, names.get(lesson.granted or ""), lesson.time)
        return "steps"
    if isinstance(lesson, Reward):
        arbiter.reward(lesson.value)
        return "rewards"
    arbiter.end_episode()
    return "episodes"
