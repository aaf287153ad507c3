"""Any ROS 2 mobile base with a camera."""
