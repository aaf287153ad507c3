"""Navigation among 20 useless modules."""

from mml_bench.benches._contest import contest

EXPERIMENT = contest("crowded-navigation", "crowded-navigation", "unconstrained")
