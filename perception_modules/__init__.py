"""Modules that turn pixels into observations and ask for the gaze or the CPU."""
