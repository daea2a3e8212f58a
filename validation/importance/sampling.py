"""Randomised quasi-Monte Carlo: double the points until independent replicates agree.

Replicates cannot show mass that no point has reached. The tail of the weights can, so its Pareto
index is estimated (Vehtari et al. 2024), and the heaviest points are climbed for a missed mode.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp, softmax

from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import ImproperPosterior, NotConverged
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import costs, points
from bayescheck.validation.importance.adaptation import (
    adapted,
    around,
    for_the_underrated,
    log_weights,
)
from bayescheck.validation.importance.proposal import Proposal, Sequences
from bayescheck.validation.importance.search import modes_to_cover
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.bulk import Bulk
from bayescheck.validation.modes.improper import is_flat_ridge, is_plateau
from bayescheck.validation.modes.rays import finite_orders
from bayescheck.validation.modes.search import Mode, with_modes_above
from bayescheck.validation.quadrature.integrate import SEEMS_INFINITE
from bayescheck.validation.quadrature.nodes import WORST_ERROR, Nodes, moments
from bayescheck.validation.tolerances import LIGHTEST_MODE

MOST_SAMPLED = 30  # dimensions
REPLICATES = 16
TARGET = 1e-3
_MOST_ATTEMPTS = 5
_UNDERRATED = 3.5  # nats, by which the density is above the proposal
_FIRST = 256  # points in each replicate
_MOST_COORDINATES = 2**24  # that are kept in memory
_FINITE_VARIANCE, _HEAVIEST_TAIL = 0.5, 0.7  # Pareto indices
_OVERHEAD = 60  # the sampler's own work for each coordinate of a point, in elements of data


@dataclass(frozen=True)
class Sample:
    """The points of all replicates, interleaved. Those up to each of `stops` make a whole rule."""

    density: LogDensity
    z: Floats
    logw: Floats
    log_ratios: Floats
    stops: list[int]

    def nodes(self, most: float = np.inf) -> Nodes:
        """The largest rule with at most so many points, or else the smallest."""
        stop = max([n for n in self.stops if n <= most], default=self.stops[0])
        weights = softmax(self.logw[:stop])
        z = np.where(weights[:, None] > 1e-100, self.z[:stop], self.z[weights.argmax()])
        return Nodes.of_replicates(z, z[:, :0], weights, REPLICATES)

    @property
    def log_evidence(self) -> float:
        in_each = _FIRST * len(self.z) / self.stops[0]
        return float(logsumexp(self.logw) - np.log(REPLICATES * in_each))

    @cached_property
    def tail_index(self) -> float:
        """Hill's estimate, from the 3√n largest weights. Above 1/k their moments are infinite."""
        count = int(3 * np.sqrt(len(self.z)))
        largest = np.partition(self.logw, -count)[-count:]
        return float(np.mean(largest - largest[0])) if largest[0] > -np.inf else np.inf

    @property
    def underrates(self) -> bool:
        """Whether the proposal is far too thin somewhere."""
        return bool(self.log_ratios.max() > self.log_evidence + _UNDERRATED)

    @cached_property
    def unseen(self) -> float:
        """The mass beyond the heaviest point, were the tail to go on as it does."""
        index = min(self.tail_index, 0.9)
        return float(softmax(self.logw).max() * index / (1 - index))

    @cached_property
    def mass_error(self) -> float:
        """Of the log evidence, and of the mass to each side along every coordinate."""
        nodes = self.nodes()
        totals, offsets = nodes.contrasts.sum(axis=1), nodes.z - nodes.weights @ nodes.z
        sides = np.tanh(offsets / (nodes.weights @ abs(offsets)))
        errors = [np.linalg.norm(totals - totals.mean()), *nodes.error(sides)]
        return float(np.max(errors) + self.unseen)

    @cached_property
    def error(self) -> float:
        """That, or the error of the moments that can be found."""
        nodes = self.nodes()
        values = points.flatten(self.density.constrain(nodes.z), self.density.shapes)
        return float(np.max([self.mass_error, *moments(nodes, values).error + self.unseen]))


@quiet()
def importance_sample(
    bulk: Bulk, budget: float, target: float = TARGET, most: float = np.inf
) -> tuple[Sample, int]:
    """As near the `target` as `budget` pays for, and the evaluations in all; or `NotConverged`."""
    density, rng = bulk.density, bulk.rng("importance")
    _require_finite_mass(density, bulk.modes[0])
    modes, spent = modes_to_cover(bulk), 0
    proposal = around(modes)
    for attempts_left in reversed(range(_MOST_ATTEMPTS)):
        proposal, evaluations = adapted(density, proposal, rng)
        each = cost_of_a_point(density, len(proposal.transports))
        affordable = min(most, budget / each, _MOST_COORDINATES / density.dimension)
        patient = not attempts_left or spent > affordable
        sample = _doubled(density, proposal, rng, affordable, target, patient)
        spent += evaluations + len(sample.z)
        missed = _missed_modes(sample, modes)
        if not missed and (patient or sample.error <= target or not sample.underrates):
            break
        more = (
            around(missed).transports
            if missed
            else [for_the_underrated(sample.z, sample.log_ratios)]
        )
        modes, proposal = modes + missed, proposal.widened([*filter(None, more)])
    # Weights that are all light are bounded by the defensive part, whatever their index.
    bounded = sample.tail_index < _HEAVIEST_TAIL or sample.unseen < TARGET
    if missed or not (bounded and sample.mass_error < WORST_ERROR):
        size = f"{sample.error:.1g} sd" if sample.error < 1 else "of any size"
        raise NotConverged(
            f"importance sampling did not converge in {spent:,} points: its error may be {size}, "
            f"and its weights have a Pareto index of {sample.tail_index:.2f}. The posterior has "
            "a funnel, a curved ridge or many modes: try other parameters, or test a sampler on "
            "it with bc.calibrate"
        )
    return sample, spent


def least_cost(density: LogDensity) -> float:
    """About how many elements of data the first rule and its proposal work through."""
    return (1000 * density.dimension + REPLICATES * _FIRST) * cost_of_a_point(density)


def cost_of_a_point(density: LogDensity, parts: int = 1) -> float:
    return min(density.cost, density.size + 500) + _OVERHEAD * parts * density.dimension


def _doubled(
    density: LogDensity,
    proposal: Proposal,
    rng: np.random.Generator,
    most: float,
    target: float,
    patient: bool,
) -> Sample:
    """Unless `patient`, it stops once the proposal is seen to need another part."""
    sequences, count = Sequences(proposal, REPLICATES, rng), _FIRST
    z, logw, ratios = np.empty((0, density.dimension)), np.empty(0), np.empty(0)
    stops: list[int] = []
    while True:
        batch = sequences.next(count)
        new = log_weights(density, batch)
        z, logw = np.vstack([z, batch.z]), np.append(logw, new)
        ratios, stops = np.append(ratios, new - batch.log_share), [*stops, len(z)]
        sample = Sample(density, z, logw, ratios, stops)
        settled = sample.error <= target and sample.tail_index < _FINITE_VARIANCE
        # The error falls no faster than 1/n, so some runs can be seen to be hopeless.
        hopeless = len(stops) > 3 and not sample.mass_error * len(z) / most < WORST_ERROR
        faulty = not patient and len(stops) > 1 and sample.underrates
        if settled or hopeless or faulty or 2 * len(z) > most:
            return sample
        count = _FIRST * 2 ** (len(stops) - 1)
        if len(z) * density.size > costs.COMPILING:
            density = density.compiled()


def _missed_modes(sample: Sample, modes: list[Mode]) -> list[Mode]:
    """Those above the points that the proposal most underrates, if it underrates any."""
    rows = np.argsort(-sample.log_ratios)[:8]
    rows = rows[sample.log_ratios[rows] > sample.log_evidence + 3]
    if not len(rows) or modes[0].draws is not None:
        return []
    found = with_modes_above(sample.density, modes, sample.z[rows], modes[0].state)
    new = (mode for mode in found if mode.smooth and not any(mode is old for old in modes))
    return [mode for mode in new if mode.log_mass > sample.log_evidence - LIGHTEST_MODE]


def _require_finite_mass(density: LogDensity, mode: Mode) -> None:
    """Under a flat prior the density must fall in every direction that is tried."""
    if not (density.has_flat_prior or density.has_potentials):
        return
    if is_flat_ridge(density, mode):
        raise ImproperPosterior("the posterior is improper: its density is level along a line")
    if finite_orders(density, mode).min() < 0 or is_plateau(density, mode):
        raise NotConverged(SEEMS_INFINITE)
