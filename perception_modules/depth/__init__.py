"""How far away an object is, from two eyes that move (thesis 4.1)."""
