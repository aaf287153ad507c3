"""Every number of the default learner that was chosen and not derived."""

# Bounds on the state and on the work
MOST_TASKS = 100  # further tasks share one strategy
MOST_STEPS = 12_000  # in one task's history. All tasks together keep four times as many
SHORTLIST = 24  # new terms that a fit looks at closely, and the most that it keeps
REFIT_GROWTH = 0.15  # by which a history grows between fits

# The terms of the regression
TIME_CONSTANTS = (2, 6, 18, 54)  # steps, of the curves that level off
MISS = 0.7  # the chance that a grant to an unreliable module brings nothing
LONGEST_ORDER = 6  # grants, in an order or a run
LONGEST_DELAY = 32  # steps from a grant to its reward

# The prior of the regression
BOLDNESS = 100  # the odds that a family of terms has an effect are this over the steps seen
LIKENESS = 0.25  # the least spread between modules of a cost that all share, over its mean
RETURN_CHANCE = 0.25  # that an effect from before a change, or from one lucky order, is in force

# Change
CHANGE_EVIDENCE = 12.0  # nats, at which the steps before a change are dropped
SURPRISE = 3.5  # standard deviations of the smoothed reward that bring the next fits forward

# Exploration
DOUBT = 0.5  # standard errors of the mean reward by which a round's wait raises the index
JITTER = 0.4  # the standard deviation of the logarithm of an age, at first
HOLDS = 9  # a run of one module begins in HOLDS / (steps + PATIENCE) of the steps
PATIENCE = 1000  # steps without any reward, after which exploration begins

TEMPER = 0.3
POOL_LOSSY = 1.5
ENTER = 0
DEAR = 2.0
PACE = 1.0
LONG_RUN = 0.5
