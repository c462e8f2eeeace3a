"""The search against published answers, over 20 random states.

    python -m benchmarks.optima FOLDER

FOLDER holds Fränti's s1, a3 and unbalance (NAME.data.gz and NAME.labels0.gz, as in clustering-data-v1),
TSPLIB's gr202.tsp, and ruspini.txt.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

import geocluster as geo
from benchmarks.measure import print_header, print_row

STATES = range(20)
# The least sums of squares: Aloise, Hansen and Liberti for gr202; Sudoso and Aloise for ruspini.
OPTIMA = {
    "gr202.tsp": {2: 23437.4, 5: 8894.90, 10: 3792.49, 20: 1523.51, 30: 799.311},
    "ruspini.txt": {8: 6149.639},
}


def fits(estimator, k, rows, **options):
    return [estimator(k, metric="euclidean", random_state=state, **options).fit(rows) for state in STATES]


def one_centre_in_each(model, truth):
    table = cdist(model.cluster_centers_, truth)
    return len(set(table.argmin(axis=0))) == len(set(table.argmin(axis=1))) == len(truth)


def read_points(path):
    """The last two numbers of each line of numbers. A line that gives the table's size is no point."""
    lines = [line.split() for line in path.read_text().splitlines()]
    rows = np.array([line[-2:] for line in lines if len(line) > 1 and line[0][0].isdigit()], dtype=float)
    return rows[1:] if rows[0].tolist() == [len(rows) - 1, 2] else rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder

    print_header("Set", "KMeans: one centre in each true cluster", "KMedians")
    for name in ("s1", "a3", "unbalance"):
        rows, labels = np.loadtxt(folder / f"{name}.data.gz"), np.loadtxt(folder / f"{name}.labels0.gz")
        truth = np.array([rows[labels == label].mean(axis=0) for label in np.unique(labels)])
        counts = [
            sum(one_centre_in_each(model, truth) for model in fits(estimator, len(truth), rows))
            for estimator in (geo.KMeans, geo.KMedians)
        ]
        print_row(name, *(f"{count} of {len(STATES)}" for count in counts))

    print_header("Set", "k", "Worst excess over the optimum", 'With effort="high"')
    for name, optima in OPTIMA.items():
        rows = read_points(folder / name)
        for k, least in optima.items():
            worst = [
                max(model.inertia_ for model in fits(geo.KMeans, k, rows, effort=effort))
                for effort in ("normal", "high")
            ]
            print_row(name, k, *(f"{inertia / least - 1:z.2%}" for inertia in worst))


if __name__ == "__main__":
    main()
