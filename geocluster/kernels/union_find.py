"""Disjoint sets, held as an array of each member's parent. A set's root is its own parent."""

from geocluster.arrays import Ints
from geocluster.kernels.decorators import inline_kernel


@inline_kernel
def find_root(parents: Ints, member: int) -> int:
    """The root of a member's set. The path to it is halved on the way (Tarjan and van Leeuwen)."""
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member


@inline_kernel
def unite(parents: Ints, first: int, second: int) -> int:
    """Merge two members' sets, and return the root, which is the lower of their roots."""
    first, second = find_root(parents, first), find_root(parents, second)
    parents[max(first, second)] = min(first, second)
    return min(first, second)
