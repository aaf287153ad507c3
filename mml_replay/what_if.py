"""Runs one recording under several learners, budgets or files, side by side."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from mml_analysis.comparison import Comparison
from mml_analysis.moments import Claim, Moment
from mml_bringup.runs import nodes_of
from mml_bringup.settings import Settings
from mml_core.errors import MmlError
from mml_manager.learners import find_learner
from mml_replay.budgeted_run import FootageRun
from mml_replay.footage import Footage, Step
from mml_replay.plans import Plan, Unsound, plan_for
from mml_replay.recorded_run import EVERY_MODULE, RecordedPath, claims_in
from mml_replay.replay import Replay
from world_bridges.bag.reader import Bag

DEFAULT_LEARNERS = ("default", "round-robin")
MOST_VARIANTS = 64


class Variants(NamedTuple):
    reference: Replay  # every module on every frame
    sound: dict[str, Replay]
    unsound: dict[str, str]  # why these variants get no figure
    caveat: str

    def compare(self, reference: Iterable[Moment], out: Path) -> Comparison:
        """Runs them all, for as long as the reference's moments last."""
        with closing(Comparison(out, self.reference.radius, self.unsound)) as comparison:
            for name, variant in self.sound.items():
                comparison.add_variant(name, variant.claims, variant.cores)
            others = (variant.moments() for variant in self.sound.values())
            for everything, *moments in zip(reference, *others, strict=False):
                comparison.add(everything, moments)
        return comparison


def of_recorded_run(bag: Bag, settings: Settings, learners: Sequence[str]) -> Variants:
    if claims_in(nodes_of(settings))[0].resource == "gaze":
        raise Unsound(
            f"What-if is not sound for {bag.path}: its grants moved the camera, so under other "
            "grants the frames and outcomes would have been others. Compare live with "
            f"`mml run {settings.scenario} --learner NAME`, or fit a strategy with `mml learn`"
        )
    for learner in learners:
        find_learner(learner)
    try:
        reference = RecordedPath(bag, settings, EVERY_MODULE)
    except MmlError as error:
        raise MmlError(
            f"What-if needs every module on every frame as a reference. {error}"
        ) from error
    return Variants(
        reference,
        {learner: RecordedPath(bag, settings, learner) for learner in learners or DEFAULT_LEARNERS},
        {},
        "These figures are of perception along the recorded path, with each learner started "
        "afresh and rewarded for correcting the memory. Success is not given: under other grants "
        "the rover would have driven elsewhere, and the recording cannot tell with what outcome.",
    )


def of_footage(
    footage: Footage, files: Sequence[Path], learners: Sequence[str], budgets: Sequence[float]
) -> Variants:
    """Every combination. Files that are given alone keep their own learners."""
    learners = learners or (() if files else DEFAULT_LEARNERS)
    unchanged: list[Any] = [None]
    combinations = list(product(files or unchanged, learners or unchanged, budgets or unchanged))
    if len(combinations) > MOST_VARIANTS:
        raise MmlError(f"That makes {len(combinations)} variants, and the most is {MOST_VARIANTS}")
    plans: dict[str, Plan] = {}
    unsound = {}
    for file, learner, budget in combinations:
        name = ", ".join(
            str(part) for part in (file, learner, budget and f"budget {budget:g}") if part
        )
        try:
            plans[name] = plan_for(footage, file, learner, budget)
        except Unsound as reason:
            unsound[name] = str(reason)
    if not plans:
        name, why = next(iter(unsound.items()))
        raise Unsound(f"What-if is not sound for {name}: {why}")
    sources = {
        Claim("", str(source)): source
        for plan in plans.values()
        for source in plan.sources.values()
    }
    own, *others = _shared(footage.steps(sources.values()), 1 + len(plans))
    variants: dict[str, Replay] = {
        name: FootageRun(steps, plan.sources, footage.radius, plan)
        for (name, plan), steps in zip(plans.items(), others, strict=True)
    }
    caveat = "The camera moves as it was recorded, whatever the grants."
    if answered := [
        f"{source.done} has {footage.count(source.done)} for {footage.count(source.input)} inputs"
        for source in sources.values()
        if not isinstance(source, str)
    ]:
        caveat += (
            " Your nodes can be granted only the runs whose answers are in the bag, and recall is"
            f" of those alone: {', '.join(answered)}."
        )
    if left_out := dict.fromkeys(key for plan in plans.values() for key in plan.left_out):
        caveat += f" Not applied: {', '.join(left_out)}."
    radius = min(variant.radius for variant in variants.values())
    return Variants(FootageRun(own, sources, radius), variants, unsound, caveat)


def _shared(steps: Iterator[Step], readers: int) -> list[Iterator[Step]]:
    """So that a detector runs once on a frame for all. `tee` would hold on to 57 frames."""
    queues: list[deque[Step]] = [deque() for _ in range(readers)]

    def read(own: deque[Step]) -> Iterator[Step]:
        while True:
            if not own and (step := next(steps, None)):
                for queue in queues:
                    queue.append(step)
            if not own:
                return
            yield own.popleft()

    return [read(queue) for queue in queues]
