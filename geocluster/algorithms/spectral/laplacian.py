"""The smallest eigenvalues of a graph's Laplacian, and their eigenvectors.

With weights W, degrees D and masses M, this solves (D − W) v = λ M v through the symmetric matrix
M^-½ (D − W) M^-½. Each connected component is solved alone, so the zero eigenvalues are exact.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, lu_factor, lu_solve
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh, splu
from threadpoolctl import ThreadpoolController

from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError, option
from geocluster.memory import require_memory

_DENSE_NODES = 400  # Up to this many, a dense solver is quicker.
_SHIFT = 1e-10  # Adding this share of its largest diagonal entry makes the Laplacian invertible.
_WIDE_BAND = 30  # Factors that would have this many times the matrix's entries are too dear to try first.
_MOST_RESTARTS = 100
_SMALLER_JOB = "Ask for fewer clusters or fewer links, or cluster a sample."

thread_pools = cache(ThreadpoolController)


class Spectrum(NamedTuple):
    """Eigenvalues in rising order, and a column of `vectors` for each, with vᵀ M v = 1."""

    values: Floats
    vectors: Floats


def smallest_eigenpairs(graph: csr_array, masses: Floats, parts: Ints, count: int) -> Spectrum:
    """Find the `count` smallest. `parts` numbers the connected components, which are at most `count`."""
    null = indicators(parts, masses)
    n_wanted, found = count - null.shape[1], []
    for part in range(null.shape[1] if n_wanted else 0):
        nodes = np.flatnonzero(parts == part)
        if len(nodes) > 1:
            own = graph if len(nodes) == len(parts) else graph[nodes][:, nodes]
            # More BLAS threads don't speed up such short calls, and their number would change the rounding.
            with thread_pools().limit(limits=1, user_api="blas"):
                values, vectors = _solve_connected(own, masses[nodes], min(n_wanted, len(nodes) - 1))
            found += [(value, nodes, vector) for value, vector in zip(values, vectors.T, strict=True)]
    spectrum = Spectrum(np.zeros(count), np.pad(null, ((0, 0), (0, n_wanted))))
    found.sort(key=lambda pair: pair[0])
    for column, (value, nodes, vector) in enumerate(found[:n_wanted], start=null.shape[1]):
        spectrum.values[column], spectrum.vectors[nodes, column] = value, vector
    return spectrum


def require_room(n_rows: int, count: int) -> None:
    """Refuse if `count` eigenvectors over `n_rows`, with the solver's working copies, would not fit."""
    require_memory(48 * count * n_rows, f"Finding {count:,} eigenvectors of {n_rows:,} rows", _SMALLER_JOB)


def indicators(parts: Ints, masses: Floats) -> Floats:
    """For each union of components, the eigenvector of 0 that is constant on it and 0 elsewhere."""
    totals = np.bincount(parts, masses)
    return (np.eye(len(totals)) / np.sqrt(totals))[parts]


def _solve_connected(links: csr_array, masses: Floats, count: int) -> Spectrum:
    """The `count` smallest eigenpairs after the zero."""
    n, roots = len(masses), np.sqrt(masses)
    degrees = links.sum(axis=1)
    size = (degrees / masses).max()
    laplacian = diags_array(degrees, format="csr") - links
    laplacian.data /= (size * roots).repeat(np.diff(laplacian.indptr)) * roots[laplacian.indices]
    null = roots / np.linalg.norm(roots)
    if n <= max(_DENSE_NODES, 5 * count):
        require_memory(24 * n * n, f"Finding {count:,} eigenvectors", _SMALLER_JOB)
        # No eigenvalue is above 2, so raising the known zero to 3 takes it out of the smallest.
        units = eigh(laplacian.toarray() + 3 * np.outer(null, null), subset_by_index=(0, count - 1))[1]
    else:
        units = _iterate(laplacian, null, count)
    values = size * np.maximum(np.einsum("ij,ij->j", units, laplacian @ units), 0)
    vectors = units / roots[:, None]
    # Dividing by a tiny mass magnifies rounding. Such a node, an outlier, follows its neighbours instead.
    imprecise = (null < 1e-8)[:, None] & (np.abs(units) < 1e-10)
    if imprecise.any():
        walk = diags_array(1 / degrees) @ links
        vectors[imprecise] = 0
        for _ in range(20):
            vectors[imprecise] = (walk @ vectors)[imprecise]
    signs = np.sign(units[np.abs(units).argmax(axis=0), np.arange(count)])
    return Spectrum(values, vectors * signs)


def _iterate(laplacian: csr_array, null: Floats, count: int) -> Floats:
    """Run Lanczos's iteration on the inverse where factoring is cheap, as on a map, or on the matrix."""
    n = len(null)

    def deflate(vector: Floats) -> Floats:
        return vector - null * (null * vector).sum()

    def largest(apply: Callable[[Floats], Floats], tol: float) -> Floats:
        operator = LinearOperator((n, n), lambda vector: deflate(apply(deflate(vector))), dtype=np.float64)
        rng = np.random.default_rng(0)
        start, n_basis = deflate(rng.standard_normal(n)), max(2 * count + 1, 40)
        return eigsh(operator, count, which="LA", v0=start, ncv=n_basis, maxiter=_MOST_RESTARTS, tol=tol)[1]

    band = _bandwidth(laplacian)
    is_wide = band**2 > _WIDE_BAND * laplacian.nnz
    if is_wide:
        # Densely linked graphs have dense factors, but their eigenvalues tend to be far enough apart.
        with suppress(ArpackNoConvergence):
            return largest(lambda vector: 2 * vector - laplacian @ vector, 1e-12)
    shifted = laplacian + _SHIFT * eye_array(n, format="csr")
    try:
        if laplacian.nnz > n * n / 10:
            require_memory(8 * n * n, f"Factoring a graph of {n:,} nodes", _SMALLER_JOB)
            dense_factors = lu_factor(shifted.toarray(order="F"), overwrite_a=True)
            return largest(partial(lu_solve, dense_factors, check_finite=False), 1e-10)
        require_memory(24 * (band**2 + 10 * laplacian.nnz), f"Factoring a graph of {n:,} nodes", _SMALLER_JOB)
        # SuperLU solves the transpose sooner, and it is the same matrix. Supernodes would pad the factors.
        factors = splu(
            shifted.T, "MMD_AT_PLUS_A", diag_pivot_thresh=0, relax=1, options={"SymmetricMode": True}
        )
        return largest(partial(factors.solve, trans="T"), 1e-10)
    except ArpackNoConvergence:
        raise InputError(
            "The graph's smallest eigenvalues are too close together to tell apart, as it has many parts "
            f"that are barely linked. Raise {option('kernel_scale')}, or even out the weights."
        ) from None


def _bandwidth(graph: csr_array) -> int:
    """About how many nodes it takes to cut the graph in two."""
    positions = np.argsort(reverse_cuthill_mckee(graph, symmetric_mode=True))
    return int((positions - np.minimum.reduceat(positions[graph.indices], graph.indptr[:-1])).max())
