"""Experiments, searches for the peers of a contest, and stand-in robots."""
