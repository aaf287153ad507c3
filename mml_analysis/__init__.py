"""Turns recorded runs into statistics, plots and reports."""
