"""Which arm for whom: `bandit` learns it live, `target` from a test, and `evaluation` judges it by a log.

Only the bandit needs numba, so each is imported from its own module.
"""
