"""A defensive mixture (Hesterberg 1995): a transport for each mode, and one wide Student's t.

Each part has its own Sobol sequence, and every point is weighed against the whole mixture.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import gammaln, logsumexp, ndtri
from scipy.stats import qmc

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.importance.transport import Transport

LEAST_DEFENCE, _DEFENSIVE_POINTS = 1 / 200, 1 / 8
_NEW_SHARE = 0.03


@dataclass(frozen=True)
class HeavyTails:
    """A t with two degrees of freedom, so that the weights stay bounded under most tails."""

    centre: Floats
    root: Floats

    def draw(self, uniform: Floats) -> Floats:
        scores = ndtri(uniform[:, 1:]) / np.sqrt(-np.log(uniform[:, :1]))
        return self.centre + scores @ self.root.T

    def logpdf(self, z: Floats) -> Floats:
        u = solve_triangular(self.root, (z - self.centre).T, lower=True, check_finite=False)
        d, log_volume = len(u), np.log(abs(np.diag(self.root))).sum()
        constant = gammaln(1 + d / 2) - d / 2 * np.log(2 * np.pi) - log_volume
        return np.asarray(constant - (1 + d / 2) * np.log1p(np.sum(u**2, axis=0) / 2))


@dataclass(frozen=True)
class Proposal:
    """`shares` are the masses of the `transports`, and sum to 1. The t takes `defence` of it."""

    transports: Sequence[Transport]
    shares: Floats
    defence: float = LEAST_DEFENCE

    @cached_property
    def parts(self) -> list[Transport | HeavyTails]:
        places = [np.argsort(part.order) for part in self.transports]
        centres = np.array([p.centre[at] for p, at in zip(self.transports, places, strict=True)])
        centre, rows = self.shares @ centres, []
        for part, at, own, share in zip(self.transports, places, centres, self.shares, strict=True):
            rows.append(np.sqrt(share) * np.vstack([part.root[at].T, own - centre]))
        return [*self.transports, HeavyTails(centre, np.linalg.qr(np.vstack(rows), mode="r").T)]

    @property
    def masses(self) -> Floats:
        return np.append((1 - self.defence) * self.shares, self.defence)

    def widened(self, more: Sequence[Transport]) -> "Proposal":
        shares = np.append(self.shares, np.full(len(more), _NEW_SHARE))
        return Proposal(
            [*self.transports, *more], shares / shares.sum(), max(self.defence, _NEW_SHARE)
        )

    def log_terms(self, z: Floats) -> Floats:
        """The log of each part's term in the density, a row for each part."""
        return np.array([part.logpdf(z) for part in self.parts]) + np.log(self.masses)[:, None]


@dataclass(frozen=True)
class Batch:
    """Points, with the log of the proposal's density and of the part of its mass they stand for."""

    z: Floats
    logq: Floats
    log_share: Floats


class Sequences:
    """Independent scrambled Sobol sequences through a proposal, with their points interleaved."""

    def __init__(
        self, proposal: Proposal, replicates: int, rng: np.random.Generator, fewest: float = 1 / 8
    ) -> None:
        """No transport gets under `fewest` times the points of the heaviest."""
        self._proposal, inputs = proposal, len(proposal.transports[0].order) + 1
        self._engines = [
            [qmc.Sobol(inputs, rng=rng) for _ in range(replicates)] for _ in proposal.parts
        ]
        shares = np.maximum(proposal.shares / proposal.shares.max(), fewest)
        self._fractions = np.append(2 ** np.round(np.log2(shares)), _DEFENSIVE_POINTS)

    def next(self, count: int) -> Batch:
        """`count` more points, a power of 2, in each replicate of the heaviest part."""
        counts, blocks = (count * self._fractions).astype(int), []
        for part, engines, n in zip(self._proposal.parts, self._engines, counts, strict=True):
            uniform = np.stack([engine.random(n) for engine in engines], axis=1) + 2.0**-31
            blocks.append(part.draw(uniform.reshape(-1, uniform.shape[-1])))
        z, log_shares = np.vstack(blocks), np.log(self._proposal.masses / self._fractions)
        logq = logsumexp(self._proposal.log_terms(z), axis=0)
        return Batch(z, logq, np.repeat(log_shares, [*map(len, blocks)]))
