"""The ROS 2 shell around `mml_manager.gate`."""
