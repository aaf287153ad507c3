"""Writes a first arbiter's file for `mml init`."""
