"""One file for each `mml` command. Heavy imports stay inside the functions."""
