"""From a finished test, a rule for who gets which arm; or one arm for all."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bestarm.analysis import Analysis, analyze
from bestarm.core.arms import find_arm
from bestarm.core.arrays import Flags, Floats, Seed
from bestarm.core.errors import InputError, check_number
from bestarm.core.options import option
from bestarm.core.spec import Names, spec_of
from bestarm.core.wording import listing, plural, plural_of, shorten
from bestarm.reading import open_source
from bestarm.reading.attempts import with_care
from bestarm.reading.people import People, read_people
from bestarm.stats.classical.intervals import Estimate
from bestarm.stats.classical.yardsticks import PLAIN
from bestarm.stats.inputs import as_generator
from bestarm.targeting import sentences
from bestarm.targeting.learned import groups_of
from bestarm.targeting.results import Targeting, Worth
from bestarm.targeting.rule import Line, Rule
from bestarm.targeting.scores import scores_of, shares_of
from bestarm.targeting.screening import changed_by_the_arm
from bestarm.targeting.search import best_rule
from bestarm.targeting.splits import Binned, binned

MAX_ARMS, FEWEST_AN_ARM = 20, 100
_CAUTION, _PRICE = 1.0, 0.3  # in standard errors: of a group's gain, and of everyone's


class _Test(NamedTuple):
    """`shares` has each person's chance of each arm."""

    analysis: Analysis
    people: People
    features: list[Binned]
    shares: Floats
    notes: list[str]


def target(
    data: Any,
    *,
    features: Names = None,
    costs: Mapping[Any, float] | None = None,
    rng: Seed = 0,
    **keywords: Any,
) -> Targeting:
    """Say whether different people should get different arms, and if so by what rule.

    The rule is found on a random half of the people, and judged on the other.

    Args:
        data: A randomized test with a row for each person, as `analyze` takes it.
        features: The columns that a rule may use, all known before the test. By default, the others
            that are no IDs, dates or outcomes.
        costs: What each arm costs a person, in the outcome's own unit.
        rng: A seed or a Generator, for the halves. To try several until one says yes voids the answer.
        **keywords: How to read the data, as for `analyze`: `arm`, `conversions`, `value` and so on.

    Raises:
        InputError: The test is not to be trusted, or a named feature was changed by the arm.
    """
    test = _read(data, features, keywords)
    arms, settings = test.analysis.tally.arms, test.analysis.settings
    is_held_out = as_generator(rng).permutation(len(test.people.arm)) % 2 == 1
    scores = settings.sign * scores_of(test.people, test.features, test.shares, ~is_held_out)
    prices = _costs_of(costs, arms)
    if test.analysis.tally.is_rate and np.ptp(prices) > 1:
        raise InputError(
            "A cost is above a whole conversion. Give it in conversions: the money that an arm costs a "
            "person, over what a conversion is worth."
        )
    scores -= prices[:, None]

    own = np.ascontiguousarray(scores[:, ~is_held_out])
    seen = [feature._replace(bins=feature.bins[~is_held_out]) for feature in test.features]
    noise = float(np.sqrt(2 * (own - own.mean(axis=0)).var(axis=1).mean() * own.shape[1]))
    tried = best_rule(seen, own, arms, _CAUTION, _PRICE * noise)
    return _judged(test, tried, scores, is_held_out, has_costs=bool(costs))


def _read(data: Any, named: Names, keywords: dict[str, Any]) -> _Test:
    given = spec_of(None, keywords)
    if unusable := given.to_dict().keys() & {"events", "join", "where", "cap", "guardrails"}:
        raise InputError(f"A rule takes no {option(min(unusable))}. Prepare a row for each person.")
    with open_source(data, given) as source:
        analysis = analyze(source, spec=given)
        arms = analysis.tally.arms
        _check_the_design(analysis)
        if source.tables is None:
            raise InputError("Counts have no features. Give a row for each person.")
        people = with_care(lambda own: read_people(own, analysis.spec, arms, named), source.tables)
    shares = shares_of(people, len(arms), analysis.split_moved)
    if not shares.all():
        raise InputError(
            "In some periods an arm had nobody. Keep only those in which all arms ran."
        )
    notes = [own.text for own in analysis.assumed if own.about != "control"]
    if people.skipped:
        notes.append(f"Left out {listing(people.skipped, most=20)}, by the names of outcomes.")
    features = binned(people.features)
    if changed := changed_by_the_arm(features, people.arm, shares):
        cause = "the arm changed that, or whole groups were randomized"
        fact = f"The arms differ in {listing(changed, most=20)}: {cause}"
        if named:
            raise InputError(
                f"{fact}. No rule can go by it, so take it out of {option('features')}."
            )
        notes.append(f"{fact}. It is left out.")
    return _Test(
        analysis, people, [own for own in features if own.name not in changed], shares, notes
    )


def _check_the_design(analysis: Analysis) -> None:
    tally = analysis.tally
    if analysis.verdict.status == "untrusted":
        raise InputError(f"No rule can be learned from this test. {analysis.verdict.text}")
    if analysis.cluster:
        raise InputError(
            f"Whole {plural_of(analysis.cluster)} were randomized. Give a row for each of those, "
            "with its own features and its mean outcome."
        )
    if len(tally.arms) > MAX_ARMS or tally.arm_visitors.min() < FEWEST_AN_ARM:
        raise InputError(
            f"A rule needs at most {MAX_ARMS} arms, with {FEWEST_AN_ARM} {plural_of(tally.noun)} or "
            f"more in each. Collect more, or leave arms out with {option('exclude')}."
        )


def _costs_of(costs: Mapping[Any, float] | None, arms: tuple[str, ...]) -> Floats:
    found = np.zeros(len(arms))
    if not isinstance(costs or {}, Mapping):
        raise InputError("costs is not a dict. Give each arm's, as in {'mail': 0.4}.")
    for arm, cost in (costs or {}).items():
        alike = (own for own in arms if own.removesuffix(".0") == str(arm).removesuffix(".0"))
        found[find_arm(next(alike, str(arm)), arms, "costs")] = check_number(
            cost, f"The cost of {arm}"
        )
    return found


def _judged(
    test: _Test, tried: Rule, scores: Floats, is_held_out: Flags, has_costs: bool
) -> Targeting:
    """A rule must beat every single arm, so that no luck in choosing the best one can help it."""
    analysis, arms, alpha = test.analysis, test.analysis.tally.arms, test.analysis.settings.alpha
    line = tried.line_of(test.people.features)
    held, own_line = scores[:, is_held_out], line[is_held_out]
    given = np.array([arms.index(own.arm) for own in tried.lines])[own_line]
    gains = held[given, np.arange(len(given))] - held
    against_each = [_mean_of(own, alpha) for own in gains]
    gain = Estimate(*np.min(against_each, axis=0).tolist())
    best = int(scores.mean(axis=1).argmax())
    if len(tried.lines) == 1:
        gain = Estimate(0.0, 0.0, 0.0)
    elif gain.low > 0:
        best = int(np.argmin([own.value for own in against_each]))

    groups = list(groups_of(tried, np.bincount(line, minlength=len(tried.lines)) / len(line)))
    for at, group in enumerate(groups):
        if len(groups) > 1 and group.arm != arms[best]:
            value, *ends = _mean_of(gains[best, own_line == at], alpha)
            groups[at] = replace(group, gain=value, gain_interval=(ends[0], ends[1]))
    sign, is_rate = analysis.settings.sign, analysis.tally.is_rate
    worths = []
    for at in np.argsort(-scores.mean(axis=1), kind="stable").tolist():
        value, low, high = _mean_of(sign * scores[at], alpha)
        worths.append(Worth(arms[at], value, (low, high), float((test.people.arm == at).sum())))
    is_clear = all(
        _mean_of(scores[best] - own, alpha).low > 0 for own in np.delete(scores, best, 0)
    )
    names = tuple(own.name for own in test.features)
    return Targeting(
        text=_text(test, arms[best], gain, len(given), len(groups) > 1, is_clear, has_costs),
        status="personalize" if gain.low > 0 else "same_for_all",
        rule=tried if gain.low > 0 else Rule((Line((), arms[best]),)),
        tried=tried,
        best_arm=arms[best],
        gain=gain.value,
        gain_interval=(gain.low, gain.high),
        groups=tuple(groups),
        held_out=len(given),
        features=names,
        arms=tuple(worths),
        outcome=analysis.metric + " after costs" * has_costs,
        is_rate=is_rate,
        alpha=alpha,
        notes=(f"A rule could use {listing(names, most=30) or 'nothing'}.", *test.notes),
    )


def _mean_of(values: Floats | Sequence[float], alpha: float) -> Estimate:
    if len(values) < 2:
        return Estimate(0.0, -np.inf, np.inf)
    mean, error = float(np.mean(values)), float(np.std(values, ddof=1) / np.sqrt(len(values)))
    half = PLAIN.critical(alpha) * error
    return Estimate(mean, mean - half, mean + half)


def _text(
    test: _Test,
    best: str,
    gain: Estimate,
    held_out: int,
    has_a_rule: bool,
    is_clear: bool,
    has_costs: bool,
) -> str:
    analysis, best = test.analysis, shorten(best)
    on = f"on {shorten(analysis.metric)}{' after costs' * has_costs}"
    others = f"{plural(held_out, analysis.tally.noun)} that it never saw"
    size = sentences.change_with_range(
        gain.value, gain[1:], analysis.tally.is_rate, analysis.settings.alpha
    )
    if gain.low > 0:
        beaten = f"every single arm {on}, the best of which is {best}"
        return f"Personalize: the rule below beats {beaten}. Among {others}, its gain is {size}."
    why = f"No group of the {plural_of(analysis.tally.noun)} stands out as better off with another arm."
    if has_a_rule:
        why = (
            f"The best rule, below, is not shown to beat that: among {others}, its gain is {size}."
        )
    doubt = "" if is_clear else f" {best} leads, but is not shown to beat every other arm."
    return f"Give everyone {best}, {'which is best' if is_clear else 'going by its lead'} {on}. {why}{doubt}"
