"""The chance that a policy, of whatever kind, gives the arm of each row of a log."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bestarm.core.arrays import Floats
from bestarm.core.envelope import class_in, document_at, is_saved
from bestarm.core.errors import InputError, check_number
from bestarm.core.wording import listing, nearest, shorten
from bestarm.live import Bandit
from bestarm.reading.logs import Log, read_log
from bestarm.targeting.learned import NONE_SETTLED
from bestarm.targeting.rule import Rule

_IF_LEARNED_HERE = "If this policy was learned from these very rows, its value is overstated."
_ROWS_AT_ONCE = 50_000


class Chances(NamedTuple):
    name: str
    of_rows: Floats
    notes: tuple[str, ...] = ()


def log_of(bandit: Any) -> Log | None:
    """Give a bandit's own log, or that of a saved one, and None for anything else."""
    if is_saved(bandit):
        bandit = _loaded(str(bandit), [])
    if _is_contextual(bandit):
        log = bandit.log()
        waiting = log["reward"].is_null().arg_true()
        settled = log.head(waiting[0]) if len(waiting) else log
        if settled.is_empty():
            raise InputError(NONE_SETTLED)
        return read_log(settled)
    if not isinstance(bandit, Bandit):
        return None
    tally, weights = bandit.settled_tally, bandit.past_weights
    period, arm = tally.visitors.nonzero()
    cells = [
        (int(tally.periods[at]), bandit.arms[own]) for at, own in zip(period, arm, strict=True)
    ]
    if not cells or not all(number in weights for number, _ in cells):
        raise InputError(
            "This bandit has no settled period, or not the weights of all: it began with earlier data, "
            "has refresh=1, or is very old. Log each decide() yourself, with its arm, probability and reward."
        )
    probability = np.array([weights[number][name] for number, name in cells])
    log = Log.of_totals(tuple(bandit.arms), arm, probability, tally.moments.at((period, arm)))
    return replace(log, lower_is_better=bandit.analyze().settings.lower_is_better)


def chances_under(policy: Any, log: Log) -> Chances:
    names = list(map(str, log.arms))
    if isinstance(policy, str | int | np.integer):
        if str(policy) in names:
            return Chances(
                f"{shorten(str(policy))} for everyone", _of_shares({policy: 1}, log)[log.arm]
            )
        if policy == "even":
            return Chances("an even split", np.full(len(log.arm), 1 / len(names)))
        policy = _loaded(str(policy), names)
    if isinstance(policy, Bandit):
        return Chances(
            "the bandit's weights", _of_shares(policy.weights, log)[log.arm], (_IF_LEARNED_HERE,)
        )
    if isinstance(policy, Mapping):
        return Chances("that split", _of_shares(policy, log)[log.arm])
    if isinstance(policy, Rule):
        by_line = np.array([_of_shares({line.arm: 1}, log) for line in policy.lines])
        line = policy.line_of(_features(log)) if len(by_line) > 1 else 0
        return Chances("the rule", by_line[line, log.arm], (_IF_LEARNED_HERE,))
    if _is_contextual(policy):
        return Chances("the bandit", _of_a_contextual_bandit(policy, log), (_IF_LEARNED_HERE,))
    if callable(policy):
        return Chances("that policy", _of_a_function(policy, log))
    raise InputError(
        f"A {type(policy).__name__} is no policy. Give an arm's name, 'even', a dict of shares, a "
        "rule, a bandit or a function."
    )


def _is_contextual(given: Any) -> bool:
    """Importing the class would import numba, which no other policy needs."""
    return any(kind.__name__ == "ContextualBandit" for kind in type(given).__mro__)


def _loaded(path: str, arms: list[str]) -> Any:
    if not re.search(r"\.j\w+$", path) and not Path(path[:200]).is_file():
        raise _never_chosen(path, arms)
    kind = class_in(document_at(path, "policy"))
    if kind == "ContextualBandit":
        from bestarm.targeting.bandit import ContextualBandit

        return ContextualBandit.load(path)
    return (Bandit if kind == "Bandit" else Rule).load(path)


def _of_shares(shares: Mapping[Any, Any], log: Log) -> Floats:
    """Give each of the log's arms its share."""
    names, found = list(map(str, log.arms)), np.zeros(len(log.arms))
    for arm, share in shares.items():
        if check_number(share, f"The share of {arm}", 0):
            if str(arm) not in names:
                raise _never_chosen(str(arm), names)
            found[names.index(str(arm))] = share
    if not math.isclose(found.sum(), 1, abs_tol=1e-6):
        raise InputError(f"A policy's shares add up to {found.sum():g}. Make them add up to 1.")
    return found


def _never_chosen(arm: str, names: Iterable[str]) -> InputError:
    return InputError(
        f"The log cannot speak for the arm {shorten(arm)}, which it never chose.{nearest(arm, names)} "
        f"Its arms are {listing(names, most=20)}."
    )


def _features(log: Log) -> pl.DataFrame:
    if not (features := log.features()).width:
        raise InputError("This policy goes by features, and the log has none. Log them too.")
    return features


def _of_a_contextual_bandit(bandit: Any, log: Log) -> Floats:
    if bandit.has_learned(log):
        raise InputError(
            "The bandit learned from these very decisions, so they would flatter it. Its analyze() "
            "says what it has earned; or give another log."
        )
    features, names = _features(log), list(map(str, log.arms))
    if missing := set(bandit.features) - set(features.columns):
        raise InputError(f"The log lacks the bandit's {listing(sorted(missing))}. Log those too.")
    parts = features.select(pl.selectors.by_name(bandit.features)).iter_slices(_ROWS_AT_ONCE)
    chances = np.concatenate([bandit.probabilities(own) for own in parts])
    found = np.zeros(len(log.arm))
    for arm, own in zip(map(str, bandit.arms), chances.T, strict=True):
        if arm in names:
            found += own * (log.arm == names.index(arm))
        elif own.any():
            raise _never_chosen(arm, names)
    return found


def _of_a_function(policy: Callable[[dict[str, Any]], Any], log: Log) -> Floats:
    answers = list(map(policy, _features(log).iter_rows(named=True)))
    if any(isinstance(own, Mapping) for own in answers):
        shares = (own if isinstance(own, Mapping) else {own: 1} for own in answers)
        return np.array([_of_shares(own, log)[at] for own, at in zip(shares, log.arm, strict=True)])
    position = {own: int(_of_shares({own: 1}, log).argmax()) for own in set(answers)}
    return np.equal([position[own] for own in answers], log.arm).astype(np.float64)
