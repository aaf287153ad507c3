"""Records as ROS messages, QoS, and the node shell that runs a part in lock-step."""
