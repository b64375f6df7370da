"""The textbook policies one trial at a time, compiled, with their draws and the play loop.

Runs lie side by side as lanes: cell `arm * lanes + lane` of each row of `cells`. The loops over
cells have no branches or calls, so they compile to vector instructions. A test pins each step to
its policy's `weights`.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from bestarm.core.arrays import Floats, Ints
from bestarm.policies.traits import Kind, Step
from bestarm.stats import splitmix
from bestarm.stats.compiled import kernel
from bestarm.stats.splitmix import GOLDEN, random_bits

# Nothing here allocates, and counting references to arrays would cost more than a step does.
_step = partial(kernel, _nrt=False, fastmath={"contract"})
_inline = partial(_step, forceinline=True)
f32, u64 = np.float32, np.uint64
_GREEDY, _THOMPSON, _UCB = int(Kind.GREEDY), int(Kind.THOMPSON), int(Kind.UCB)

# Rows of `cells`. The first two are what the policy remembers, and fade with a half-life.
SEEN, GAINED, SCORE, TRIALS, TOTAL, RATE, _DOUBT = range(7)
# Rows of `lanes`: the count, mean and sum of squares of all values, then scratch.
COUNT, MEAN, SQUARES, EXPECTED, _LEADER, _BEST, _RIVAL, _CHOICE, _LUCK = range(9)
# Entries of `settings`.
_KIND, _FIRST, _SECOND, _DECAY, _IS_RATE = range(5)


class State(NamedTuple):
    settings: Floats
    cells: Floats
    lanes: Floats
    counter: NDArray[np.uint64]


def new_state(
    step: Step, half_life: float | None, is_rate: bool, arms: int, lanes: int, seed: int
) -> State:
    decay = 1.0 if half_life is None else 0.5 ** (1 / half_life)
    settings = np.array([*step, decay, is_rate], dtype=np.float64)
    return State(settings, np.zeros((7, arms * lanes)), np.zeros((9, lanes)), np.array([seed], u64))


def _reinterpreting(source: str, target: str) -> Any:
    def typed(context: Any, value: Any) -> Any:
        from numba import types

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))

        return getattr(types, target)(getattr(types, source)), generate

    return intrinsic(typed)


_bits_of, _float_of = _reinterpreting("float32", "int32"), _reinterpreting("int32", "float32")


@_inline
def _reserve(counter: NDArray[np.uint64], draws: int) -> Any:
    start = counter[0]
    counter[0] = start + u64(draws) * GOLDEN
    return start


@_inline
def _high(bits: Any) -> Any:
    return (f32(np.int32(bits >> u64(33))) + f32(0.5)) * f32(2.0**-31)


@_inline
def _low(bits: Any) -> Any:
    return (f32(np.int32(bits & u64(0x7FFFFFFF))) + f32(0.5)) * f32(2.0**-31)


@_inline
def _log(value: Any) -> Any:
    """A series that is exact to float32: a call to the library's log would not vectorize."""
    word = np.int32(_bits_of(value) - 0x3F3504F3)  # centres the mantissa on 1
    mantissa = _float_of(np.int32((word & 0x7FFFFF) + 0x3F3504F3))
    s = (mantissa - f32(1)) / (mantissa + f32(1))
    q = s * s
    series = f32(2) + q * (f32(2 / 3) + q * (f32(2 / 5) + q * (f32(2 / 7) + q * f32(2 / 9))))
    return f32(np.int32(word >> 23)) * f32(0.6931471805599453) + s * series


@_inline
def _normals(bits: Any) -> tuple[Any, Any]:
    """Box and Muller's pair, with series for sin and cos likewise."""
    radius = np.sqrt(abs(f32(2) * _log(_high(bits))))
    x = (_low(bits) - f32(0.5)) * f32(math.pi)  # half the angle
    q = x * x
    sin = f32(1 / 362880) - q * f32(1 / 39916800)
    sin = x * (f32(1) - q * (f32(1 / 6) - q * (f32(1 / 120) - q * (f32(1 / 5040) - q * sin))))
    cos = f32(1 / 40320) - q * (f32(1 / 3628800) - q * f32(1 / 479001600))
    cos = f32(1) - q * (f32(1 / 2) - q * (f32(1 / 24) - q * (f32(1 / 720) - q * cos)))
    return radius * (f32(2) * sin * cos), radius * (cos * cos - sin * sin)


@_inline
def _proposal(shape: float, normal: Any, uniform: Any) -> tuple[Any, Any, Any]:
    """Marsaglia and Tsang's Gamma proposal, its t, and whether a bound already accepts it."""
    d = shape - 1 / 3
    t = normal / np.sqrt(f32(9) * f32(d))
    # The log of the chance to accept is at least −¾·d·t⁴ / (1 + min(t, 0)).
    bound = f32(0.75) * f32(d) * (t * t) * (t * t)
    sure = (bound < (f32(1) - uniform) * (f32(1) + min(t, f32(0)))) & (shape >= 1)
    v = 1.0 + np.float64(t)
    # A shape of 1 is the commonest and the least often accepted, but it is just an exponential.
    return np.float64(abs(_log(uniform))) if shape == 1 else d * v * v * v, t, sure | (shape == 1)


@_step
def _gamma(shape: float, normal: Any, uniform: Any, counter: NDArray[np.uint64]) -> Any:
    """Finish a draw that the bound left in doubt, by the exact test."""
    boost = 1.0
    if shape < 1:
        boost = splitmix.uniform(random_bits(_reserve(counter, 1), 0)) ** (1 / shape)
        shape += 1
    while True:
        draw, t32, sure = _proposal(shape, normal, uniform)
        t = np.float64(t32)
        if sure or (
            t > -1
            and math.log(uniform) < (3 * shape - 1) * (math.log1p(t) - t + t * t / 2 - t**3 / 3)
        ):
            return draw * boost
        start = _reserve(counter, 2)
        normal, uniform = _normals(random_bits(start, 0))[0], _high(random_bits(start, 1))


@_inline
def _draw_betas(settings: Floats, cells: Floats, counter: NDArray[np.uint64]) -> None:
    """Score each cell with the odds of a Beta draw, which is a ratio of two Gamma draws."""
    seen, gained, score, doubt = cells[SEEN], cells[GAINED], cells[SCORE], cells[_DOUBT]
    size, prior_a, prior_b = len(seen), settings[_FIRST], settings[_SECOND]
    start = _reserve(counter, 2 * size)
    for cell in range(size):
        (x, y), bits = _normals(random_bits(start, cell)), random_bits(start, size + cell)
        hits, _, hits_sure = _proposal(prior_a + gained[cell], x, _high(bits))
        misses, _, misses_sure = _proposal(prior_b + abs(seen[cell] - gained[cell]), y, _low(bits))
        score[cell], doubt[cell] = hits / misses, 0.0 if hits_sure & misses_sure else 1.0
    for cell in range(size):
        if doubt[cell] > 0:
            (x, y), bits = _normals(random_bits(start, cell)), random_bits(start, size + cell)
            hits = _gamma(prior_a + gained[cell], x, _high(bits), counter)
            misses = _gamma(prior_b + abs(seen[cell] - gained[cell]), y, _low(bits), counter)
            score[cell] = (hits + 1e-300) / (misses + 1e-300)


@_step
def _score_bounds(
    settings: Floats, cells: Floats, lanes: Floats, present: Ints, counter: Any
) -> None:
    """Score by a mean and its error: UCB, or Thompson sampling on values."""
    width, is_ucb, scale = lanes.shape[1], settings[_KIND] == _UCB, lanes[_LUCK]
    for lane in range(width):
        variance = lanes[SQUARES, lane] / max(lanes[COUNT, lane], 1e-100)
        scale[lane] = variance
        if is_ucb:
            trials = 0.0
            for arm in present:
                trials += cells[SEEN, arm * width + lane]
            scale[lane] = settings[_FIRST] * math.log(max(trials, 1))
            if not settings[_IS_RATE]:
                scale[lane] *= 4 * (variance if variance > 0 else 1.0)
    for arm in present:
        own = slice(arm * width, (arm + 1) * width)
        seen, gained, score = cells[SEEN, own], cells[GAINED, own], cells[SCORE, own]
        start = _reserve(counter, width)
        for lane in range(width):
            n = max(seen[lane], 1e-100)
            factor = 1.0 if is_ucb else np.float64(_normals(random_bits(start, lane))[0])
            value = gained[lane] / n + factor * np.sqrt(scale[lane] / n)
            score[lane] = value if (seen[lane] > 0 if is_ucb else seen[lane] >= 2) else np.inf


@_inline
def _mean_score(kind: float, seen: float, gained: float) -> float:
    return gained / max(seen, 1e-300) if kind == _GREEDY else -seen


@_inline
def _choose(settings: Floats, cells: Floats, lanes: Floats, present: Ints, counter: Any) -> None:
    """Set each lane's choice: a position in `present`. Ties split evenly."""
    kind, width, scores = settings[_KIND], lanes.shape[1], cells[SCORE]
    if kind == _THOMPSON and settings[_IS_RATE] > 0:
        _draw_betas(settings, cells, counter)
    elif kind in (_THOMPSON, _UCB):
        _score_bounds(settings, cells, lanes, present, counter)
    else:
        _follow_leaders(settings[_FIRST], scores, lanes, present, counter)
        return
    start, best, tied, choice = (
        _reserve(counter, width),
        lanes[_BEST],
        lanes[_RIVAL],
        lanes[_CHOICE],
    )
    if width == 1:  # one lane has nothing to vectorize across
        choice[0] = _scan(scores, present, 1, 0, splitmix.uniform(random_bits(start, 0)))[0]
        return
    for lane in range(width):
        best[lane], tied[lane], choice[lane] = -np.inf, 0.0, 0.0
    for at in range(len(present)):
        score = scores[present[at] * width : (present[at] + 1) * width]
        for lane in range(width):
            higher = score[lane] > best[lane]
            tied[lane] = 0.0 if higher else tied[lane] + (score[lane] == best[lane])
            choice[lane] = np.float64(at) if higher else choice[lane]
            best[lane] = score[lane] if higher else best[lane]
    for lane in range(width):
        if tied[lane] > 0:
            choice[lane] = _scan(
                scores, present, width, lane, splitmix.uniform(random_bits(start, lane))
            )[0]


@_inline
def _follow_leaders(
    epsilon: float, scores: Floats, lanes: Floats, present: Ints, counter: Any
) -> None:
    """Only one score changes a trial, so the arms are searched only when the lead is in doubt."""
    width = lanes.shape[1]
    leader, best, rival, choice = lanes[_LEADER], lanes[_BEST], lanes[_RIVAL], lanes[_CHOICE]
    start, doubts = _reserve(counter, width), 0
    for lane in range(width):
        bits = random_bits(start, lane)
        random_arm = np.floor(_coin(bits << u64(32)) * len(present))
        kept = leader[lane] if best[lane] > rival[lane] else -1.0
        choice[lane] = random_arm if _coin(bits) < epsilon else kept
        doubts += choice[lane] < 0
    for lane in range(width if doubts else 0):
        if choice[lane] < 0:
            luck = _coin(random_bits(start, lane) << u64(32))
            leader[lane], best[lane], rival[lane] = _scan(scores, present, width, lane, luck)
            choice[lane] = leader[lane]


@_inline
def _coin(bits: Any) -> Any:
    return np.float64(np.int64(bits >> u64(32))) * 2.0**-32


@_inline
def _scan(
    scores: Floats, present: Ints, width: int, lane: int, luck: float
) -> tuple[int, float, float]:
    """Return a lane's leader, drawn from those that tie, with the best score and the next."""
    best, rival, leader = -np.inf, -np.inf, 0
    for at in range(len(present)):
        score = scores[u64(present[at] * width + lane)]
        leader = at if score > best else leader
        best, rival = max(best, score), max(rival, min(best, score))
    if rival == best:
        ties = 0
        for at in range(leader, len(present)):
            ties += scores[u64(present[at] * width + lane)] == best
        skips = int(luck * ties)
        while skips > 0:
            leader += 1
            skips -= scores[u64(present[leader] * width + lane)] == best
    return leader, best, rival


@_inline
def _rescore(kind: float, cells: Floats, lanes: Floats) -> None:
    for cell in range(cells.shape[1]):
        cells[SCORE, cell] = _mean_score(kind, cells[SEEN, cell], cells[GAINED, cell])
    for lane in range(lanes.shape[1]):
        lanes[_RIVAL, lane] = np.inf


@_inline
def _fade(settings: Floats, cells: Floats, lanes: Floats) -> None:
    decay = settings[_DECAY]
    if decay < 1:
        for cell in range(cells.shape[1]):
            kept = decay if cells[SEEN, cell] > 1e-200 else 1.0  # subnormal numbers are slow
            cells[SEEN, cell] *= kept
            cells[GAINED, cell] *= kept
        for lane in range(lanes.shape[1]):
            lanes[COUNT, lane] *= decay
            lanes[SQUARES, lane] *= decay


@_step
def deal(
    settings: Floats, cells: Floats, lanes: Floats, counter: Any, present: Ints, out: Ints
) -> None:
    """Fill `out` with one lane's choices, learning nothing between them."""
    _rescore(settings[_KIND], cells, lanes)
    for trial in range(len(out)):
        _choose(settings, cells, lanes, present, counter)
        out[trial] = present[int(lanes[_CHOICE, 0])]


@_step
def take(
    settings: Floats, cells: Floats, lanes: Floats, counter: Any, present: Ints, out: Ints
) -> None:
    """As `deal`, but each choice counts as a trial before the next."""
    for trial in range(len(out)):
        deal(settings, cells, lanes, counter, present, out[trial : trial + 1])
        _fade(settings, cells, lanes)
        cells[SEEN, out[trial]] += 1


@_step
def play(
    settings: Floats,
    cells: Floats,
    lanes: Floats,
    counter: Any,
    present: Ints,
    slopes: Floats,
    noise: Floats,
    ends: Ints,
    snapshots: Floats,
    history: Floats,
) -> None:
    """Play every lane from trial `ends[0]` to each later end, with a snapshot there.

    An arm's rate is its `RATE` cell plus its slope times the trial's number. A snapshot holds the
    rows `TRIALS`, `TOTAL` and `EXPECTED`. `history`, unless empty, gets lane 0's arms and rewards.
    """
    kind, is_rate, width, size = (
        settings[_KIND],
        settings[_IS_RATE] > 0,
        lanes.shape[1],
        cells.shape[1],
    )
    seen, gained, score = cells[SEEN], cells[GAINED], cells[SCORE]
    trials, total, rates = cells[TRIALS], cells[TOTAL], cells[RATE]
    luck, choice, expected = lanes[_LUCK], lanes[_CHOICE], lanes[EXPECTED]
    keeps_scores = kind != _THOMPSON and kind != _UCB
    leader, best, rival = lanes[_LEADER], lanes[_BEST], lanes[_RIVAL]
    _rescore(kind, cells, lanes)
    for mark in range(1, len(ends)):
        for trial in range(ends[mark - 1], ends[mark]):
            _choose(settings, cells, lanes, present, counter)
            _fade(settings, cells, lanes)
            start = _reserve(counter, width)
            if is_rate:
                for lane in range(width):
                    luck[lane] = splitmix.uniform(random_bits(start, lane))
            else:
                for lane in range(width):
                    luck[lane] = _normals(random_bits(start, lane))[0]
            arm: Any = u64(0)
            reward = 0.0
            for lane in range(width):
                at: Any = u64(width - 1 - lane)  # lane 0 comes last, for the history
                arm = u64(present[u64(np.int64(choice[at]))])
                cell = arm * u64(width) + at
                rate = rates[cell] + slopes[arm] * trial
                if is_rate:
                    reward = np.float64(luck[at] < rate)
                else:
                    reward = rate + noise[arm] * luck[at]
                    gap = reward - lanes[MEAN, at]
                    lanes[COUNT, at] += 1
                    lanes[MEAN, at] += gap / lanes[COUNT, at]
                    lanes[SQUARES, at] += gap * (reward - lanes[MEAN, at])
                seen[cell] += 1
                gained[cell] += reward
                trials[cell] += 1
                total[cell] += reward
                expected[at] += rate
                if keeps_scores:
                    score[cell] = changed = _mean_score(kind, seen[cell], gained[cell])
                    leads = choice[at] == leader[at]
                    best[at] = changed if leads else best[at]
                    rival[at] = max(rival[at], -np.inf if leads else changed)
            if history.shape[1]:
                history[0, trial], history[1, trial] = arm, reward
        snapshot = snapshots[mark - 1]
        for cell in range(size):
            snapshot[cell], snapshot[size + cell] = trials[cell], total[cell]
        for lane in range(width):
            snapshot[2 * size + lane] = expected[lane]
