"""Worlds behind one interface: embedded, Gazebo and recordings."""
