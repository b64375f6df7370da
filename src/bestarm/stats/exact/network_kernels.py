"""The exact test of an r×c table, as a walk through its columns.

A node is what the rows have left, sorted, since their order makes no difference. It holds the
costs of the ways to reach it, with equal ones merged. Costs include the least that the columns to
come must add, so a way that cannot matter is dropped at once. Filling one column is a 2×r problem,
and the last two columns are joined with the ways so far, as the halves of a 2×k table are.
"""

from functools import partial

import numpy as np

from bestarm.core.arrays import Floats, Ints
from bestarm.stats.compiled import inline, kernel
from bestarm.stats.exact.two_by_k_kernels import SCRATCH, cheapest, join_pairs, list_ways, u64

Costing = tuple[Floats, Floats, Floats]  # each column's own costs, then `future_floors`
OUT_OF_REACH = -1.0
_MERGED = 1e-10


@kernel
def future_floors(columns: Ints, most: int) -> tuple[Floats, Floats]:
    """For columns j onwards and a row with t left: its least cost, and the t-th unit's share of it.

    A count x in column j costs ln(x!) − x·ln(the column's total). Shares are kept as exp(cost).
    """
    floors, shares = (
        np.zeros((len(columns), most + 1)),
        np.full((len(columns) + 1, most + 2), np.inf),
    )
    for column in range(len(columns) - 1, -1, -1):
        own = later = 1
        for t in range(1, most + 1):
            if own / columns[column] <= shares[column + 1, later]:
                shares[column, t], own = own / columns[column], own + 1
            else:
                shares[column, t], later = shares[column + 1, later], later + 1
            floors[column, t] = floors[column, t - 1] + np.log(shares[column, t])
    return floors, shares


@kernel
def _options(
    node: Ints, column: int, size: int, costing: Costing, room: float, radix: int
) -> tuple[Floats, Ints, int]:
    """Pose the filling of a column for `list_ways`. A tag holds what a row has left."""
    owns, floors, shares = costing
    rows, own, later, share = len(node), owns[column], floors[column + 1], size / node.sum()
    firsts, sizes = np.zeros(rows, np.int64), np.zeros(rows, np.int64)
    for row in range(rows):
        left, base = node[row], floors[column, node[row]]
        low = high = int(left * share)
        while low > 0 and own[low - 1] + later[left - low + 1] - base < max(
            room, own[low] + later[left - low] - base
        ):
            low -= 1
        while high < min(left, size) and own[high + 1] + later[left - high - 1] - base < max(
            room, own[high] + later[left - high] - base
        ):
            high += 1
        firsts[row], sizes[row] = low, high - low + 1
    costs, place = np.empty((rows, sizes.max(), 3)), 1.0
    for row in range(rows):
        left, weight = node[row], 0.0
        for at in range(sizes[row]):
            x = firsts[row] + at
            cost = own[x] + later[left - x] - floors[column, left]
            weight = (
                weight * size / x * shares[column + 1, left - x + 1]
                if weight > 1e-200
                else np.exp(-cost)
            )
            costs[row, at, 0], costs[row, at, 1], costs[row, at, 2] = (
                cost,
                weight,
                (left - x) * place,
            )
        place *= radix
    return costs, sizes, size - firsts.sum()


@partial(kernel, fastmath={"reassoc"})
def _sum_three_rows(costs: Floats, sizes: Ints, total: int, room: float, sign: float) -> float:
    """Weigh the ways on one side of `room` without listing them, for a node reached in few ways."""
    width = sizes[1] + 7 & ~7
    # The last row is reversed and padded, so that both run forwards in whole vectors.
    flat = np.zeros((4, sizes[2] + 2 * width))
    for at in range(sizes[1]):
        flat[0, at], flat[1, at] = sign * costs[1, at, 0], costs[1, at, 1]
    for at in range(sizes[2]):
        flat[2, width + sizes[2] - at], flat[3, width + sizes[2] - at] = (
            sign * costs[2, at, 0],
            costs[2, at, 1],
        )
    weight = 0.0
    for first in range(max(total - sizes[1] - sizes[2] + 2, 0), min(sizes[0], total + 1)):
        left, start, inner = (
            sign * (room - costs[0, first, 0]),
            u64(width + sizes[2] - total + first),
            0.0,
        )
        for at in range(width):
            product = flat[1, u64(at)] * flat[3, start + u64(at)]
            inner += product if flat[0, u64(at)] + flat[2, start + u64(at)] < left else 0.0
        weight += costs[0, first, 1] * inner
    return weight


@kernel
def _fill(
    costs: Floats, sizes: Ints, total: int, room: float, out: Floats, most: float
) -> tuple[Floats, int]:
    """Return `out` or a longer array, and the count of ways in it: -1 if over `most`."""
    if not 0 <= total <= sizes.sum() - len(sizes):
        return out, 0
    floor, pick = cheapest(costs[:, :, 0], sizes)
    if not floor[0, total] < room:
        return out, 0
    while True:
        found = list_ways(costs, sizes, floor, pick, total, room, out)
        if found >= 0 or len(out) > most:
            return out, found
        out = np.empty((4 * len(out), 3))


@inline
def _unpack(key: int, radix: int, node: Ints) -> int:
    """Write a key's digits to `node` in order, and return the key of that order."""
    shift = 0
    while 1 << shift < radix:
        shift += 1
    for row in range(len(node)):
        value = (key >> (shift * row)) & (radix - 1)
        for earlier in range(row):
            node[earlier], value = min(node[earlier], value), max(node[earlier], value)
        node[row] = value
    key = 0
    for row in range(len(node)):
        key |= node[row] << (shift * row)
    return key


@inline
def _slot(table: Ints, key: int, size: int) -> int:
    """Find a key's row among the first `size` of a hash table, or the free row for it."""
    slot = ((key * 0x2545F4914F6CDD1D) >> 32) & (size - 1)
    while table[slot, 0] != key and table[slot, 0] >= 0:
        slot = (slot + 1) & (size - 1)
    return slot


@kernel
def _grown(array: Floats, rows: int) -> Floats:
    if rows <= len(array):
        return array
    larger = np.empty((max(rows, 2 * len(array)), array.shape[1]))
    flat, source = larger.reshape(-1), array.reshape(-1)
    for at in range(len(source)):
        flat[at] = source[at]
    return larger


@kernel
def _merge_ties(ways: Floats, table: Ints) -> int:
    """Merge the ways of equal cost into the first rows, and return how many are left."""
    size, kept = 4, 0
    while size < 2 * len(ways) and size < len(table):
        size *= 2
    for slot in range(size):
        table[slot, 0] = -1
    for way in range(len(ways)):
        cost, weight = ways[way, 0], ways[way, 1]
        key = int(max(cost, 0) / _MERGED + 0.5)
        slot = _slot(table, key, size)
        if table[slot, 0] == key:
            ways[table[slot, 1], 1] += weight
        else:
            if 2 * kept < size:
                table[slot, 0], table[slot, 1] = key, kept
            ways[kept, 0], ways[kept, 1] = cost, weight
            kept += 1
    return kept


@kernel
def walk(
    rows: Ints,
    columns: Ints,
    costing: Costing,
    line: float,
    limit: float,
    radix: int,
    budget: Floats,
) -> float:
    """Sum the weights of the tables on one side of the line.

    `budget` holds the steps allowed, the rows that a list may have, and a flag to stop.
    """
    node, root = rows.copy(), 0
    for row in range(len(rows)):
        root = root * radix + rows[row]
    keys, starts, ways = [root], [0, 1], np.array([[0.0, 1.0]])
    listed, gathered, scratch = np.empty((256, 3)), np.empty((256, 3)), np.empty((256, SCRATCH))
    ties, last = np.empty((1 << 16, 2), np.int64), len(columns) - 2
    sign, weight, steps = -1.0 if limit > line else 1.0, 0.0, 0.0
    for column in range(last):
        # An edge is a parent, a cost, a weight, and the previous edge to the same child.
        edges, count = np.empty((256, 4)), 0
        children, child_count = np.full((256, 2), -1), 0
        for parent in range(len(keys)):
            _unpack(keys[parent], radix, node)
            room = limit - ways[starts[parent], 0]
            costs, sizes, needed = _options(node, column, columns[column], costing, room, radix)
            listed, found = _fill(costs, sizes, needed, room, listed, budget[1])
            steps += 100 + 10 * found
            if found < 0 or steps > budget[0] or count + found > budget[1] or budget[2]:
                return OUT_OF_REACH
            edges = _grown(edges, count + found)
            if 2 * (child_count + found) > len(children):
                old, size = children, len(children)
                while size < 4 * (child_count + found):
                    size *= 2
                children = np.full((size, 2), -1)
                for slot in range(len(old)):
                    if old[slot, 0] >= 0:
                        moved = _slot(children, old[slot, 0], size)
                        children[moved, 0], children[moved, 1] = old[slot, 0], old[slot, 1]
            for way in range(found):
                key = _unpack(int(listed[way, 2]), radix, node)
                slot = _slot(children, key, len(children))
                child_count += children[slot, 0] < 0
                edge = previous = children[slot, 1]
                while (
                    edge >= 0
                    and edges[edge, 0] == parent
                    and abs(edges[edge, 1] - listed[way, 0]) > _MERGED
                ):
                    edge = int(edges[edge, 3])
                if edge >= 0 and edges[edge, 0] == parent:
                    edges[edge, 2] += listed[way, 1]
                else:
                    edges[count, 0], edges[count, 3] = parent, previous
                    edges[count, 1], edges[count, 2] = listed[way, 0], listed[way, 1]
                    children[slot, 0], children[slot, 1] = key, count
                    count += 1

        new_keys, new_starts, new_ways = [0][:0], [0], np.empty((256, 2))
        for slot in range(len(children)):
            edge, total, cheapest_way = children[slot, 1], 0, np.inf
            while edge >= 0:
                parent, cost = int(edges[edge, 0]), edges[edge, 1]
                if total + starts[parent + 1] - starts[parent] > len(gathered):
                    gathered = _grown(gathered, total + starts[parent + 1] - starts[parent])
                cheapest_way = min(cheapest_way, ways[starts[parent], 0] + cost)
                for way in range(starts[parent], starts[parent + 1]):
                    if ways[way, 0] + cost >= limit:
                        break
                    gathered[total, 0], gathered[total, 1] = (
                        ways[way, 0] + cost,
                        ways[way, 1] * edges[edge, 2],
                    )
                    total += 1
                edge = int(edges[edge, 3])
            steps += total
            if steps > budget[0] or new_starts[-1] + total > budget[1] or budget[2]:
                return OUT_OF_REACH
            if total == 0:
                continue
            if column < last - 1:
                total = _merge_ties(gathered[:total], ties)
                new_ways, start = _grown(new_ways, new_starts[-1] + total), new_starts[-1]
                for at, way in enumerate(np.argsort(gathered[:total, 0])):
                    new_ways[start + at, 0], new_ways[start + at, 1] = (
                        gathered[way, 0],
                        gathered[way, 1],
                    )
                new_keys.append(children[slot, 0])
                new_starts.append(start + total)
                steps += 15 * total
                continue
            _unpack(children[slot, 0], radix, node)
            room = limit - cheapest_way
            costs, sizes, needed = _options(node, last, columns[last], costing, room, radix)
            if len(rows) == 3 and total <= 2:
                for way in range(total):
                    weight += gathered[way, 1] * _sum_three_rows(
                        costs, sizes, needed, line - gathered[way, 0], sign
                    )
                steps += 100 + total * sizes[0] * sizes[1] / 8
                continue
            listed, found = _fill(costs, sizes, needed, room, listed, budget[1])
            if found < 0:
                return OUT_OF_REACH
            steps += 100 + found
            scratch = _grown(scratch, min(total, found) + 1)
            weight += join_pairs(gathered[:total], listed[:found], line, sign, scratch)
        keys, starts, ways = new_keys, new_starts, new_ways
    return weight
