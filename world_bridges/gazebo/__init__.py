"""Real Gazebo, started and stepped in lock-step. Only its own process imports it."""
