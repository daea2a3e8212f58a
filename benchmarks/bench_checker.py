"""Measure the checker itself: planted slips that it catches, and right claims that it rejects."""

import sys
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path

from scipy import stats
from timing import show_figure

import bayescheck as bc
from bayescheck.validation.check import WITNESSES
from bayescheck.validation.parallel import run_tasks
from bayescheck.validation.verdict import FALSE_ALARM_BUDGET

TESTS = str(Path(__file__).parents[1] / "tests")


def worker(options):
    """One process's `work((what, index))`: a label, the verdict, its reason and each witness's."""
    sys.path.append(TESTS)
    import planted

    slips = list(planted.slips())

    def work(task):
        what, index = task
        settings = {"witnesses": options.witness, "seed": options.seed + index}
        if what == "slip":
            label, report = str(slips[index]), slips[index].check(**settings)
        else:
            label, model, claims = planted.right_claim(index, options.seed)
            report = bc.check(model, **claims, **settings)
        verdicts = {name: said.verdict for name, said in report.witnesses.items()}
        return label, report.verdict, report.reason, verdicts

    return work, slips


def show_catches(title, groups):
    print(f"\n{title:<16}{'slips':>7}{'caught':>8}" + "".join(f"{name:>12}" for name in WITNESSES))
    for group, outcomes in groups.items():
        caught = sum(verdict == "disagrees" for _, verdict, _, _ in outcomes)
        alone = (sum(o[3].get(name) == "disagrees" for o in outcomes) for name in WITNESSES)
        print(f"{group:<16}{len(outcomes):>7}{caught:>8}" + "".join(f"{n:>12}" for n in alone))


def show_surprises(outcomes, expected):
    for label, verdict, reason, _ in outcomes:
        if verdict != expected:
            print(f"  {label}: {verdict}: {reason}")


def report_on_slips(slips, outcomes):
    for title, key in [("kind", lambda s: s.kind), ("relative size", lambda s: f"{s.size:g}")]:
        groups = {}
        for slip, outcome in zip(slips, outcomes, strict=True):
            groups.setdefault(key(slip), []).append(outcome)
        show_catches(title, groups | {"all": outcomes})
    missed = sum(outcome[1] != "disagrees" for outcome in outcomes)
    show_figure(f"of {len(outcomes)} planted slips, not called wrong", missed, limit=0)
    show_surprises(outcomes, "disagrees")


def report_on_right_claims(outcomes):
    count, verdicts = len(outcomes), Counter(outcome[1] for outcome in outcomes)
    # A checker that spends its whole budget stays within this count 19 times in 20.
    fits = stats.binom.ppf(0.95, count, FALSE_ALARM_BUDGET)
    print()
    show_figure(f"of {count} right claims, false alarms", verdicts["disagrees"], limit=fits)
    show_figure("inconclusive", 100 * verdicts["inconclusive"] / count, limit=1, unit="%")
    show_surprises(outcomes, "agrees")
    for name in WITNESSES:
        said = Counter(str(o[3][name]) for o in outcomes if name in o[3])
        print(f"{name:<12}" + ", ".join(f"{verdict} {n}" for verdict, n in said.most_common()))


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--slips", type=int, help="how many to try (default: all)")
    parser.add_argument("--right", type=int, default=1000, help="how many right claims")
    parser.add_argument("--witness", action="append", choices=WITNESSES, help="default: all")
    parser.add_argument("--workers", type=int, help="default: one for each core")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    _, slips = worker(options)
    count = len(slips) if options.slips is None else min(options.slips, len(slips))
    chosen = [i * len(slips) // count for i in range(count)]
    tasks = [("slip", i) for i in chosen] + [("right", i) for i in range(options.right)]
    found = {}
    run_tasks(lambda: worker(options)[0], tasks, found.__setitem__, options.workers)
    if chosen:
        report_on_slips([slips[i] for i in chosen], [found["slip", i] for i in chosen])
    if options.right:
        report_on_right_claims([found["right", i] for i in range(options.right)])


if __name__ == "__main__":
    main()
