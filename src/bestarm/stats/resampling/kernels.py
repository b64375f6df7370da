"""Compiled draws for random tables, permutations and the bootstrap."""

from functools import partial
from typing import Any

import numpy as np

from bestarm.core.arrays import Floats, Ints
from bestarm.stats.compiled import inline, kernel
from bestarm.stats.splitmix import below, random_bits, u64, uniform

_LANES = 64


@inline
def _exp(x: float) -> float:
    """exp for x from −20 to 0, by a series that vectorizes."""
    x /= 128
    tail = 1 + x / 6 * (1 + x / 7 * (1 + x / 8 * (1 + x / 9 * (1 + x / 10))))
    y = 1 + x * (1 + x / 2 * (1 + x / 3 * (1 + x / 4 * (1 + x / 5 * tail))))
    for _ in range(7):
        y *= y
    return y


@partial(kernel, fastmath={"contract", "arcp"})
def hypergeometric(
    good: Floats, bad: Floats, sample: Floats, log_factorials: Floats, seed: Any
) -> Floats:
    """Invert the distribution outwards from its mode, for many draws in step with each other."""
    out, lf = np.empty(len(good)), log_factorials
    mode, left = np.empty(_LANES), np.empty(_LANES)
    ups, downs, found = np.empty(_LANES), np.empty(_LANES), np.empty(_LANES)
    for start in range(0, len(out), _LANES):
        gs, bs, ns = (
            good[start : start + _LANES],
            bad[start : start + _LANES],
            sample[start : start + _LANES],
        )
        for lane in range(len(gs)):
            mode[lane] = np.floor((gs[lane] + 1) * (ns[lane] + 1) / (gs[lane] + bs[lane] + 2))
            mode[lane] = max(min(mode[lane], gs[lane], ns[lane]), ns[lane] - bs[lane])
        for lane in range(len(gs)):
            g, b, n, x = (
                u64(int(gs[lane])),
                u64(int(bs[lane])),
                u64(int(ns[lane])),
                u64(int(mode[lane])),
            )
            margins = lf[g] + lf[b] + lf[n] + lf[g + b - n] - lf[g + b]
            ups[lane] = margins - lf[x] - lf[g - x] - lf[n - x] - lf[b + x - n]
        for lane in range(len(gs)):
            ups[lane] = downs[lane] = _exp(ups[lane])
            left[lane] = uniform(random_bits(seed, start + lane)) - ups[lane]
            found[lane] = mode[lane]
        step, searching = 0.0, 1
        while searching:
            step, searching = step + 1, 0
            for lane in range(len(gs)):
                high, low = mode[lane] + step, mode[lane] - step
                good_, n_, spare = gs[lane], ns[lane], bs[lane] - ns[lane]
                up = ups[lane] * ((good_ - high + 1) * (n_ - high + 1) / (high * (spare + high)))
                down = downs[lane] * ((low + 1) * (spare + low + 1) / ((good_ - low) * (n_ - low)))
                rest = left[lane]
                at = high if (rest > 0) & (up > 0) else found[lane]
                found[lane] = low if (rest > up) & (down > 0) else at
                ups[lane], downs[lane], left[lane] = up, down, rest - up - down
                searching += (rest > up + down) & (up + down > 1e-18)
        for lane in range(len(gs)):
            out[start + lane] = found[lane]
    return out


@kernel
def shuffled_sums(values: Floats, sizes: Ints, seed: Any) -> Floats:
    """For each row of `sizes`, sum disjoint random subsets of those sizes."""
    values, sums, drawn = values.copy(), np.zeros(sizes.shape), 0
    for row in range(len(sizes)):
        start = 0
        for group in range(sizes.shape[1]):
            total = 0.0
            for at in range(start, start + sizes[row, group]):
                other = u64(at) + below(random_bits(seed, drawn + at), len(values) - at)
                chosen = values[other]
                values[other], values[u64(at)] = values[u64(at)], chosen
                total += chosen
            sums[row, group] = total
            start += sizes[row, group]
        drawn += start
    return sums


@kernel
def shuffled_medians(ordered: Floats, sizes: Ints, resamples: int, seed: Any) -> Floats:
    """Deal sorted values to the groups at random, until each group has reached its middle."""
    medians, drawn = np.zeros((resamples, len(sizes))), 0
    labels, dealt = np.repeat(np.arange(len(sizes)).astype(np.int32), sizes), sizes.copy()
    for row in range(resamples):
        for group in range(len(sizes)):
            dealt[group] = -((sizes[group] - 1) // 2)
        waiting, at = len(sizes), 0
        while waiting:
            other = u64(at) + below(random_bits(seed, drawn + at), len(labels) - at)
            group = labels[other]
            labels[other], labels[at] = labels[at], group
            if dealt[group] == 0:
                medians[row, group] = ordered[at]
                waiting -= sizes[group] % 2
            elif dealt[group] == 1 and sizes[group] % 2 == 0:
                medians[row, group] = (medians[row, group] + ordered[at]) / 2
                waiting -= 1
            dealt[group] += 1
            at += 1
        drawn += at
    return medians


@partial(kernel, fastmath={"reassoc"})
def flipped_sums(values: Floats, resamples: int, seed: Any) -> Floats:
    """Sum the values with random signs."""
    sums, words = np.empty(resamples), (len(values) + 63) // 64
    for row in range(resamples):
        total = 0.0
        for word in range(words):
            bits, part = random_bits(seed, row * words + word), values[64 * word : 64 * word + 64]
            for at in range(len(part)):
                total += part[at] if (bits >> u64(at)) & u64(1) else -part[at]
        sums[row] = total
    return sums


@partial(kernel, fastmath={"reassoc", "contract"})
def resampled_sums(values: Floats, sizes: Ints, seed: Any) -> Floats:
    """For each of `sizes`, sum so many draws with replacement, and their squares."""
    sums, picks, drawn = np.zeros((2, len(sizes))), np.empty(2048, np.uint32), np.empty(2048)
    half, used, batch = len(picks) // 2, len(picks), 0
    for row in range(len(sizes)):
        wanted = sizes[row]
        while wanted:
            if used == len(picks):  # each step has a loop of its own, so that it vectorizes
                for at in range(half):
                    bits = random_bits(seed, batch * half + at)
                    picks[at] = below(bits, len(values))
                    picks[u64(half + at)] = below(bits << u64(32), len(values))
                for at in range(len(picks)):
                    drawn[at] = values[picks[at]]
                used, batch = 0, batch + 1
            count, total, squares = min(wanted, len(picks) - used), 0.0, 0.0
            for at in range(count):
                value = drawn[u64(used + at)]
                total += value
                squares += value * value
            sums[0, row] += total
            sums[1, row] += squares
            used, wanted = used + count, wanted - count
    return sums


@kernel
def permutation_pvalues(
    box_a: Floats, box_b: Floats, size: int, count: int, shuffles: int, level: float, seed: Any
) -> Floats:
    """Draw `count` pairs of samples, and give the two tails of each one's permutation test.

    Zeros add nothing to a sum, so only other values are dealt. Shuffling stops once it is clear
    on which side of `level` the tails fall.
    """
    pvalues, values, drawn = np.empty((count, 2)), np.empty(2 * size + 1), 0
    for row in range(count):
        kept, observed, scale = 0, 0.0, 0.0
        for at in range(2 * size):
            box = box_a if at < size else box_b
            values[kept] = value = box[below(random_bits(seed, drawn + at), len(box))]
            observed += value * (at >= size)
            scale += abs(value)
            kept += value != 0
        drawn += 2 * size
        less = greater = 1
        for done in range(1, shuffles + 1):
            places, total = u64(size), 0.0
            for at in range(kept):
                taken = below(random_bits(seed, drawn + at), 2 * size - at) < places
                places -= u64(taken)
                total += values[at] * taken
            drawn += kept
            less += total <= observed + 1e-12 * scale
            greater += total >= observed - 1e-12 * scale
            due = level * (done + 1)
            if done % 16 == 0 and abs(min(less, greater) - 1 - due) > 3.3 * np.sqrt(due) + 1:
                break
        pvalues[row, 0], pvalues[row, 1] = less / (done + 1), greater / (done + 1)
    return pvalues
