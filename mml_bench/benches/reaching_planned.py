"""The thesis's reaching task, with the default policy and memory."""

from dataclasses import replace

from mml_bench.benches._contest import contest

EXPERIMENT = replace(
    contest("reaching-planned", "reaching", "perfect", ["default-no-looking-again"]),
    methods=("round-robin", "cyclic", "mml", "default", "best-fixed", "sprague-ballard", "perfect"),
)
