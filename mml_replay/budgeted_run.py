"""Plays footage through budgeted resources, on the recording's clock."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

from mml_analysis.comparison import ModuleRow
from mml_analysis.moments import Claim
from mml_core import topics
from mml_core.graph import Carries, Node, Part, Topic
from mml_core.records import NO_REQUEST, Observation, Request, Tick
from mml_manager import Arbiter
from mml_manager.gate.gate import new_arbiter
from mml_replay.footage import Source, Step
from mml_replay.module_scores import ModuleScore
from mml_replay.plans import Plan
from mml_replay.played_gate import PlayedGate, Work
from mml_replay.recorded_nodes import Look
from mml_replay.replay import Played, Replay
from scene_memory.working_memory import WorkingMemory
from world_bridges.world import Signals

FRAMES_REMEMBERED = 20
SECONDS_OF_A_LONE_FRAME = 1.0
MOST_SHARE_PUT_OFF = 0.2  # of the time. docs/results/bags.md has the error up to there.
# The frame with what each module would see in it, and until when that is the latest.
STEP, NEXT_TIME = Topic("step", Carries.OBSERVATIONS), Topic("next_time", Carries.NUMBER)
ASKS = Request(1.0, None)


class _ScoredArbiter(Arbiter):
    earned = 0.0

    def reward(self, value: float) -> None:
        self.earned += value
        super().reward(value)


class _Modules(Part):
    """Runs the modules that a `Gate` grants; with no plan, all of them at once."""

    def __init__(self, sources: Mapping[Claim, Source], plan: Plan | None) -> None:
        self.seconds = self.busy_seconds = 0.0
        self.arbiters: dict[str, Any] = {}
        self.scores: dict[Claim, ModuleScore] = {}  # once there are any, every look is needed
        self.gate: PlayedGate | None = None
        self.cost_of_every_input = 0.0  # if each unanswered one cost as much as the next run
        self._sources, self._inputs = sources, Counter[Claim]()
        self._workers: dict[Claim, Any] = {}
        self._began: float | None = None
        if plan:
            config = plan.config
            self.arbiters = {r: new_arbiter(config, r, _ScoredArbiter) for r in config.resources}
            self.gate = PlayedGate(config, self.arbiters, plan.baseline, plan.rates)
            self._workers = {c: config.resources[c.resource].modules[c.module] for c in sources}

    def step(self, tick: Tick, step: Step, next_time: float) -> list[Any]:
        looks = step.looks
        self._began = tick.time if self._began is None else self._began
        self.seconds = next_time - self._began
        offers = {
            claim: looks[source] for claim, source in self._sources.items() if source in looks
        }
        if self.gate:
            granted, ended = self._play(self.gate, step, offers, tick.time - self._began)
        else:
            granted, ended = [], [(claim, work()) for claim, work in offers.items() if work]
            self._inputs.update(offers.keys())
            for claim, look in ended:
                self.cost_of_every_input += look.cost * self._inputs.pop(claim)
        self.busy_seconds += sum(look.cost for _, look in ended)
        seen, reward = {claim: look.seen for claim, look in ended}, 0.0
        for claim, worker in self._workers.items():
            if self.gate and worker.tracked:
                now = (t.detection._replace(box=t.box) for t in self.gate.tracks(*claim))
                seen[claim] = [Observation(*d.position) for d in now if d.position]
        for arbiter in self.arbiters.values():
            reward, arbiter.earned = reward + arbiter.earned, 0.0
        return [
            " ".join(claim.module for claim in granted),
            reward,
            *(ASKS if claim in offers else NO_REQUEST for claim in self._sources),
            *(seen.get(claim) for claim in self._sources),
        ]

    def _play(
        self, gate: PlayedGate, step: Step, offers: Mapping[Claim, Work], now: float
    ) -> tuple[list[Claim], list[tuple[Claim, Look]]]:
        frames = ((w.input, step.frames.get(self._sources[c])) for c, w in self._workers.items())
        gate.show({camera: frame for camera, frame in frames if frame}, now)
        for claim, score in self.scores.items():
            if claim in offers:
                score.offered(now)
            if work := offers.get(claim):
                score.recorded_seconds += work().seconds
                score.compare(work().detections, gate.tracks(*claim))
        granted, ended = gate.play(offers, self.seconds)
        if self.scores:
            for claim in granted:
                self.scores[claim].ran(now)
            for claim, look in ended:
                self.scores[claim].cost += look.cost
        return granted, ended


def _signals(steps: Iterable[Step], _wanted: object) -> Iterator[Signals]:
    """A step lasts from its frame to the next. The last is as long as the one before."""
    lasts = SECONDS_OF_A_LONE_FRAME
    for step, following in pairwise(chain(steps, [None])):
        assert step
        lasts = following.time - step.time if following else lasts
        tick = Tick(step.time, False)
        yield {
            topics.TICK: tick,
            topics.FRAME: step.frame,
            STEP: step,
            NEXT_TIME: step.time + lasts,
        }


class FootageRun(Replay):
    """The modules of a plan under its budgets; with no plan, every one on every frame."""

    def __init__(
        self,
        steps: Iterable[Step],
        sources: Mapping[Claim, Source],
        radius: float,
        plan: Plan | None = None,
    ) -> None:
        memory = plan and plan.config.reward.memory
        self.radius, self._plan = memory.radius if memory else radius, plan
        self._pixels = radius
        # A variant that rests waits less for answers, but is scored on as few frames.
        self.round_robin: FootageRun | None = None  # under the same file and budget
        self.scoring_radius = memory.radius if memory else None  # in the detections' units
        self.modules = _Modules(sources, plan)
        senses = [topics.TICK, STEP, NEXT_TIME]
        requests = [topics.request_of(claim.module) for claim in sources]
        seen = [topics.observations_of(claim.module) for claim in sources]
        remember = partial(WorkingMemory, FRAMES_REMEMBERED, self.radius)
        graph = [
            Node("camera", Played, [], senses),
            Node(
                "modules",
                lambda: self.modules,
                senses,
                [topics.GRANT, topics.REWARD, *requests, *seen],
            ),
            Node("memory", remember, [topics.TICK, seen], [topics.MEMORY]),
        ]
        super().__init__(partial(_signals, steps), graph, ("modules", "memory"), list(sources))

    def cores(self) -> float | None:
        return self.modules.busy_seconds / self.modules.seconds if self.modules.seconds else None

    def score_modules(self) -> Callable[[], list[ModuleRow]]:
        scores = {claim: ModuleScore(self._pixels, self.scoring_radius) for claim in self.claims}
        self.modules.scores = scores
        return lambda: [s.row(c.module, self.modules.seconds or 1.0) for c, s in scores.items()]

    def too_sparse(self) -> str | None:
        gate, seconds = self.modules.gate, self.modules.seconds
        shares = {
            c.module: gate.seconds_put_off(c) / seconds for c in self.claims if gate and seconds
        }
        for claim, score in self.modules.scores.items() if shares else ():
            shares[claim.module] = max(shares[claim.module], score.share_put_off(seconds))
        if not (short := [f"{n} ({s:.0%})" for n, s in shares.items() if s > MOST_SHARE_PUT_OFF]):
            return self.round_robin.too_sparse() if self.round_robin else None
        return (
            f"The bag is too sparse: for much of the time a granted run of {', '.join(short)} had "
            "to wait for an input whose answer was recorded. Try a lower --budget, or record with "
            "a higher --probe. If a node is silent when it finds nothing, record it with a "
            "`timeout` just over its slowest run"
        )

    def save(self, folder: Path) -> None:
        for resource, arbiter in self.modules.arbiters.items():
            if arbiter.modules:
                arbiter.save(folder / f"strategy-{resource}.json")

    def verdict(self) -> str:
        if not self._plan:
            cores = self.modules.cost_of_every_input / (self.modules.seconds or 1.0)
            return f"Running every module on every frame would take {cores:.3g} cores."
        config, left_out = self._plan.config, self._plan.left_out
        resources: Any = config.resources
        budgets = ", ".join(f"{name} {each.budget:g}" for name, each in resources.items())
        return (
            f"Replayed {self.steps} frames through {len(self.claims)} modules, with learner "
            f"{self._plan.baseline or config.learner} and budget {budgets}. "
            f"They used {self.cores() or 0:.3g} cores."
            + (f" Not applied: {', '.join(left_out)}." if left_out else "")
            + (f" {sparse}." if (sparse := self.too_sparse()) else "")
        )
