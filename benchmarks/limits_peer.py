"""One balanced fit by k-means-constrained. It may run in an environment that has nothing of geocluster.

Arguments: a .npy file of rows, k, a .npz file to write the labels and the seconds to, and a seed.
"""

import sys
import time

import numpy as np
from k_means_constrained import KMeansConstrained

if __name__ == "__main__":
    rows, k = np.load(sys.argv[1]), int(sys.argv[2])
    sizes = {"size_min": len(rows) // k, "size_max": -(-len(rows) // k)}
    start = time.perf_counter()
    labels = KMeansConstrained(k, **sizes, n_init=1, random_state=int(sys.argv[4])).fit_predict(rows)
    np.savez(sys.argv[3], labels=labels, seconds=time.perf_counter() - start)
