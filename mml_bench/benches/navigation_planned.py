"""The thesis's navigation task, with the default policy and memory."""

from dataclasses import replace

from mml_bench.benches._contest import contest

EXPERIMENT = replace(
    contest("navigation-planned", "navigation", "unconstrained"),
    methods=("round-robin", "mml", "default", "best-fixed", "sprague-ballard", "unconstrained"),
)
