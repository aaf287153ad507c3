"""Reaching with a narrow view, twelve objects and two partners."""

from mml_bench.benches._contest import contest

EXPERIMENT = contest("busy", "busy", "perfect", ["default-no-looking-again"])
