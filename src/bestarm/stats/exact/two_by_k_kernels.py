"""Compiled steps for large 2×k tables. See `two_by_k.Problem` for the terms."""

from functools import partial

import numpy as np

from bestarm.core.arrays import Floats, Ints
from bestarm.stats.compiled import inline, kernel

SCRATCH = 5  # columns of the array that `join_pairs` works in
_FEW = 64
u64 = np.uint64


@kernel
def cheapest(costs: Floats, sizes: Ints) -> tuple[Floats, Ints]:
    """For arms a onwards and each subtotal: the least cost, and arm a's position in it."""
    arms = len(sizes)
    floor = np.full((arms + 1, sizes.sum() - arms + 2), np.inf)
    pick = np.zeros(floor.shape, np.int64)
    floor[arms, 0] = 0
    span = 0
    for arm in range(arms - 1, -1, -1):
        x = rest = 0
        while True:  # costs are convex, so each further unit goes where it is cheapest
            floor[arm, x + rest] = costs[arm, x] + floor[arm + 1, rest]
            pick[arm, x + rest] = x
            if x + 1 < sizes[arm] and (
                costs[arm, x + 1] + floor[arm + 1, rest] <= costs[arm, x] + floor[arm + 1, rest + 1]
            ):
                x += 1
            elif rest < span:
                rest += 1
            else:
                break
        span = x + rest
    return floor, pick


@kernel
def list_ways(
    costs: Floats, sizes: Ints, floor: Floats, pick: Ints, total: int, budget: float, out: Floats
) -> int:
    """List the ways to share `total` within `budget`, and count them; -1 if `out` is too short.

    Each position has a cost and a tag, which add up, and between them a weight, which multiplies.
    """
    arms = len(sizes)
    if arms == 1:
        out[0, 0], out[0, 1] = costs[0, total, 0], costs[0, total, 1]
        return 1
    whole, real = np.zeros((2, arms), np.int64), np.zeros((3, arms))
    x, left, spent, weight, tag = whole[0], whole[1], real[0], real[1], real[2]
    left[0], weight[0] = total, 1.0
    arm = count = 0
    entering = True
    while arm >= 0:
        rest, room = left[arm], budget - spent[arm]
        if entering:
            first = pick[arm, rest]
            while first > 0 and costs[arm, first - 1, 0] + floor[arm + 1, rest - first + 1] < room:
                first -= 1
            x[arm] = first
        at, end = x[arm], min(sizes[arm], rest + 1)
        if arm == arms - 2:
            if count + end > len(out):
                return -1
            so_far, these, those = (spent[arm], weight[arm], tag[arm]), u64(arm), u64(arm + 1)
            while at < end:
                # Unsigned positions spare the checks for negative ones.
                this, that, row = u64(at), u64(rest - at), u64(count)
                cost = costs[these, this, 0] + floor[those, that]
                if not cost < room:
                    break
                out[row, 0] = so_far[0] + cost
                out[row, 1] = so_far[1] * costs[these, this, 1] * costs[those, that, 1]
                out[row, 2] = so_far[2] + costs[these, this, 2] + costs[those, that, 2]
                count += 1
                at += 1
        entering = at < end and costs[arm, at, 0] + floor[arm + 1, rest - at] < room
        if entering:
            x[arm] += 1
            left[arm + 1] = rest - at
            spent[arm + 1] = spent[arm] + costs[arm, at, 0]
            weight[arm + 1] = weight[arm] * costs[arm, at, 1]
            tag[arm + 1] = tag[arm] + costs[arm, at, 2]
            arm += 1
        else:
            arm -= 1
    return count


@inline
def _bucket(key: float, lowest: float, scale: float, buckets: int) -> int:
    return int(min(max((key - lowest) * scale, 0.0), buckets - 1.0))


@partial(kernel, fastmath={"reassoc"})
def _join_all(probes: Floats, stored: Floats, line: float, sign: float, scratch: Floats) -> float:
    """For a short list, trying every pair in vector instructions is quicker than sorting."""
    size, total = min(len(probes), len(scratch) // 2), 0.0
    keys, weights = scratch[:size], scratch[size : 2 * size]
    for start in range(0, len(probes), max(size, 1)):
        for at in range(size):
            probe = min(start + at, len(probes) - 1)
            keys[at], weights[at] = (
                sign * probes[probe, 0],
                probes[probe, 1] * (probe == start + at),
            )
        for entry in range(len(stored)):
            room, weight = sign * (line - stored[entry, 0]), 0.0
            for at in range(size):
                weight += weights[at] if keys[at] < room else 0.0
            total += stored[entry, 1] * weight
    return total


@kernel
def join_pairs(probes: Floats, stored: Floats, line: float, sign: float, scratch: Floats) -> float:
    """Sum the weights of the pairs whose signed costs add up to less than the signed line."""
    if len(stored) > len(probes):
        probes, stored = stored, probes
    if len(stored) <= _FEW:
        return _join_all(probes, stored, line, sign, scratch.reshape(-1))
    lowest, highest = np.inf, -np.inf
    for entry in range(len(stored)):
        lowest, highest = (
            min(lowest, sign * stored[entry, 0]),
            max(highest, sign * stored[entry, 0]),
        )
    buckets = len(stored)
    scale = buckets / (highest - lowest + 1e-6)
    # Per bucket: the weight below it, its least and greatest key, its first entry. Then links.
    for bucket in range(buckets + 1):
        scratch[bucket, 0], scratch[bucket, 1] = 0.0, np.inf
        scratch[bucket, 2], scratch[bucket, 3] = -np.inf, -1.0
    for entry in range(len(stored)):
        key = sign * stored[entry, 0]
        bucket = _bucket(key, lowest, scale, buckets)
        scratch[bucket + 1, 0] += stored[entry, 1]
        scratch[bucket, 1] = min(scratch[bucket, 1], key)
        scratch[bucket, 2] = max(scratch[bucket, 2], key)
        scratch[entry, 4], scratch[bucket, 3] = scratch[bucket, 3], entry
    for bucket in range(buckets):
        scratch[bucket + 1, 0] += scratch[bucket, 0]
    total = 0.0
    for probe in range(len(probes)):
        room = sign * (line - probes[probe, 0])
        bucket = _bucket(room, lowest, scale, buckets)
        past = scratch[bucket, 2] < room
        weight = scratch[bucket + past, 0]
        if (scratch[bucket, 1] < room) & ~past:
            entry = int(scratch[bucket, 3])
            while entry >= 0:
                weight += stored[entry, 1] * (sign * stored[entry, 0] < room)
                entry = int(scratch[entry, 4])
        total += probes[probe, 1] * weight
    return total


@kernel
def join_halves(
    left: Floats,
    left_sizes: Ints,
    right: Floats,
    right_sizes: Ints,
    total: int,
    line: float,
    limit: float,
    budget: Floats,
) -> float:
    """Sum the weights of the tables on one side of the line, a subtotal at a time.

    `left` and `right` are as `list_ways` takes them. Setting `budget[2]` stops it.
    """
    left_floor, left_pick = cheapest(left[:, :, 0], left_sizes)
    right_floor, right_pick = cheapest(right[:, :, 0], right_sizes)
    room = 2 * (left.shape[1] + right.shape[1])
    lefts, rights, scratch = np.empty((room, 3)), np.empty((room, 3)), np.empty((room + 1, SCRATCH))
    sign = -1.0 if limit > line else 1.0
    weight = 0.0
    for subtotal in range(left_floor.shape[1]):
        rest = total - subtotal
        if not 0 <= rest < right_floor.shape[1]:
            continue
        left_budget, right_budget = limit - right_floor[0, rest], limit - left_floor[0, subtotal]
        if not left_floor[0, subtotal] < left_budget:
            continue
        while True:
            m = list_ways(left, left_sizes, left_floor, left_pick, subtotal, left_budget, lefts)
            n = list_ways(right, right_sizes, right_floor, right_pick, rest, right_budget, rights)
            if m >= 0 and n >= 0:
                break
            room *= 3
            lefts, rights = np.empty((room, 3)), np.empty((room, 3))
            scratch = np.empty((room + 1, SCRATCH))
        weight += join_pairs(lefts[:m], rights[:n], line, sign, scratch)
        if budget[2]:
            break
    return weight


@kernel
def weights_by_rounded_cost(
    costs: Floats, sizes: Ints, total: int, limit: float, step: float, bins: int
) -> Floats:
    """Sum the tables' weights by their cost, each arm's rounded down to a multiple of `step`.

    The last bin takes all that lies beyond it.
    """
    after, _ = cheapest(costs, sizes)
    before, _ = cheapest(costs[::-1].copy(), sizes[::-1].copy())
    arms, low = len(sizes), 0
    held = np.zeros((1, bins + 1))
    held[0, 0] = 1
    for arm in range(arms):
        subtotals = [
            s
            for s in range(max(total - after.shape[1] + 1, 0), min(total + 1, before.shape[1]))
            if before[arms - 1 - arm, s] + after[arm + 1, total - s] < limit
        ]
        if not subtotals:
            return np.zeros(bins + 1)
        beyond = np.zeros((len(held), bins + 2))
        for row in range(len(held)):
            for at in range(bins, -1, -1):
                beyond[row, at] = beyond[row, at + 1] + held[row, at]
        grown = np.zeros((subtotals[-1] - subtotals[0] + 1, bins + 1))
        for s in subtotals:
            for x in range(max(s - low - len(held) + 1, 0), min(sizes[arm], s - low + 1)):
                cheapest_way = costs[arm, x] + before[arms - arm, s - x]
                if cheapest_way + after[arm + 1, total - s] >= limit:
                    continue
                shift, weight = min(int(costs[arm, x] / step), bins), np.exp(-costs[arm, x])
                empty = max(int(before[arms - arm, s - x] / step) - arms, 0)
                source = held[s - x - low, empty : bins - shift]
                target = grown[s - subtotals[0], shift + empty : bins]
                for at in range(len(source)):
                    target[at] += weight * source[at]
                grown[s - subtotals[0], bins] += weight * beyond[s - x - low, bins - shift]
        held, low = grown, subtotals[0]
    return held.ravel()
