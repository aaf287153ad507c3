"""The arbiter in front of anyone's nodes: resources, guarantees and rewards, with no ROS."""
