"""Real cores, as Linux counts them: what a module's process uses, and what the machine has free."""
