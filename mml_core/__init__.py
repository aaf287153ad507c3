"""The records that pass between parts, the graph that joins them, and geometry."""
