"""`mml report`: one page that answers an engineer's questions from an arbiter's log."""
