"""Weighted mixtures of laws, and of joint distributions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from bayescheck.analytic.distributions.base import Univariate, as_shape
from bayescheck.analytic.distributions.modes import elementwise_mode, highest
from bayescheck.analytic.posterior import Marginal, Point, Posterior, Size
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import NoUniqueMode
from bayescheck.inputs.seeds import stream


@dataclass(frozen=True, eq=False)
class _Weighted[T]:
    components: tuple[T, ...]
    log_weights: Floats

    @property
    def weights(self) -> Floats:
        return np.exp(self.log_weights)

    def _log_average(self, logs: Sequence[Floats]) -> Floats:
        return logsumexp(np.stack(logs, -1) + self.log_weights, axis=-1)

    def _chosen(self, choice: Any, draws: Sequence[Floats]) -> Floats:
        """From each component's draws, the ones that `choice` names."""
        return np.stack(draws)[choice, *np.indices(np.shape(choice), sparse=True)]


class MixedLaw(_Weighted[Marginal], Univariate):
    """A mixture of marginals."""

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.components[0].discrete

    def _average(self, values: Sequence[Floats]) -> Floats:
        # A weight that underflows is still not 0, so an infinite moment stays infinite.
        return np.stack(values, -1) @ np.maximum(self.weights, 1e-300)

    def _ends(self) -> list[tuple[Any, Any]]:
        return [
            c.support() if isinstance(c, Univariate) else (c.ppf(0), c.ppf(1))
            for c in self.components
        ]

    def support(self) -> tuple[Any, Any]:
        lowers, uppers = zip(*self._ends(), strict=True)
        return np.min(lowers, 0), np.max(uppers, 0)

    def centre(self) -> Floats:
        heaviest = self.components[self.log_weights.argmax()]
        return heaviest.centre() if isinstance(heaviest, Univariate) else heaviest.median()

    def mean(self) -> Floats:
        return self._average([c.mean() for c in self.components])

    def sd(self) -> Floats:
        mean = self.mean()
        with np.errstate(invalid="ignore"):
            variance = self._average(
                [c.sd() ** 2 + (c.mean() - mean) ** 2 for c in self.components]
            )
        return np.where(np.isfinite(mean), np.sqrt(variance), np.inf)[()]

    def mode(self) -> Floats:
        return elementwise_mode(self, self.components, [e for ends in self._ends() for e in ends])

    def _logpdf(self, x: Floats) -> Floats:
        return self._log_average([c.logpdf(x) for c in self.components])

    def _cdf(self, x: Floats) -> Floats:
        return np.stack([c.cdf(x) for c in self.components], -1) @ self.weights

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> ArrayLike:
        size = shape[: len(shape) - np.ndim(self.centre())]
        choice = rng.choice(len(self.components), size, p=self.weights)
        return self._chosen(choice, [c.sample(size, rng) for c in self.components])


class MixedPosterior(_Weighted[Any], Posterior):
    """A mixture of joint distributions over the same names."""

    @property
    def marginals(self) -> dict[str, Marginal]:
        return {
            name: MixedLaw(tuple(c[name] for c in self.components), self.log_weights)
            for name in self.components[0].names
        }

    def joint_logpdf(self, point: Mapping[str, ArrayLike]) -> Floats:
        return self._log_average([c.joint_logpdf(point) for c in self.components])

    def joint_sample(self, size: Size, rng: np.random.Generator) -> Point:
        choice = rng.choice(len(self.components), as_shape(size), p=self.weights)
        draws = [c.joint_sample(size, rng) for c in self.components]
        return {name: self._chosen(choice, [d[name] for d in draws]) for name in self.names}

    def joint_mode(self) -> Point:
        """By climbing from each component's mode, and from halfway between each pair."""
        rng = stream(0, "mode")
        shapes = {name: value.shape for name, value in self.joint_sample((), rng).items()}
        if list(shapes.values()) == [()]:
            return super().joint_mode()
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes.values()])

        def flat(point: Point) -> Floats:
            rows = [np.reshape(point[n], (-1, np.prod(s, dtype=int))) for n, s in shapes.items()]
            return np.concatenate(rows, axis=1)

        def named(rows: Floats) -> Point:
            parts = zip(shapes.items(), np.split(rows, ends[:-1], axis=1), strict=True)
            return {name: part.reshape(-1, *shape) for (name, shape), part in parts}

        whole, starts = self[self.names[0]].discrete, []
        for component in self.components:
            draws = component.joint_sample(100 + 20 * ends[-1], rng)
            logp, cloud = component.joint_logpdf(draws), flat(draws)
            steps = _transfers(ends[-1]) if whole else _axes(cloud[logp >= np.median(logp)])
            try:
                starts.append((flat(component.joint_mode())[0], steps))
            except NoUniqueMode:
                if not whole and np.ptp(logp) > 1e-9:  # poles, which the mixture inherits
                    raise
                starts.append((cloud[logp.argmax()], steps))
        if not whole:
            starts += [((a + b) / 2, steps) for (a, steps), (b, _) in combinations(starts, 2)]
        mode = highest(lambda rows: self.joint_logpdf(named(rows)), starts, whole)
        return {name: value[0] for name, value in named(mode[None]).items()}


def _axes(cloud: Floats) -> Floats:
    """The principal axes of draws. Steps along them stay on a simplex, or stay symmetric."""
    unit = cloud.std(0)
    _, lengths, axes = np.linalg.svd((cloud - cloud.mean(0)) / unit, full_matrices=False)
    return (lengths[:, None] * axes * unit)[lengths > 1e-9 * lengths[0]] / np.sqrt(len(cloud))


def _transfers(categories: int) -> Floats:
    """The steps that move one count from a category to another."""
    return np.array([a - b for a, b in combinations(np.eye(categories), 2)])
