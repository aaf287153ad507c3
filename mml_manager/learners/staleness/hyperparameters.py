"""The numbers of the default learner that were chosen by measurement, with their meanings."""

# Bounds on the state and on the work
MOST_TASKS = 100  # further tasks share one strategy
MOST_STEPS = 12_000  # of one task in the log. All tasks together keep four times as many
SHORTLIST = 24  # new terms that a fit looks at, terms that it keeps, and modules that it pools

# The terms of the regression
TIME_CONSTANTS = (2, 6, 18, 54)  # steps, of the curves that level off
LONGEST_ORDER = 6  # grants, in an order or a run
LONGEST_DELAY = 64  # steps from a grant to its reward

# The prior of the regression
BOLDNESS = 400  # steps, up to about which a family of terms is likely to have an effect
CONVINCING = 6.0  # nats against luck, from which all modules get pooled weights
TYPICAL_EFFECT = 0.7  # of a pooled curve, over half the range of the reward
RETURN_CHANCE = 0.25  # that an effect from before a change, or from one lucky order, is in force
EQUAL_NOISE = 30  # grants, after which a module's own level of noise counts half
RARE = 5.0  # times the size of the usual large rewards, from which one is a rare event

# Fits and change
REFIT_GROWTH = 0.15  # by which a task's steps grow between fits
CHANGE_EVIDENCE = 12.0  # nats, at which the steps before a change are dropped
SURPRISE = 3.5  # standard deviations of the smoothed reward that bring the next fits forward

# Exploration
DOUBT = 0.15  # standard errors of the mean reward by which a round's wait raises the index
JITTER = 1.5  # steps: the standard deviation of a round's wait, at first
HOLDS = 24  # a run of one module begins in about HOLDS / steps of the steps, in the long term
PATIENCE = 1000  # steps without any reward, after which exploration begins

# Ends of episodes
FADES = (1, 3, 10, 30)  # steps, in which what a grant brought falls to 1/e
DEADLINES = (2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 13, 16, 20, 26, 34, 48, 64)  # steps
LATENESS = 6  # steps from a cause to the ending that it brings, if that is late
FORM_ODDS = {"square": 16, "deadline": 14, "late deadline": 3}  # any other form of curve has 1
MATTERING = 2.0  # modules that are expected to matter for each kind of ending
TYPICAL_SHARE = (0.5, 0.6)  # of the endings that one causes: the median, and the spread of its log
COMMON_SHARES = (0.45, 0.02)  # of failures and of successes, put down to all modules alike
OVERRULED = 0.05  # the chance that a deadline's last step goes to another module
FALLBACK = 0.15  # how much lower the prior's rate of failure must be, for its turns to be used
ENDINGS_REMEMBERED = 100  # of each kind
ENDINGS_INHERITED = 5  # after which a belief from another task or time counts 1/e as much

# Priors
HINTED_TURNS = 2.0  # of a module with a full hint, where one that no policy speaks of has 1
LEAST_TURNS = 0.03  # that a hint or the context leaves a module
INFORMATIVE = 0.2  # the mean context after its grants from which a module keeps all its turns
