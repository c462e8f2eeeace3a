"""Time every job beside the fastest of its peers, and print the worst first.

Each contender has a process of its own, so that a slow one can be stopped. Run `geocluster compile` first.
"""

import argparse
import logging
import multiprocessing
import os
import re
import statistics
import sys
import tempfile
import warnings
from typing import Any, NamedTuple

from sklearn.metrics import adjusted_rand_score

from benchmarks.measure import print_header, print_row, timed, usage
from benchmarks.sweep import commands, fits, formats, pictures, planning

JOBS = [*fits.JOBS, *planning.JOBS, *formats.JOBS, *pictures.JOBS, *commands.JOBS]
GROWTH = 10
LONGEST_REPEATED_S = 3
NOBODY_WAITS_S = 0.25
LOOSEST_PEER = 1.1  # A peer with this much more loss than another has not done the same job.


class Run(NamedTuple):
    seconds: float
    megabytes: float | None = None  # A peer that was stopped has none.
    loss: float | None = None
    labels: Any = None
    peers: tuple[str, ...] = ()


def work(job, n, peer, folder, pipe):
    """Send word that a contender has begun, and then its run. With no `peer`, it is geocluster."""
    os.chdir(folder)
    logging.getLogger("geocluster").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")

    def contender(contest):
        return contest.ours if peer is None else contest.peers[peer]

    contender(job.prepare(job.warm_up_size))()
    call = contender(contest := job.prepare(n))
    pipe.send("begun")
    seconds, megabytes, result = usage(call)
    pipe.send("ended")
    if seconds < LONGEST_REPEATED_S:  # Watching memory slows a call, so a short one is timed again.
        seconds = timed(call, repeats=max(1, min(9, int(1 / seconds))))[0]
    loss, labels = contest.loss and float(contest.loss(result)), result if contest.gives_labels else None
    pipe.send(Run(seconds, megabytes, loss, labels, tuple(contest.peers)))


def run(job, n, peer=None, patience_s=None):
    """One contender's run. One that is stopped counts as having taken `patience_s`."""
    context = multiprocessing.get_context("fork")
    inbox, outbox = context.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as folder:
        (process := context.Process(target=work, args=(job, n, peer, folder, outbox))).start()
        outbox.close()
        inbox.recv()
        found = inbox.recv() and inbox.recv() if inbox.poll(patience_s) else Run(patience_s)
        process.kill()
        process.join()
    return found


def fastest_peer(job, n, names, patience_s):
    """The name and run of the fastest peer whose result is about as good as any peer's."""
    runs = {name: run(job, n, name, patience_s) for name in names}
    least = min((each.loss for each in runs.values() if each.loss is not None), default=0)
    fair = {name: each for name, each in runs.items() if (each.loss or 0) <= LOOSEST_PEER * least}
    return min(fair.items(), key=lambda item: item[1].seconds)


def quality(ours, peer):
    if peer.labels is not None:
        return f"Rand index {adjusted_rand_score(ours.labels, peer.labels):.3f}"
    return "" if peer.loss is None else f"{ours.loss / peer.loss:.3f} of its loss"


def row_of(job, n, with_growth, patience_s):
    """Return whether anyone waits, the ratio of the times, and the row's cells."""
    ours = run(job, n)
    name, peer = fastest_peer(job, n, ours.peers, patience_s)
    ratio, is_stopped = peer.seconds / ours.seconds, peer.megabytes is None
    cells = (
        f"{job.name}, {n:,}",
        job.interface,
        name,
        f"{ours.seconds:.2g}" if ours.seconds < 10 else f"{ours.seconds:.0f}",
        f"{'over ' * is_stopped}{ratio:.{0 if ratio >= 10 else 1 if ratio >= 1 else 2}f}x",
        *([f"{run(job, GROWTH * n).seconds / ours.seconds:.1f}"] if with_growth else []),
        f"{ours.megabytes:.0f}" + ("" if is_stopped else f" / {peer.megabytes:.0f}"),
        quality(ours, peer),
    )
    print(*cells, sep=" | ", file=sys.stderr, flush=True)
    return max(ours.seconds, peer.seconds) >= NOBODY_WAITS_S, ratio, cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run only the jobs whose names match this")
    parser.add_argument("--patience", type=float, default=30, help="seconds after which a peer is stopped")
    parser.add_argument("--growth", action="store_true", help="also time geocluster at ten times the size")
    options = parser.parse_args()
    jobs = [job for job in JOBS if re.search(options.pattern, job.name, re.IGNORECASE)]
    if not jobs:
        parser.error("no job matches")
    rows = sorted(row_of(job, n, options.growth, options.patience) for job in jobs for n in job.sizes)
    titles = "Job, rows", "Through", "Fastest peer", "Seconds", "Speed", *["Growth"] * options.growth
    for is_counted, heading in ((True, "Someone waits:"), (False, "Nobody waits, so these aren't counted:")):
        print(f"\n{heading}")
        print_header(*titles, "MB, ours / its", "Quality")
        for cells in (cells for waits, _, cells in rows if waits == is_counted):
            print_row(*cells)
    if ratios := [ratio for waits, ratio, _ in rows if waits]:
        mean, n_slower = statistics.geometric_mean(ratios), sum(ratio < 1 for ratio in ratios)
        print(f"\nThe geometric mean is {mean:.1f}x, and {n_slower} of the {len(ratios)} rows are under 1x.")


if __name__ == "__main__":
    main()
