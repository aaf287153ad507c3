import pytest
from gymnasium import make
from gymnasium.utils.env_checker import check_env

from mml_bringup.direct import run_direct
from mml_bringup.settings import Settings
from mml_core.errors import MmlError


def test_an_environment_never_writes_over_a_run():
    with pytest.raises(MmlError, match="Unknown setting 'out'"):
        make("mml_bringup.environments:mml/reaching-v0", out="earlier")


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("scenario", ["reaching", "navigation"])
def test_an_environment_passes_gymnasiums_checker(scenario):
    check_env(make(f"mml_bringup.environments:mml/{scenario}-v0").unwrapped)


@pytest.mark.parametrize("scenario", ["reaching", "navigation"])
def test_an_agent_that_plays_a_schedule_gets_that_schedules_epochs(scenario):
    schedule = {"learner": "fixed", "learner_options": {"schedule": [4, 5]}}
    expected = run_direct(Settings(scenario=scenario, seed=5, epochs=3, **schedule)).epochs
    environment = make(f"mml_bringup.environments:mml/{scenario}-v0")
    for result in expected:
        environment.reset(seed=5 if result.epoch == 0 else None)
        total, action, ended = 0.0, 4, False
        while not ended:
            _, reward, ended, _, info = environment.step(action)
            total, action = total + reward, 9 - action
        assert (info["outcome"], total) == (result.outcome, pytest.approx(result.reward))
