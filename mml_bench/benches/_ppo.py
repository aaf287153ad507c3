"""PPO from Stable-Baselines3 as an arbiter. It is scored while it learns, as the others are."""

from typing import Any

import gymnasium

from mml_bringup.direct import RunResult
from mml_bringup.environments import ENDLESS, AttentionEnv
from mml_core.errors import MmlError
from mml_core.records import EpochResult

try:
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.policies import ActorCriticPolicy
except ModuleNotFoundError as error:
    raise MmlError(f'{error}. In the checkout, run: pip install ".[ppo]"') from error

# Of eight sets that were tried, the first ended highest and the second learned soonest.
OPTIONS: dict[str, dict[str, Any]] = {
    "ppo": {"n_steps": 128, "batch_size": 64, "learning_rate": 7e-4, "gamma": 0.9},
    "ppo-quick": {
        "n_steps": 32,
        "batch_size": 32,
        "n_epochs": 5,
        "learning_rate": 1e-3,
        "gamma": 0.9,
    },
}


class MaskedPolicy(ActorCriticPolicy):
    """Never draws a module that does not ask. The observation begins with the activities."""

    def extract_features(self, obs: Any, *more: Any) -> Any:
        self._observed = obs
        return super().extract_features(obs, *more)

    def _get_action_dist_from_latent(self, latent_pi: Any) -> Any:
        logits = self.action_net(latent_pi)
        silent = self._observed[:, : logits.shape[1]] <= 0
        return self.action_dist.proba_distribution(logits.masked_fill(silent, -1e8))


class Scored(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, scenario: str) -> None:
        super().__init__(AttentionEnv(scenario))
        self.epochs: list[EpochResult] = []

    def step(self, action: Any) -> Any:
        *_, reward, ended, _, info = answer = super().step(action)
        if ended:
            self.epochs.append(EpochResult(len(self.epochs), info["outcome"], float(reward), 0, {}))
        return answer


def train(method: str, scenario: str, seed: int, epochs: int) -> RunResult:
    torch.set_num_threads(1)
    with Scored(scenario) as scored:
        agent = PPO(MaskedPolicy, scored, seed=seed, device="cpu", **OPTIONS[method])
        agent.learn(ENDLESS, callback=lambda *_: len(scored.epochs) < epochs)
    return RunResult(scored.epochs[:epochs], {})
