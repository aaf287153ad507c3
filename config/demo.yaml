# `make demo`: an iCub must reach one of the 2 balls among 12 that count, and keep 2 partners
# from getting bored. The learner is told nothing but the reward.
scenario: busy
epochs: 300
learner_options: {use_hints: false, use_context: false}
