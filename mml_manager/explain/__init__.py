"""Says what a strategy has learned, and turns it into fixed rates."""
