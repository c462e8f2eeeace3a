"""Time and peak memory of a job, and a way to print them."""

import contextlib
import ctypes
import itertools
import platform
import statistics
import threading
import time

import psutil


def timed(job, repeats=1):
    """Return the median seconds of `job()` and its last result. Warm the job up first."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def peak_bytes(job):
    """Return how far `job()` raises the resident memory of this process and its children."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)  # Else the job reuses freed pages unseen.
    process = psutil.Process()
    before = peak = process.memory_info().rss
    done = threading.Event()

    def watch():
        nonlocal peak
        for tick in itertools.count():
            if done.wait(0.001):
                return
            if tick % 100 == 0:  # Looking for children is slow.
                family = [process, *process.children()]
            with contextlib.suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(member.memory_info().rss for member in family))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        job()
    finally:
        done.set()
        watcher.join()
    return peak - before


def usage(job):
    """Return the seconds, the peak megabytes and the result of one call of `job`."""
    outcome = []
    megabytes = peak_bytes(lambda: outcome.extend(timed(job))) / 1e6
    return outcome[0], megabytes, outcome[1]


def print_row(*cells):
    """Print one row of a Markdown table."""
    print("| " + " | ".join(str(cell) for cell in cells) + " |", flush=True)


def print_header(*titles):
    """Start a Markdown table."""
    print()
    print_row(*titles)
    print("|" + "---|" * len(titles))
