"""The results of statistical tests."""

from bestarm.reporting.blocks import Block, Grid
from bestarm.stats.posterior import Posterior
from bestarm.wording import chance, percent


def posterior(result: Posterior) -> list[Block]:
    columns = result.arms, result.mean, result.interval(), result.prob_best, result.expected_loss
    rows = [
        [
            arm,
            percent(mean, 3),
            f"{percent(low, 3)} to {percent(high, 3)}",
            chance(best),
            percent(loss),
        ]
        for arm, mean, (low, high), best, loss in zip(*columns, strict=True)
    ]
    return [Grid(["Arm", "Rate", "95% range", "Best", "Expected loss"], rows)]


DESCRIBERS = {Posterior: posterior}
