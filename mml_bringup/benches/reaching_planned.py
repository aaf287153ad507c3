"""The thesis's reaching task, with the default policy and memory."""

from mml_bringup.benches._contest import contest

EXPERIMENT = contest("reaching-planned", "reaching", "perfect", ["default-no-looking-again"])
