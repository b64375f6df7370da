"""A live experiment in one process."""

from bestarm.bandit.live import Bandit

__all__ = ["Bandit"]
