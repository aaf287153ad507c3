import math

import numpy as np
import pytest

from mml_bench.benches import depth
from mml_bringup.direct import open_loop, run_direct
from mml_bringup.scenarios.reaching_depth import METHODS
from mml_bringup.settings import Settings
from mml_core import topics
from mml_core.errors import MmlError
from mml_core.records import SUCCESS, percent
from perception_modules.depth import module as depth_module
from perception_modules.depth.cues import CUES, read_cues

PARTNER = 5  # the modules' numbers are their places in the scenario


def scheduled(scenario, schedule, epochs, **others):
    options = {"learner": "fixed", "learner_options": {"schedule": schedule}}
    return Settings(scenario=scenario, epochs=epochs, **options, **others)


def measured_reaching(number, module, epochs, world="embedded"):
    """The module's errors in metres, and the epochs."""
    parameters = {"boredom_rate": 0.1}
    settings = scheduled(
        "reaching-depth", [number, PARTNER], epochs, world=world, parameters=parameters
    )
    errors = []
    with open_loop(settings) as loop:

        def note():
            for seen in loop[topics.observations_of(module)] or ():
                true = next(thing for thing in loop[topics.TRUTH] if thing.hue == seen.hue)
                errors.append(math.dist(seen.position, true.position))

        loop.run(note)
    return errors, loop.parts["journal"].results


@pytest.mark.parametrize(("number", "module"), [*enumerate(METHODS)])
def test_each_depth_module_alone_finds_raised_objects(number, module):
    errors, epochs = measured_reaching(number, module, 12)
    assert len(errors) > 12 and np.median(errors) < 0.005
    assert percent(epochs, SUCCESS) > 50


@pytest.mark.parametrize("world", ["embedded", pytest.param("gazebo", marks=pytest.mark.robots)])
def test_all_cues_agree_on_the_objects_that_are_reached(world, monkeypatch):
    """The fused position alone would be right even if only one cue worked."""
    looks = []

    def noted(*arguments):
        looks.append(read_cues(*arguments))
        return looks[-1]

    monkeypatch.setattr(depth_module, "read_cues", noted)
    errors, epochs = measured_reaching(2, "stereo", 8, world)
    assert len(errors) > 8 and np.median(errors) < 0.02
    assert percent(epochs, SUCCESS) >= 50
    metres = np.array([[look[cue] for cue in CUES] for look in looks], dtype=float)
    assert np.isfinite(metres).sum(axis=0).min() >= 4  # vergence misses an object that just moved
    assert np.nanmedian(metres / metres[:, :1], axis=0) == pytest.approx(1, abs=0.15)


def test_a_baseline_that_needs_the_trackers_is_refused():
    with pytest.raises(MmlError, match="colour trackers"):
        run_direct(Settings(scenario="reaching-depth", learner="saliency"))


def test_the_fused_distance_beats_each_cue_on_the_rail():
    errors = {
        method: {row.metric: row.value for row in depth.run(method, 1000).rows}["error"]
        for method in ("fused", *depth.CUES)
    }
    assert errors.pop("fused") < min(17, *errors.values())


def test_the_rover_learns_from_its_collisions():
    learning = run_direct(scheduled("navigation-perceiver", [0, 6, 6], 200))
    without = run_direct(
        scheduled("navigation-perceiver", [0], 200, parameters={"perceiver": False})
    )
    assert learning.percent("collision", 100) < 0.5 * without.percent("collision", 100)
    assert learning.percent(SUCCESS, 100) > without.percent(SUCCESS, 100)
