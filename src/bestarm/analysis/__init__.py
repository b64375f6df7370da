"""From data to a verdict. Start at `analyze` in `run`, and go on to `decide`."""

from bestarm.analysis.results import (
    Analyses,
    Analysis,
    Arm,
    Change,
    Check,
    OtherMetric,
    Portfolio,
    Unusable,
    Verdict,
)
from bestarm.analysis.run import analyze, analyze_each

__all__ = [
    "Analyses",
    "Analysis",
    "Arm",
    "Change",
    "Check",
    "OtherMetric",
    "Portfolio",
    "Unusable",
    "Verdict",
    "analyze",
    "analyze_each",
]
