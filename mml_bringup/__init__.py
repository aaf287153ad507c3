"""Puts scenarios and experiments together; the `mml` command."""
