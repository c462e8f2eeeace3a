"""Find the sets that no other set contains. A smallest cover can always be made of those."""

import numpy as np
from scipy.sparse import csr_array

from geocluster.arrays import Ints
from geocluster.kernels.decorators import inner_kernel, kernel

_WORDS = 4  # A set's signature has a bit for each element's number, modulo 64 times this.


def maximal_sets(holds: csr_array) -> Ints:
    """List the rows of `holds` that aren't empty or within another, and the first of any that are equal.

    Each row's columns must be in order.
    """
    starts, members = holds.indptr.astype(np.int64), holds.indices.astype(np.int32, copy=False)
    sizes, degrees = np.diff(starts), np.bincount(members, minlength=holds.shape[1])
    largest_first = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    firsts = degrees.cumsum() - degrees
    holders = firsts, firsts.copy(), np.empty(len(members), dtype=np.int32)
    signatures = np.zeros((len(sizes), _WORDS), dtype=np.int64)
    n_kept = _keep_maximal(starts, members.view(np.uint32), largest_first, holders, signatures)
    return np.sort(largest_first[:n_kept])


@inner_kernel
def _contains(outer: Ints, inner: Ints) -> bool:
    at = 0
    for element in inner:
        while at < len(outer) and outer[np.uint64(at)] < element:
            at += 1
        if at == len(outer) or outer[np.uint64(at)] != element:
            return False
        at += 1
    return True


@kernel
def _keep_maximal(starts: Ints, members: Ints, sets: Ints, holders: tuple, signatures: Ints) -> int:
    """Move the maximal ones of `sets` to the front, and count them.

    Each element lists the kept sets that hold it. A set is compared only with those of its rarest element.
    """
    firsts, ends, listed = holders
    n_kept = 0
    for trial in sets:
        own, signature = members[starts[trial] : starts[trial + 1]], signatures[n_kept]
        rarest, fewest = own[0], len(listed)
        for word in range(_WORDS):
            signature[word] = 0
        for element in own:
            signature[np.uint64((element >> 6) % _WORDS)] |= 1 << (element & 63)
            if ends[element] - firsts[element] < fewest:
                rarest, fewest = element, ends[element] - firsts[element]
        is_maximal = True
        for rival in listed[firsts[rarest] : ends[rarest]]:
            missing = 0
            for word in range(_WORDS):
                missing |= signature[word] & ~signatures[np.uint32(rival), word]
            if not missing and _contains(members[starts[sets[rival]] : starts[sets[rival] + 1]], own):
                is_maximal = False
                break
        if is_maximal:
            for element in own:
                listed[np.uint64(ends[element])] = n_kept
                ends[element] += 1
            sets[n_kept] = trial
            n_kept += 1
    return n_kept
