"""Policies that act on memory, and monitors that judge the outcome."""
