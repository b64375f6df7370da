"""Draw a gain that lasts only for the first week."""

from pathlib import Path

import bestarm as ba

result = ba.analyze(Path(__file__).parent / "data/redesign.csv")
ba.charts.lift_over_time(result).save("lift_over_time.png", scale_factor=1.5)
