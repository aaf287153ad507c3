"""The one replay driver: it steps a graph of parts on the values of a recording."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from mml_analysis.comparison import ModuleRow
from mml_analysis.moments import Claim, Moment
from mml_core import topics
from mml_core.graph import DirectLoop, Node, Part, Topic
from world_bridges.world import Signals

# From the wanted topics to their values at each step. The tick is always among them.
Source = Callable[[list[Topic]], Iterable[Signals]]


class Played(Part):
    """Answers as a node once did."""

    def __init__(self, recorded: Signals | None = None, outputs: Sequence[Topic] = ()) -> None:
        self._recorded, self._outputs = {} if recorded is None else recorded, outputs

    def step(self) -> list[Any]:
        return [self._recorded.get(topic) for topic in self._outputs]


class Replay:
    """Runs some nodes of a graph again, and lets a recording answer for the rest.

    The world is never built, so nothing can reach a robot. `replay[topic]` is a topic's value in
    the current step.

    Args:
        source: The recording.
        graph: All nodes, in the order of a step.
        live: The names of the nodes that run.
        claims: Each module, with its resource, in the order of the memory's inputs.
        as_recorded: Topics whose recorded value is shown, even where a live node has its own.
    """

    reward_is = "How much each run corrected what its module saw before."
    radius = 0.0  # within which two places are the same

    def __init__(
        self,
        source: Source,
        graph: Sequence[Node],
        live: Collection[str],
        claims: Sequence[Claim] = (),
        as_recorded: Sequence[Topic] = (),
    ) -> None:
        self.claims, self._as_recorded = claims, as_recorded
        self.began, self.steps = 0.0, 0  # the first is on the recording's clock
        self._recorded: Signals = {}
        running = [node for node in graph if node.name in live]
        made = {topic for node in running for topic in node.outputs}
        read = [t for node in running for t in node.subscriptions() if t not in made]
        self._source = partial(source, [*read, *as_recorded])
        self.loop = DirectLoop(
            [
                node if node.name in live else self._played(node)
                for node in graph
                if node.name in live or not set(node.outputs).isdisjoint(read)
            ]
        )

    def __getitem__(self, topic: Topic) -> Any:
        return self._recorded[topic] if topic in self._as_recorded else self.loop[topic]

    def play(self) -> Iterator[float]:
        """After each step, the seconds since the first."""
        with self.loop:
            for values in self._source():
                self.began = self.began if self.steps else values[topics.TICK].time
                self._recorded.update(values)
                self.loop.step()
                self.steps += 1
                yield values[topics.TICK].time - self.began

    def moments(self, reward: Topic = topics.REWARD) -> Iterator[Moment]:
        """Plays it, and tells the analysis of each step."""
        requests = [(claim, topics.request_of(claim.module)) for claim in self.claims]
        claim_of = {claim.module: claim for claim in self.claims}
        for seconds in self.play():
            yield Moment(
                seconds,
                [claim for claim, request in requests if self.loop[request].activity > 0],
                [claim_of[name] for name in (self[topics.GRANT] or "").split() if name in claim_of],
                self[topics.MEMORY] or (),
                self[reward] or 0.0,
                self[topics.OUTCOME] if topics.OUTCOME in self._as_recorded else None,
                self._recorded.get(topics.FRAME),
            )

    def verdict(self) -> str:
        """What was run and what came of it, for the terminal and the report."""
        return f"Replayed {self.steps} steps."

    def cores(self) -> float | None:
        """The modules' busy seconds for each second so far, where that is measured."""
        return None

    def score_modules(self) -> Callable[[], list[ModuleRow]]:
        """Call it before the first step. It returns what gives each module's figures so far."""
        return list

    def too_sparse(self) -> str | None:
        """Why the recording, as far as it was played, has too few runs to tell this outcome."""
        return None

    def save(self, folder: Path) -> None:
        """Keeps what was learned, if that is anything new."""

    def _played(self, node: Node) -> Node:
        return replace(node, build=partial(Played, self._recorded, node.outputs), inputs=[])
