"""bestarm test"""

from typing import Annotated, Any

import typer

from bestarm.cli import common
from bestarm.cli.asking import with_answers
from bestarm.cli.common import option
from bestarm.cli.flags import spec_flags
from bestarm.core.errors import InputError, as_fraction, check_choice
from bestarm.core.spec import Spec

_TESTS = ("chi-square", "fisher", "permutation", "bootstrap")
_APPLIES = {
    "alternative": ("fisher", "permutation"),
    "correction": ("chi-square",),
    "expected": ("chi-square",),
    "statistic": ("permutation", "bootstrap"),
    "paired": ("permutation", "bootstrap"),
    "method": ("chi-square", "fisher", "bootstrap"),
}


@spec_flags("reading")
def test(
    name: Annotated[str, typer.Argument(metavar="|".join(_TESTS))],
    data: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE | NUMBERS...",
            help="A file; counts such as 14/1000 8/1000; or a list for each row or group, such as "
            "14,8,12 986,992,988 or Old=3,5,0 New=4,0,1.",
        ),
    ],
    alternative: Annotated[
        str | None, option("The side to test.", "two-sided|less|greater")
    ] = None,
    n_resamples: Annotated[
        int | None,
        option("How many resamples or random tables.", "N", "--n-resamples", "--resamples"),
    ] = None,
    method: Annotated[
        str | None,
        option(
            "fisher: exact or simulated. chi-square: asymptotic. bootstrap: bca or percentile.",
            "NAME",
        ),
    ] = None,
    correction: Annotated[bool, option("Use Yates' correction.", None, "--correction")] = False,
    expected: Annotated[str | None, option("The shares that one row should fit.", "1,2,1")] = None,
    statistic: Annotated[
        str | None, option("What to compare. Default: mean.", "mean|median")
    ] = None,
    paired: Annotated[
        bool, option("The two groups are pairs, in order.", None, "--paired")
    ] = False,
    alpha: Annotated[
        str, option("The level of tests and intervals. Default: 0.05.", "LEVEL")
    ] = "0.05",
    rng: common.Rng = 0,
    workers: common.Workers = None,
    as_json: common.Json = False,
    **reading: Any,
) -> None:
    """Run one statistical test, and say what its result means."""
    flags = dict(locals())
    from bestarm import stats
    from bestarm.reporting.describe.stats import Explained

    name = check_choice(name, "The test", _TESTS)
    keywords = {flag: flags[flag] for flag in _APPLIES if flags[flag]}
    if misplaced := [flag for flag in keywords if name not in _APPLIES[flag]]:
        raise InputError(f"--{misplaced[0]} does not apply to the {name} test. Drop it.")
    keywords |= {"rng": rng, "workers": workers} | (
        {} if n_resamples is None else {"n_resamples": n_resamples}
    )
    if expected:
        keywords["expected"] = common.typed_list(expected)
    level = as_fraction(alpha, "--alpha")
    if name in ("fisher", "bootstrap"):
        keywords["confidence_level"] = 1 - level

    given: Any = common.typed_lists(data)
    notes: tuple[str, ...] = ()
    if given is None:
        from bestarm.reading import single_tests

        source = common.source_of(data)

        def read(**keywords: Any) -> tuple[Any, tuple[str, ...]]:
            if name in _TESTS[:2]:
                return single_tests.read_counts(source, Spec(**keywords))
            return single_tests.read_groups(source, Spec(**keywords), paired)

        given, notes = with_answers(read, reading)
    run: Any = dict(
        zip(
            _TESTS,
            (stats.chi_square, stats.fisher_exact, stats.permutation_test, stats.bootstrap),
            strict=True,
        )
    )
    common.show(Explained(run[name](given, **keywords), level, notes), as_json)
