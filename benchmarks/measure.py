"""Time and peak memory of a job, and a way to print them."""

import ctypes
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
    """Return how far `job()` raises this process's resident memory, sampled every millisecond."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)  # Else the job reuses freed pages unseen.
    process = psutil.Process()
    before = peak = process.memory_info().rss
    done = threading.Event()

    def watch():
        nonlocal peak
        while not done.wait(0.001):
            peak = max(peak, process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        job()
    finally:
        done.set()
        watcher.join()
    return peak - before


def print_row(*cells):
    """Print one row of a Markdown table."""
    print("| " + " | ".join(str(cell) for cell in cells) + " |", flush=True)


def print_header(*titles):
    """Start a Markdown table."""
    print()
    print_row(*titles)
    print("|" + "---|" * len(titles))
