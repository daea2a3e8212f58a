"""The published samplers of `tests/algorithms`: every verdict, and the time of a first call.

Each call runs in a fresh fork, so nothing is compiled yet. Times are CPU seconds. The alternative
is the density witness on each case, with its own graph and its search for modes.
"""

import argparse
import sys
from multiprocessing import get_context
from pathlib import Path
from time import process_time

from timing import show_figure, show_ratio

import bayescheck as bc

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from algorithms import GIBBS, MOVES, build

CHECKS = {"conditional": bc.check_conditional, "move": bc.check_move}  # loaded before any fork


def first_call(name, slip, seed, key=None, **options):
    model, arguments, _ = build(name, slip, seed)
    if key:
        arguments |= {"variable": key, "claim": arguments.pop("conditionals")[key]}
    start = process_time()
    verdict = CHECKS["conditional" if key else "move"](
        model, **arguments, **options, seed=seed
    ).verdict
    return str(verdict), process_time() - start


def forked(*arguments, **options):
    with get_context("fork").Pool(1) as pool:
        return pool.apply(first_call, arguments, options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*GIBBS, *MOVES])
    parser.add_argument("--seed", type=int, default=0)
    options, wrong = parser.parse_args(), 0
    for name in options.names:
        _, arguments, planted = build(name)
        keys = [*arguments.get("conditionals", [None])]
        right = {key: forked(name, False, options.seed, key) for key in keys}
        verdict, seconds = forked(name, True, options.seed, planted if name in GIBBS else None)
        wrong += sum(found != "agrees" for found, _ in right.values()) + (verdict != "disagrees")
        key = max(right, key=lambda key: right[key][1])
        show_figure(f"{name}, right: {key or 'move'}", right[key][1], key and 2, "s")
        show_figure(f"{name}, slip: {verdict}", seconds, unit="s")
        if name in ("lasso", "albert_chib", "mixture"):
            _, theirs = forked(name, False, options.seed, keys[0], witnesses=["density"])
            show_ratio(f"{name}: {keys[0]}, against the density witness", right[keys[0]][1], theirs)
    show_figure("wrong or inconclusive verdicts", wrong, 0)


if __name__ == "__main__":
    main()
