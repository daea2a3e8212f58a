"""The classic slips of mean-field algebra, each recognised by the error that it makes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.analytic.distributions.factor import Factor
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.conjugacy.closed_form import fitted, formula
from bayescheck.validation.conjugacy.slice import LogDensitySlice
from bayescheck.validation.diagnosis import slips as diagnosis
from bayescheck.validation.diagnosis.distributions import wrong_parameters
from bayescheck.validation.diagnosis.explanation import attempt
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.results.wording import contrast
from bayescheck.validation.variational.blocks import QBlock
from bayescheck.validation.variational.expectation import RANDOM, Expectation
from bayescheck.validation.variational.factors import QFactor, QPiece
from bayescheck.validation.variational.judging import Diagnosis
from bayescheck.validation.variational.tables import MassTable

_LEAST = 1e-9  # a smaller change of a term is rounding


def shifts(expectation: Expectation, at: Floats, entropies: bool = False) -> dict[str, Floats]:
    """Each slip in words, and what it would add to the expectation at each row of `at`."""
    true, found = expectation.values(at), {}
    for words, slipped in _slipped(expectation.factors) if expectation.method != RANDOM else ():
        terms = expectation.joint.involving([name for factor in slipped for name in factor.names])
        factors = [slipped.get(factor, factor) for factor in expectation.factors]
        values = expectation.under(factors, [term for term in terms if term in true]).values(at)
        changes = {f"the term of {term}": value - true[term] for term, value in values.items()}
        found[words] = sum(changes.values(), np.zeros(len(at)))
        if entropies:
            change = sum(_entropy(*pair) - pair[0].entropy for pair in slipped.items())
            found[f"{words}, in the entropy too"] = found[words] + change
            changes["the entropy"] = np.full(len(at), change)
        found |= {f"{words}, in {where}": change for where, change in changes.items()}
    for term, value in true.items():
        if entropies or np.ptp(sum(true.values()) - value) > _LEAST:  # or nothing would be left
            found[f"the term of {term} left out"] = -value
        found[f"the term of {term} counted twice"] = value
    if entropies:
        each = {f"the entropy of q({factor})": factor.entropy for factor in expectation.factors}
        every = sum(each.values())
        for words, entropy in (each | {"every entropy": every}).items():
            found[f"{words} left out"] = np.full(len(at), -entropy)
            found[f"{words} with the wrong sign"] = np.full(len(at), -2 * entropy)
        found["the wrong sign, as in a free energy"] = -2 * (every + expectation.total(at))
    return found


def _slipped(factors: Sequence[QFactor]) -> Iterator[tuple[str, dict[QFactor, QFactor]]]:
    """Each slip in each factor, and then in all the factors that can have it."""
    by_slip: dict[str, dict[QFactor, QFactor]] = {}
    for factor in factors:
        options = [dict(block.slips()) for block in factor.blocks]
        for slip in dict.fromkeys(slip for option in options for slip in option):
            pairs = zip(factor.pieces, options, strict=True)
            pieces = [replace(piece, block=own.get(slip, piece.block)) for piece, own in pairs]
            by_slip.setdefault(slip, {})[factor] = replace(factor, pieces=pieces)

    def words(slip: str, factor: QFactor) -> str:
        return slip.format(factor.names[0], factor.names[-1])

    for slip, slipped in by_slip.items():
        yield from ((words(slip, factor), {factor: other}) for factor, other in slipped.items())
    for slip, slipped in by_slip.items():
        if len(slipped) > 1:
            yield ", and ".join(words(slip, factor) for factor in slipped), slipped


def _entropy(factor: QFactor, slipped: QFactor) -> float:
    pairs = zip(factor.blocks, slipped.blocks, strict=True)
    return sum(block.entropy(factor.rng, other) for block, other in pairs)


def explaining(error: Floats, candidates: Mapping[str, Floats]) -> list[str]:
    """The first of the slips whose effect is the `error`, if any."""
    return diagnosis.explaining(error, 0, iter(candidates.items()))[:1]


def in_update(
    expectation: Expectation, at: Floats, contrasts: Floats, claimed: Floats
) -> list[str]:
    """The user's answer implies the `claimed` values of some `contrasts` among the rows of `at`."""
    error = claimed - contrasts @ expectation.total(at)
    if not np.max(abs(error)) > _LEAST:
        return []
    return explaining(error, {slip: contrasts @ x for slip, x in shifts(expectation, at).items()})


def looks_like(causes: Sequence[str]) -> list[str]:
    return [f"It looks like {', or '.join(causes)}."] if causes else []


class _OfPiece(LogDensity):
    """What `conjugacy` needs to know of a piece's variables."""

    def __init__(self, whole: LogDensity, piece: QPiece, logp: Callable[[Floats], Floats]) -> None:
        self.shapes, self.start, self._logp = piece.shapes, {}, logp
        owners = zip(self.shapes, piece.places, strict=True)
        self._tied = {label for label, (name, *_) in owners if whole.is_tied(name)}

    def logp(self, point: Mapping[str, ArrayLike]) -> Floats:
        return self._logp(points.flatten({n: np.asarray(x) for n, x in point.items()}, self.shapes))

    def is_tied(self, name: str) -> bool:
        return name in self._tied


def with_parameters(
    subject: str, expectation: Expectation, piece: QPiece, at: Floats, causes: list[str]
) -> Diagnosis:
    """The wrong parameter of the `piece`, if it has one, and the `causes`. `at` has its probes."""

    def expected(x: Floats) -> Floats:
        rows = np.tile(at[0], (len(x), 1))
        rows[:, piece.columns] = x
        return expectation.total(rows)

    def fit(logp: Callable[[Floats], Floats]) -> Factor | None:
        density = _OfPiece(expectation.joint.density, piece, logp)
        found = attempt(fitted, LogDensitySlice(density, density.logp, x[0], x[1:]))
        return found.factors[0] if found and len(found.factors) == 1 else None

    block, x = piece.block, at[:, piece.columns]
    if type(block) is MassTable:
        return _wrong_mass(subject, piece, block, x, expected(x)), looks_like(causes)
    if expectation.method == RANDOM:
        return "", looks_like(causes)
    true, mine = fit(expected), None if isinstance(block, MassTable) else fit(block.logpdf)
    if true is None:
        note = (
            f"exp E[log p] is in no family that we know. An update of {piece} that maximises the "
            "bound within a family is another thing: leave it out, and check the ELBO."
        )
        return "", looks_like(causes) or [note]
    implied = f"The model implies {formula(true, 6)}."
    if mine is None or mine.family != true.family:
        return "", [*looks_like(causes), implied]
    faults, explanations = wrong_parameters(mine, true, {}, 0)
    where = "" if str(piece) in subject else f" for {piece},"
    first = f"in {subject},{where} {'; '.join(faults)}" if faults else ""
    return first, [*looks_like(causes or diagnosis.common(explanations)), implied]


def _wrong_mass(subject: str, piece: QPiece, table: QBlock, x: Floats, logp: Floats) -> str:
    masses = np.nan_to_num(np.exp(logp - np.nanmax(logp)))
    claimed, true = np.exp(table.logpdf(x)), masses / masses.sum()
    row = np.argmax(abs(claimed - true))
    return f"in {subject}, " + contrast(f"P({piece} = {x[row, 0]:g})", claimed[row], true[row])
