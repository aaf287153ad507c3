"""Simulated robots that run in real time, behind the topics and ports of real ones."""
