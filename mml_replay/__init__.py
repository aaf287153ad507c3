"""Runs modules, arbiter and memory on a recording: replay, what-if and offline learning."""
