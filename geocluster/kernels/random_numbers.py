"""Random numbers inside kernels, from Knuth's linear congruential generator MMIX."""

import numpy as np

from geocluster.kernels.decorators import inline_kernel


def random_state(rng: np.random.Generator) -> np.ndarray:
    """The state of a new generator, which each draw changes in place."""
    return rng.integers(2**63, size=1).astype(np.uint64)


@inline_kernel
def draw_uniform(state: np.ndarray) -> float:
    """A number strictly between 0 and 1. It is made of the high bits, since the low ones repeat soon."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (np.int64(state[0] >> np.uint64(12)) + 0.5) * 2.0**-52


@inline_kernel
def draw_below(state: np.ndarray, count: int) -> int:
    """A whole number from 0 up to, but not including, `count`."""
    return min(int(draw_uniform(state) * count), count - 1)
