"""`check_gibbs`: all of a sampler's conditionals, in one table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pymc as pm

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.quiet import quiet
from bayescheck.validation.checks.conditional import ClaimedConditional, check_conditional
from bayescheck.validation.checks.posterior import Witnesses
from bayescheck.validation.checks.repeated import Trials
from bayescheck.validation.results.combined import Combined
from bayescheck.validation.results.display import Block, Heading, Table
from bayescheck.validation.results.verdict import Verdict
from bayescheck.validation.results.wording import listed
from bayescheck.validation.steps.block import StepBlock
from bayescheck.validation.steps.setting import Setting
from bayescheck.validation.steps.step import Step


@dataclass(frozen=True, repr=False, eq=False)
class Sweep(Combined):
    """The result for each conditional, as in `sweep["mu"]` or `sweep["a, b"]`."""

    results: Mapping[str, Trials]
    notes: Sequence[str] = ()

    @property
    def reason(self) -> str:
        failed = [name for name, result in self.results.items() if result.verdict is self.verdict]
        if self:
            return f"the conditionals of {listed(failed)} hold in every case"
        first = self.results[failed[0]]
        subject = getattr(first, "subject", failed[0]).rstrip(",")
        others = f"; see also {listed(failed[1:])}" if failed[1:] else ""
        return f"for {subject}, {first.reason}{others}"

    def blocks(self) -> Iterator[Block]:
        failed = {name: result for name, result in self.results.items() if not result}
        wrong = [name for name, result in failed.items() if result.verdict is self.verdict]
        state = "wrong" if self.verdict is Verdict.DISAGREES else "in doubt"
        count = f"{len(wrong)} of {len(self.results)} conditionals {'are' if wrong[1:] else 'is'}"
        yield Heading(f"{count} {state}: {listed(wrong)}" if wrong else self.reason, self.verdict)
        rows = [_row(name, result) for name, result in self.results.items()]
        yield Table(["conditional", "verdict", "cases", "finding"], rows)
        for name, result in failed.items():
            yield Heading(name)
            yield from result.details()
        notes = [n for result in self.results.values() if result for n in result.notes]
        yield from dict.fromkeys([*notes, *self.notes])

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"notes": [*self.notes]}


def _row(name: str, result: Trials) -> list[object]:
    """A typed claim has no trials if it gives no distribution on the model's own data."""
    failure = result.failure if isinstance(result, Trials) else None
    finding = failure.messages()[0] if failure else result.reason
    return [name, result.verdict, len(getattr(result, "trials", ())), "" if result else finding]


@quiet()
def check_gibbs(
    model: pm.Model,
    conditionals: Mapping[str | tuple[str, ...], Any],
    *,
    integrate_out: Sequence[str] | Mapping[Any, Sequence[str]] | None = None,
    at: Any = None,
    cases: int = 20,
    tolerance: float | None = None,
    witnesses: Witnesses = None,
    seed: int = 0,
) -> Sweep:
    """Is each of a Gibbs sampler's `conditionals` right for `model`?

    They are a dict from what `check_conditional` takes as `variable` (a tuple, for a block) to its
    `claim`. `integrate_out` is a list for all of them, or a dict of lists by the same keys. `at`,
    `cases`, `tolerance`, `witnesses` and `seed` are as for `check_conditional`.

    >>> model = models.normal([1, 3], mu=models.coupled(2, 7), sd=pm.HalfNormal.dist(2))
    >>> bc.check_gibbs(model, {"mu": lambda sd: stats.norm(2, sd / 3)}, cases=2)["mu"].verdict
    'agrees'
    """
    if not isinstance(conditionals, Mapping) or not conditionals:
        raise InputError("conditionals must be a dict by variable name, with at least one entry")
    setting = Setting(model, cases, at, seed)
    if not isinstance(integrate_out, Mapping):
        names = [integrate_out] if isinstance(integrate_out, str) else [*(integrate_out or ())]
        updated = {
            key: [p.free for p in StepBlock(setting.whole, key).pieces] for key in conditionals
        }
        integrate_out = {key: [n for n in names if n not in own] for key, own in updated.items()}
    if unknown := [key for key in integrate_out if key not in conditionals]:
        raise InputError(f"integrate_out names {unknown[0]!r}, which is not among the conditionals")
    steps = {key: Step(setting, key, integrate_out.get(key)) for key in conditionals}
    options = {"at": at, "cases": cases, "tolerance": tolerance, "witnesses": witnesses}

    def prepared(key: Any, claim: Any) -> Callable[[], Trials]:
        """All the functions are read before any is checked, so that misuse shows at once."""
        if not isinstance(claim, str):
            return ClaimedConditional(steps[key], claim, tolerance, witnesses).check
        typed = partial(check_conditional, model, key, claim, seed=seed, **options)
        return partial(typed, integrate_out=steps[key].removed)

    checks = {str(steps[key].block): prepared(key, claim) for key, claim in conditionals.items()}
    results = {name: check() for name, check in checks.items()}

    covered = {piece.free for step in steps.values() for piece in step.block.pieces}
    always = set.intersection(*({*step.removed} for step in steps.values()))
    left = [name for name in setting.whole.shapes if name not in covered | always]
    notes = [f"No conditional was given for {listed(left)}."] if left else []
    if any({*step.removed} - always for step in steps.values()):
        notes.append("A partly collapsed sweep is right in some orders only: see check_sampler.")
    return Sweep(results, notes)
