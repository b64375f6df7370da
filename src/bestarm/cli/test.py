"""bestarm test"""

from typing import Any

import click

from bestarm.cli import common
from bestarm.cli.asking import with_answers
from bestarm.cli.common import flag, switch
from bestarm.cli.flags import spec_flags, those_set
from bestarm.core.errors import InputError, as_fraction, check_choice
from bestarm.core.spec import Spec

_FUNCTIONS = {
    "chi-square": "chi_square",
    "fisher": "fisher_exact",
    "permutation": "permutation_test",
    "bootstrap": "bootstrap",
}
_APPLIES = {
    "alternative": ("fisher", "permutation"),
    "correction": ("chi-square",),
    "expected": ("chi-square",),
    "statistic": ("permutation", "bootstrap"),
    "paired": ("permutation", "bootstrap"),
    "method": ("chi-square", "fisher", "bootstrap"),
}


# A list of numbers may begin with a minus sign, which would otherwise read as a flag.
@click.command(no_args_is_help=True, context_settings={"ignore_unknown_options": True})
@click.argument("name", metavar="|".join(_FUNCTIONS))
@click.argument("data", nargs=-1, required=True, metavar="FILE | NUMBERS...")
@flag("--alternative", "two-sided|less|greater", "The side to test.")
@flag("--n-resamples --resamples n_resamples", "N", "How many resamples or random tables.")
@flag(
    "--method",
    "NAME",
    "fisher: exact or simulated. chi-square: asymptotic. bootstrap: bca or percentile.",
)
@switch("--correction", "Use Yates' correction.")
@flag("--expected", "1,2,1", "The shares that one row should fit.")
@flag("--statistic", "mean|median", "What to compare. Default: mean.")
@switch("--paired", "The two groups are pairs, in order.")
@flag("--alpha", "LEVEL", "The level of tests and intervals. Default: 0.05.", default="0.05")
@common.rng
@common.workers
@common.as_json
@spec_flags("reading")
def test(name: str, data: tuple[str, ...], alpha: str, as_json: bool, **flags: Any) -> None:
    """Run one statistical test, and say what its result means.

    Give a file; counts such as 14/1000 8/1000; or a list for each row or group, such as
    14,8,12 986,992,988 or Old=3,5,0 New=4,0,1.
    """
    from bestarm import stats
    from bestarm.reporting.describe.stats import Explained

    name = check_choice(name, "The test", tuple(_FUNCTIONS))
    keywords = those_set({own: flags.pop(own) for own in ("rng", "workers", "n_resamples")})
    for own, tests in _APPLIES.items():
        if value := flags.pop(own):
            if name not in tests:
                raise InputError(f"--{own} does not apply to the {name} test. Drop it.")
            keywords[own] = common.typed_list(value) if own == "expected" else value
    level = as_fraction(alpha, "--alpha")
    if name in ("fisher", "bootstrap"):
        keywords["confidence_level"] = 1 - level

    given: Any = common.typed_lists(list(data))
    notes: tuple[str, ...] = ()
    if given is None:
        given, notes = _read(name, list(data), those_set(flags), "paired" in keywords)
    result = getattr(stats, _FUNCTIONS[name])(given, **keywords)
    common.show(Explained(result, level, notes), as_json)


def _read(name: str, data: list[str], flags: dict[str, Any], paired: bool) -> tuple[Any, Any]:
    """Return the counts or the groups that the test takes, and notes."""
    from bestarm.reading import single_tests

    source = common.source_of(data)

    def read(**keywords: Any) -> tuple[Any, Any]:
        if name in ("chi-square", "fisher"):
            return single_tests.read_counts(source, Spec(**keywords))
        return single_tests.read_groups(source, Spec(**keywords), paired)

    return with_answers(read, flags)
