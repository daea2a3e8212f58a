"""Measure the checker itself: planted slips that it catches, and right claims that it rejects.

Sections: `slips` in the catalogue's families, `tiny` random models, the `gallery` of real models,
and `wide` random models. Each surprise is printed as it happens, with an index for `--only`.
"""

import sys
import traceback
import warnings
from argparse import ArgumentParser
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import groupby
from pathlib import Path
from time import perf_counter

import numpy as np
from scipy import stats
from timing import show_figure

import bayescheck as bc
from bayescheck.validation.catalogue import CASES
from bayescheck.validation.checks.hearing import FAILED
from bayescheck.validation.checks.posterior import WITNESSES, examine
from bayescheck.validation.claims.claim import Claim
from bayescheck.validation.model.density import Density
from bayescheck.validation.parallel import run_tasks
from bayescheck.validation.tolerances import FALSE_ALARM_BUDGET

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import gallery
import planted
import random_models

# The claims that each section makes about a model.
SECTIONS = {
    "slips": ["slip"],
    "tiny": ["right"],
    "gallery": ["right", "slip"],
    "wide": ["right", "slip"],
}
EXPECTED = {"right": "agrees", "slip": "disagrees"}
RANDOM_MODELS = 1000


@dataclass
class Outcome:
    index: int
    kind: str
    joint: bool
    verdict: str = "crash"
    witnesses: dict = field(default_factory=dict)
    seconds: float = 0


def worker(section, options):
    """One process's `work(indices)`, which gives the outcome of each claim about those models."""
    warnings.simplefilter("ignore", RuntimeWarning)  # naive formulas overflow in the far tails
    slips, searched = cache(lambda: list(planted.slips())), {}

    def build(index, slip):
        if section == "slips":
            return str(slips()[index]), CASES[slips()[index].case].model(), slips()[index].claims
        if section == "tiny":
            return planted.right_claim(index, options.seed)
        if section == "gallery":
            name = list(gallery.GALLERY)[index]
            return name, *gallery.build(name, slip, options.seed)
        return random_models.build(index, slip, options.seed)

    def judge(index, kind):
        label, model, claims = build(index, kind == "slip")
        outcome, start = Outcome(index, kind, "claim" in claims), perf_counter()
        try:
            if inquiry := searched.pop(index, None):  # the same model: its modes and integral serve
                claim = Claim.read(inquiry.density, **claims)
                assert all(map(np.array_equal, Density(model).numbers, inquiry.density.numbers))
                report = examine(replace(inquiry, claim=claim), options.witness)
            else:
                seed = options.seed + index
                report = bc.check(model, **claims, witnesses=options.witness, seed=seed)
                searched.clear()
                if section == "wide":
                    searched[index] = report.inquiry
            outcome.verdict, reason = str(report.verdict), report.reason
            heard = report.hearing.results() if options.whole else report.hearing.said.items()
            for witness, said in heard:
                if not isinstance(said, str):
                    outcome.witnesses[witness.name] = str(said.verdict)
                elif said.startswith(FAILED):
                    outcome.verdict, reason = "crash", said
        except Exception as error:
            reason = traceback.format_exc() if options.verbose else repr(error)[:200]
        outcome.seconds = perf_counter() - start
        if options.verbose or outcome.verdict != EXPECTED[kind]:
            case = f"{section} {index} {kind} ({label}) {outcome.seconds:.1f} s"
            print(f"{case}: {outcome.verdict}: {reason}", flush=True)
        return outcome

    kinds = [kind for kind in SECTIONS[section] if options.claims in (None, kind)]
    return lambda indices: [judge(index, kind) for index in indices for kind in kinds]


def chosen_indices(section, options):
    if options.only:
        return sorted(index for indices in options.only for index in indices)
    if section == "gallery":
        every = [i for i, name in enumerate(gallery.GALLERY) if gallery.has_data(name)]
    else:
        every = range(len(list(planted.slips())) if section == "slips" else RANDOM_MODELS)
    count = min(options.size or len(every), len(every))
    return [every[i * len(every) // count] for i in range(count)]


def run(section, options):
    """Models of one structure are one task, so that only one process compiles it."""
    together = random_models.PER_STRUCTURE if section == "wide" else 1
    indices = chosen_indices(section, options)
    tasks = [tuple(task) for _, task in groupby(indices, lambda index: index // together)]
    found = {}
    run_tasks(lambda: worker(section, options), tasks, found.__setitem__, options.workers)
    return [outcome for task in tasks for outcome in found[task]]


def show_catches(title, groups):
    print(f"\n{title:<16}{'slips':>7}{'caught':>8}" + "".join(f"{name:>12}" for name in WITNESSES))
    for group, outcomes in groups.items():
        caught = sum(o.verdict == "disagrees" for o in outcomes)
        alone = (sum(o.witnesses.get(name) == "disagrees" for o in outcomes) for name in WITNESSES)
        print(f"{group:<16}{len(outcomes):>7}{caught:>8}" + "".join(f"{n:>12}" for n in alone))


def report_on_catalogue_slips(outcomes):
    slips = list(planted.slips())
    for title, key in [("kind", lambda s: s.kind), ("relative size", lambda s: f"{s.size:g}")]:
        groups = {}
        for outcome in outcomes:
            groups.setdefault(key(slips[outcome.index]), []).append(outcome)
        show_catches(title, groups | {"all": outcomes})
    show_figure("not called wrong", sum(o.verdict != "disagrees" for o in outcomes), limit=0)


def show_inconclusive(what, outcomes, limit=None):
    if outcomes:
        share = 100 * sum(o.verdict == "inconclusive" for o in outcomes) / len(outcomes)
        show_figure(f"of {len(outcomes)} {what}, inconclusive", share, limit, unit="%")


def report_on_slips(outcomes):
    confirmed = sum(o.verdict == "agrees" for o in outcomes)
    show_figure(f"of {len(outcomes)} planted slips, called right", confirmed, limit=0)
    show_inconclusive("wrong joint claims", [o for o in outcomes if o.joint])
    show_inconclusive("wrong modes, means and marginals", [o for o in outcomes if not o.joint])


def report_on_right_claims(outcomes):
    count, alarms = len(outcomes), sum(o.verdict == "disagrees" for o in outcomes)
    # A checker that spends its whole budget stays within this count 19 times in 20.
    fits = stats.binom.ppf(0.95, count, FALSE_ALARM_BUDGET)
    show_figure(f"of {count} right claims, called wrong", alarms, limit=fits)
    show_inconclusive("right joint claims", [o for o in outcomes if o.joint], limit=2)
    show_inconclusive("right modes, means and marginals", [o for o in outcomes if not o.joint])
    for name in WITNESSES:
        if said := Counter(o.witnesses[name] for o in outcomes if name in o.witnesses):
            print(f"{name:<12}" + ", ".join(f"{verdict} {n}" for verdict, n in said.most_common()))


def report(section, outcomes):
    slowest = max(outcomes, key=lambda o: o.seconds)
    print(f"\n{section}: {len(outcomes)} checks in {sum(o.seconds for o in outcomes):.0f} s")
    show_figure(f"the slowest, index {slowest.index}", slowest.seconds, unit="s")
    show_figure("crashes", sum(o.verdict == "crash" for o in outcomes), limit=0)
    if right := [o for o in outcomes if o.kind == "right"]:
        report_on_right_claims(right)
    if slips := [o for o in outcomes if o.kind == "slip"]:
        (report_on_catalogue_slips if section == "slips" else report_on_slips)(slips)


def index_range(text):
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", choices=list(SECTIONS), help="default: all")
    parser.add_argument("--size", type=int, help="models in each section, evenly spaced")
    parser.add_argument("--only", type=index_range, nargs="+", help="indices, such as 7 40-49")
    parser.add_argument("--claims", choices=EXPECTED, help="default: both")
    parser.add_argument("--witness", action="append", choices=WITNESSES, help="default: all")
    parser.add_argument("--whole", action="store_true", help="go on once the verdict is settled")
    parser.add_argument("--workers", type=int, help="default: one for each core")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--verbose", action="store_true", help="print every outcome, and tracebacks"
    )
    options = parser.parse_args()
    for section in options.sections or SECTIONS:
        if outcomes := run(section, options):
            report(section, outcomes)


if __name__ == "__main__":
    main()
