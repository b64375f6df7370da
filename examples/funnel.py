"""Draw the step at which two arms part."""

from pathlib import Path

import bestarm as ba

data = Path(__file__).parent / "data"
result = ba.analyze(
    data / "exposures.csv", events=data / "events.csv", window="7d", funnel="view,cart,purchase"
)
ba.charts.funnel(result).save("funnel.svg")
