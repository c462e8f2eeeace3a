"""Time every job beside its peer, and print the worst first.

Each job has a process of its own, so that a peer can be stopped. Run `geocluster compile` first.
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
from functools import cache
from typing import NamedTuple

from benchmarks.measure import print_header, print_row, timed, usage
from benchmarks.sweep import commands, fits, formats, pictures, planning

JOBS = [*fits.JOBS, *planning.JOBS, *formats.JOBS, *pictures.JOBS, *commands.JOBS]
GROWTH = 10
LONGEST_REPEATED_S = 3


class Run(NamedTuple):
    seconds: float
    megabytes: float
    verdict: str = ""


def measure(call):
    """Return a Run and the result. Watching memory slows a call, so a short one is timed again."""
    seconds, megabytes, result = usage(call)
    if seconds < LONGEST_REPEATED_S:
        seconds = timed(call, repeats=max(1, min(9, int(1 / seconds))))[0]
    return Run(seconds, megabytes), result


def work(job, folder, with_growth, pipe):
    """Send our runs at every size, and then the peer's, each after word that it has begun."""
    os.chdir(folder)
    logging.getLogger("geocluster").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    prepare, ours, results = cache(job.prepare), {}, {}
    prepare(job.sizes[0]).ours()
    for n in sorted({*job.sizes, *(GROWTH * n for n in job.sizes if with_growth)}):
        ours[n], results[n] = measure(prepare(n).ours)
    pipe.send(ours)
    for n in job.sizes:
        if n == job.sizes[0] and job.peer == "fast_hdbscan":
            prepare(n).peer()  # It compiles for a minute or two.
        run, result = measure(lambda n=n: (pipe.send("begun"), prepare(n).peer())[1])
        pipe.send("judging")
        pipe.send(run._replace(verdict=prepare(n).judge(results[n], result)))


def contest(job, with_growth, patience_s):
    """Return our runs and the peer's, by size. A peer that was stopped has none from that size on."""
    context, peers = multiprocessing.get_context("fork"), {}
    inbox, outbox = context.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as folder:
        (process := context.Process(target=work, args=(job, folder, with_growth, outbox))).start()
        outbox.close()
        ours, message = inbox.recv(), None
        while len(peers) < len(job.sizes) and inbox.poll(patience_s if message == "begun" else None):
            if isinstance(message := inbox.recv(), Run):
                peers[job.sizes[len(peers)]] = message
        process.kill()
        process.join()
    return ours, peers


def rows_of(job, with_growth, patience_s):
    """Yield each size's ratio and cells. A stopped peer counts as having taken `patience_s`."""
    ours, peers = contest(job, with_growth, patience_s)
    for n in job.sizes:
        own, peer = ours[n], peers.get(n)
        ratio = (peer.seconds if peer else patience_s) / own.seconds
        yield (
            ratio,
            (
                f"{job.name}, {n:,}",
                job.interface,
                job.peer,
                f"{own.seconds:.2g}" if own.seconds < 10 else f"{own.seconds:.0f}",
                f"{'' if peer else 'over '}{ratio:.{0 if ratio >= 10 else 1 if ratio >= 1 else 2}f}x",
                f"{ours[GROWTH * n].seconds / own.seconds:.1f}" if with_growth else "",
                f"{own.megabytes:.0f}" + (f" / {peer.megabytes:.0f}" if peer else ""),
                peer.verdict if peer else "",
            ),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run only the jobs whose names match this")
    parser.add_argument("--patience", type=float, default=30, help="seconds after which a peer is stopped")
    parser.add_argument("--no-growth", action="store_true", help="skip the runs at ten times the size")
    options, rows = parser.parse_args(), []
    for job in JOBS:
        if re.search(options.pattern, job.name, re.IGNORECASE):
            for row in rows_of(job, not options.no_growth, options.patience):
                print(*row[1], sep=" | ", file=sys.stderr, flush=True)
                rows.append(row)
    if not rows:
        parser.error("no job matches")
    print_header("Job, rows", "Through", "Peer", "Seconds", "Speed", "Growth", "MB, ours / its", "Quality")
    for _, cells in sorted(rows):
        print_row(*cells)
    ratios = [ratio for ratio, _ in rows]
    mean, n_slower = statistics.geometric_mean(ratios), sum(ratio < 1 for ratio in ratios)
    print(f"\nThe geometric mean is {mean:.1f}x, and {n_slower} of the {len(rows)} rows are under 1x.")


if __name__ == "__main__":
    main()
