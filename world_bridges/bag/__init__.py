"""Recordings: reads bags and video, writes bags, and plays them into a graph."""
