"""Writing and reading MCAP files, for recordings and for the arbiter's log. It needs no ROS."""
