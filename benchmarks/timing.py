"""Side-by-side timing, and the one table that every benchmark prints."""

from statistics import median
from time import perf_counter


def seconds(job, repeats=5, warm=True):
    """The median time of `job()`, after one untimed call if `warm`."""
    if warm:
        job()
    times = []
    for _ in range(repeats):
        start = perf_counter()
        job()
        times.append(perf_counter() - start)
    return median(times)


def show_ratio(job, ours, theirs, target=None):
    verdict = "" if target is None else "met" if theirs / ours >= target else "MISSED"
    goal = "" if target is None else f"target {target:g}×"
    print(
        f"{job:<58} ours {ours:9.3g} s  theirs {theirs:9.3g} s  {theirs / ours:7.2f}×  "
        f"{goal} {verdict}",
        flush=True,
    )


def show_figure(job, figure, limit=None, unit=""):
    verdict = "" if limit is None else "met" if figure <= limit else "MISSED"
    goal = "" if limit is None else f"limit {limit:g}"
    print(f"{job:<58} {figure:9.4g} {unit}  {goal} {verdict}", flush=True)
