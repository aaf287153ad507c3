"""Every number of the default learner that was chosen and not derived."""

# Tasks
MOST_TASKS = 100  # further tasks share one strategy
