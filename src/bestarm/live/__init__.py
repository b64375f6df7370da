"""An experiment that runs while its data come in, and `Bandit`, which runs one in this process."""

from bestarm.live.bandit import Bandit
from bestarm.live.decision import Decision

__all__ = ["Bandit", "Decision"]
