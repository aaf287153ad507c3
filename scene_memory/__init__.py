"""Working memory of proto-objects."""
