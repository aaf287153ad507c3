"""What real robots have in common: the pace of the steps, and when they may move."""
