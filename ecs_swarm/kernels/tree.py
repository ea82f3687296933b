"""Search for the k nearest: a k-d tree, whose cost doesn't depend on how points are spread."""

from typing import NamedTuple

import numpy as np

from ecs_swarm.core.arrays import Array
from ecs_swarm.kernels.jit import f32, inline, kernel, u64
from ecs_swarm.kernels.space import PER_PERIOD, PERIOD, shortest
from ecs_swarm.kernels.vectors import INFINITY, ZERO, Vec, clamp, dot, load, read, store, sub

#: The columns of `Tree.nodes`. The second child follows the first; a leaf has CHILD 0.
START, STOP, CHILD, DEPTH = range(4)
#: Below this depth nodes stay leaves, which bounds the search's stack.
DEEPEST = 200


class Tree(NamedTuple):
    points: Array  # flattened positions, ordered so that each node is a range
    rows: Array  # each point's row in its swarm
    nodes: Array  # (nodes, 4)
    boxes: Array  # flattened; each node's lowest and highest corner


class Best(NamedTuple):
    """One search's result, nearest first, and its working memory."""

    squares: Array
    places: Array  # indices into `Tree.points`
    pending: Array
    pending_squares: Array


@inline
def bounds(points: Array, start: int, stop: int) -> tuple[Vec, Vec]:
    low, high = (INFINITY, INFINITY, INFINITY), (-INFINITY, -INFINITY, -INFINITY)
    for i in range(start, stop):
        p = load(points, i)
        low = (min(low[0], p[0]), min(low[1], p[1]), min(low[2], p[2]))
        high = (max(high[0], p[0]), max(high[1], p[1]), max(high[2], p[2]))
    return low, high


@inline
def partition(tree: Tree, start: int, stop: int, axis: int, cut: float) -> int:
    """Move points below the cut to the front, with no branch to mispredict."""
    points, rows, front = tree.points, tree.rows, start
    for i in range(start, stop):
        p, below = load(points, i), points[u64(3 * i + axis)] < cut
        store(points, i, load(points, front))
        store(points, front, p)
        rows[u64(i)], rows[u64(front)] = rows[u64(front)], rows[u64(i)]
        front += below
    return front


@kernel
def build(tree: Tree, leaf_size: int) -> None:
    """Cut boxes through the middle of their longest side. `tree.points` holds the input."""
    nodes, count, node = tree.nodes, 1, 0
    for i in range(len(tree.rows)):
        tree.rows[i] = i
    nodes[0, START], nodes[0, STOP], nodes[0, DEPTH] = 0, len(tree.rows), 0
    while node < count:
        start, stop, depth = nodes[node, START], nodes[node, STOP], nodes[node, DEPTH]
        low, high = bounds(tree.points, start, stop)
        store(tree.boxes, 2 * node, low)
        store(tree.boxes, 2 * node + 1, high)
        nodes[node, CHILD] = 0
        if stop - start > leaf_size and depth < DEEPEST and count + 2 <= len(nodes):
            size = sub(high, low)
            axis = 0 if size[0] >= max(size[1], size[2]) else 1 if size[1] >= size[2] else 2
            middle = partition(tree, start, stop, axis, low[axis] + size[axis] * f32(0.5))
            if middle in (start, stop):  # the points coincide
                middle = (start + stop) // 2
            nodes[node, CHILD] = count
            nodes[count, START], nodes[count, STOP] = start, middle
            nodes[count + 1, START], nodes[count + 1, STOP] = middle, stop
            nodes[count, DEPTH] = nodes[count + 1, DEPTH] = depth + 1
            count += 2
        node += 1


@kernel
def room_for_best(k: int) -> Best:
    stack = DEEPEST + 2
    return Best(
        np.empty(k, np.float32),
        np.empty(k, np.int32),
        np.empty(stack, np.int32),
        np.empty(stack, np.float32),
    )


@inline
def gap(x: float, low: float, high: float, period: float) -> float:
    """How far `x` is from a range, either way round."""
    direct = abs(x - clamp(x, low, high))
    return clamp(period - (high - low) - direct, ZERO, direct) if period > ZERO else direct


@inline
def square_to_box(tree: Tree, node: int, p: Vec, period: Vec) -> float:
    low, high = load(tree.boxes, 2 * node), load(tree.boxes, 2 * node + 1)
    gaps = (
        gap(p[0], low[0], high[0], period[0]),
        gap(p[1], low[1], high[1], period[1]),
        gap(p[2], low[2], high[2], period[2]),
    )
    return dot(gaps, gaps)


@inline
def begin(tree: Tree, p: Vec, own_place: int, period: Vec, best: Best) -> int:
    """Stack the nodes to search, and say how many there are.

    A seeker that is in the tree finds its own leaf by its place, which is faster than by distance.
    """
    depth, node = 0, 0
    while own_place >= 0 and tree.nodes[u64(node), CHILD]:
        child = tree.nodes[u64(node), CHILD]
        side = int(own_place >= tree.nodes[u64(child), STOP])
        node, sibling = child + side, child + 1 - side
        best.pending[u64(depth)] = sibling
        best.pending_squares[u64(depth)] = square_to_box(tree, sibling, p, period)
        depth += 1
    best.pending[depth], best.pending_squares[depth] = node, square_to_box(tree, node, p, period)
    return depth + 1


@inline
def search(tree: Tree, p: Vec, skip: int, limit: float, space: Array, best: Best) -> int:
    """Fill `best` with the points nearest `p` whose squared distance is under `limit`.

    Returns how many it found. `skip` is the seeker's own place in the tree, or -1.
    """
    period, per_period = load(space, PERIOD), load(space, PER_PERIOD)
    wraps = dot(period, period) > ZERO
    squares, places, k = best.squares, best.places, len(best.places)
    found, waiting = 0, begin(tree, p, skip, period, best)
    while waiting:
        waiting -= 1
        if not best.pending_squares[u64(waiting)] < limit:
            continue
        node = u64(best.pending[u64(waiting)])
        child = tree.nodes[node, CHILD]
        if child:
            first = square_to_box(tree, child, p, period)
            second = square_to_box(tree, child + 1, p, period)
            nearer = int(second < first)  # pushed last, so searched first
            best.pending[u64(waiting)] = child + 1 - nearer
            best.pending[u64(waiting + 1)] = child + nearer
            best.pending_squares[u64(waiting)] = max(first, second)
            best.pending_squares[u64(waiting + 1)] = min(first, second)
            waiting += 2
            continue
        for place in range(tree.nodes[node, START], tree.nodes[node, STOP]):
            offset = sub(load(tree.points, place), p)
            if wraps:
                offset = shortest(offset, period, per_period)
            square = dot(offset, offset)
            if square < limit and place != skip:
                found = min(found + 1, k)
                at = found - 1
                while at > 0 and squares[u64(at - 1)] > square:
                    squares[u64(at)], places[u64(at)] = squares[u64(at - 1)], places[u64(at - 1)]
                    at -= 1
                squares[u64(at)], places[u64(at)] = square, place
                if found == k:
                    limit = squares[u64(k - 1)]
    return found


@inline
def seeker(i: int, position: Array, tree: Tree, same: bool) -> tuple[int, Vec, int]:
    """The i-th seeker's row, position and own place. Tree order keeps the cache warm."""
    if same:
        return int(tree.rows[i]), load(tree.points, i), i
    return i, read(position, i), -1


@kernel
def list_nearest(
    start: int,
    stop: int,
    position: Array,
    tree: Tree,
    same: bool,
    limit: float,
    space: Array,
    others: Array,
) -> None:
    """Fill each seeker's row of `others`, nearest first, padded with -1."""
    k = others.shape[1]
    best = room_for_best(k)
    for i in range(start, stop):
        row, p, own = seeker(i, position, tree, same)
        found = search(tree, p, own, f32(limit), space, best)
        for j in range(k):
            others[row, j] = tree.rows[best.places[j]] if j < found else -1
