"""Runs one recording under several learners, budgets or files, side by side."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
from mml_manager.recordings import PREFIX, SENT
from mml_replay.budgeted_run import FootageRun
from mml_replay.footage import Footage, Step
from mml_replay.plans import BASELINES, Plan, Unsound, plan_for
from mml_replay.played_gate import ROUND_ROBIN
from mml_replay.recorded_nodes import Answers
from mml_replay.recorded_run import EVERY_MODULE, RecordedPath, claims_in
from mml_replay.replay import Replay
from world_bridges.bag.reader import Bag

MOST_VARIANTS = 64


class Variants(NamedTuple):
    reference: Replay  # every module on every frame
    sound: Mapping[str, Replay]
    unsound: dict[str, str]  # why these variants get no figure
    caveat: str

    def compare(self, reference: Iterable[Moment], out: Path) -> Comparison:
        """Runs them all, for as long as the reference's moments last."""
        with closing(Comparison(out, self.reference.radius, self.unsound)) as comparison:
            for name, variant in self.sound.items():
                comparison.add_variant(name, variant)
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
        {
            learner: RecordedPath(bag, settings, learner)
            for learner in dict.fromkeys([*(learners or ["default"]), ROUND_ROBIN])
        },
        {},
        "These figures are of perception along the recorded path, with each learner started "
        "afresh and rewarded for correcting the memory. Success is not given: under other grants "
        "the rover would have driven elsewhere, and the recording cannot tell with what outcome.",
    )


def of_footage(
    footage: Footage, files: Sequence[Path], learners: Sequence[str], budgets: Sequence[float]
) -> Variants:
    """Every combination, each beside the baselines. With no `learners`, a file keeps its own."""
    unchanged: list[Any] = [None]
    asked = math.prod(len(each) or 1 for each in (files, learners, budgets))
    if asked > MOST_VARIANTS:
        raise MmlError(f"That makes {asked} variants, and the most is {MOST_VARIANTS}")
    contenders = dict.fromkeys([*(learners or unchanged), *BASELINES])
    plans: dict[str, Plan] = {}
    unsound, round_robins = {}, {}
    for file, budget, learner in product(files or unchanged, budgets or unchanged, contenders):
        parts = [file if files[1:] else None, learner, budget and f"budget {budget:g}"]
        try:
            plan = plan_for(footage, file, learner, budget)
        except Unsound as reason:
            unsound[_name([file, None, parts[2]])] = str(reason)
            continue
        parts[1] = learner or plan.config.learner
        plans[_name(parts)] = plan
        round_robins[_name(parts)] = _name([parts[0], ROUND_ROBIN, parts[2]])
    if not plans:
        name, why = next(iter(unsound.items()))
        raise Unsound(f"What-if is not sound for {name}: {why}")
    sources = {
        Claim("", str(source)): source
        for plan in plans.values()
        for source in plan.sources.values()
    }
    own, *others = _shared(footage.steps(sources.values()), 1 + len(plans))
    variants = {
        name: FootageRun(steps, plan.sources, footage.radius, plan)
        for (name, plan), steps in zip(plans.items(), others, strict=True)
    }
    caveat = "The camera moves as it was recorded, whatever the grants."
    nodes = {source.done: source for source in sources.values() if isinstance(source, Answers)}
    if answered := [
        f"{done.removeprefix(PREFIX)} has {footage.count(done + SENT) or footage.count(done)} "
        f"for {footage.count(node.input)} inputs"
        for done, node in nodes.items()
    ]:
        caveat += (
            " Your nodes can be granted only the runs that are in the bag, each as slow as it was"
            f" then, and are scored on those alone: {', '.join(answered)}."
        )
    if left_out := dict.fromkeys(key for plan in plans.values() for key in plan.left_out):
        caveat += f" Not applied: {', '.join(left_out)}."
    stated = min(filter(None, (run.scoring_radius for run in variants.values())), default=None)
    for name, variant in variants.items():
        if round_robins[name] != name:
            variant.round_robin = variants.get(round_robins[name])
        variant.scoring_radius = stated  # all are scored alike
    return Variants(FootageRun(own, sources, footage.radius), variants, unsound, caveat)


def _name(parts: Sequence[object]) -> str:
    return ", ".join(str(part) for part in parts if part) or "the recorded file"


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
