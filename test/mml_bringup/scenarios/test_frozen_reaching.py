"""The reaching world was fitted to the thesis's baselines. No learner may change it."""

import pytest

from mml_bringup.direct import run_direct
from mml_bringup.settings import Settings

# Each epoch's outcome, by its first letter, and its steps.
EPOCHS = {
    "perfect": "s5 s4 s4 s4 s5 s5 s5 s4 s6 s4 s8 s5",
    "random": "b4 b13 s7 s12 s11 b4 s10 s8 b10 t25 b4 s14",
    "saliency": "b4 b4 s8 b4 b4 b4 b9 b8 b7 b4 b11 b7",
    "task-based": "t25 t25 s22 s12 s9 s8 s5 s10 t25 t25 t25 t25",
    "round-robin": "b4 b7 b14 b5 b15 b5 b5 s8 b9 s9 b17 s13",
    "mml": "b6 s8 s15 s11 s8 s10 s6 b7 s15 s8 t25 s11",
}


@pytest.mark.parametrize("learner", EPOCHS)
def test_the_world_is_frozen(learner):
    thesis = {"policy": "thesis", "memory": "thesis"}
    result = run_direct(Settings(scenario="reaching", learner=learner, seed=1, epochs=12, **thesis))
    assert " ".join(f"{e.outcome[0]}{e.steps}" for e in result.epochs) == EPOCHS[learner]
