"""Section 4.4.6 of the thesis: a module dies after 500 epochs of reaching."""

from dataclasses import replace
from typing import Any

from mml_bench.benches._methods import PLANNER, arbiter_and_policy, settings_for, success_curve
from mml_bench.experiment import Experiment, Measured, rows_of
from mml_bringup.direct import run_graph
from mml_bringup.scenarios import graph_of
from mml_core import topics
from mml_core.graph import Part, Wrapper
from mml_core.records import NO_REQUEST
from mml_core.sampling import stream

DEATH, EPOCHS = 500, 1000
ARBITERS = ("mml", "mml-tuned", "round-robin", "best-fixed", "default")
MORTAL = ("red", "green", "blue", "motion", "explore")


class Mortal(Wrapper):
    """Runs a module until the journal, its last input, has counted `epochs`."""

    def __init__(self, module: Part, epochs: int) -> None:
        super().__init__(module)
        self._epochs = epochs

    def step(self, *inputs: Any) -> Any:
        *senses, epochs_done = inputs
        dead = (epochs_done or 0) >= self._epochs
        return (NO_REQUEST, []) if dead else self.part.step(*senses)


def run(method: str, seed: int) -> Measured:
    arbiter, policy = arbiter_and_policy(method)
    graph = graph_of(settings_for(arbiter, "reaching", policy, seed, epochs=EPOCHS))
    doomed = stream(seed, "knockout").choice(MORTAL)
    place, node = next((place, node) for place, node in enumerate(graph) if node.name == doomed)
    graph[place] = replace(
        node, build=lambda: Mortal(node.build(), DEATH), inputs=[*node.inputs, topics.EPOCHS_DONE]
    )
    result = run_graph(graph)
    metrics = {
        "success": result.percent(first=EPOCHS - 100),
        "success_before_loss": result.percent(first=DEATH - 100, stop=DEATH),
        "success_just_after_loss": result.percent(first=DEATH, stop=DEATH + 100),
        **success_curve(result),
    }
    return Measured(rows_of("knockout", method, seed, metrics))


EXPERIMENT = Experiment(
    about="One of the three trackers, motion or exploration, drawn by the seed, dies at epoch 500. "
    "Success is in % of epochs 900-1000, before the loss of epochs 400-500, and just after it of "
    "500-600. The thesis gives a plot: a fall, then a recovery to a little under the earlier "
    "level. A method such as planner-default, if you ask for it, has the default policy and "
    "memory.",
    run=run,
    methods=ARBITERS,
    other_methods=("perfect", "random", *(PLANNER + arbiter for arbiter in ARBITERS)),
    seeds=range(20),
    published={("knockout", "mml", "success_before_loss"): 81.2},
)
