"""What `integrate` returns, by whichever route."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayescheck.analytic.distributions.base import as_shape
from bayescheck.analytic.distributions.numerical import element_of
from bayescheck.analytic.optimize import Maximum, ranked
from bayescheck.analytic.posterior import Marginal, Point, Posterior, Rng, Size
from bayescheck.inputs.arrays import Floats, numbers
from bayescheck.inputs.errors import InputError, NotConverged
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import costs, points
from bayescheck.validation.importance.sampling import least_cost
from bayescheck.validation.marginalised.density import Marginalised
from bayescheck.validation.modes.bulk import Bulk
from bayescheck.validation.modes.map import polished
from bayescheck.validation.quadrature.averaged import Averaged
from bayescheck.validation.quadrature.integrate import OnDemand
from bayescheck.validation.quadrature.integrated import Integrated
from bayescheck.validation.quadrature.lattice import Trapezoid
from bayescheck.validation.quadrature.modes import only_mode
from bayescheck.validation.quadrature.posterior import Quadrature
from bayescheck.validation.reference.restored import Restored
from bayescheck.validation.reference.summary import Summary
from bayescheck.validation.results.display import Block, Displayable, Heading, plain
from bayescheck.validation.results.labels import datatree
from bayescheck.validation.results.wording import listed

_LARGEST_DRAWN = 1000  # elements of a Deterministic that comes with each draw


class Integral(Posterior, Displayable):
    """The posterior of a model, from the integral of its own density.

    `posterior[name]` is the marginal of a free variable, of a Deterministic, or of one element by a
    label such as `"beta[age]"`.

    Attributes
    ----------
    log_evidence
        The log of that integral.
    caveat
        Why that may not be the log probability of the data, as under an improper prior; or empty.
    error, quantile_error
        Bounds on the error of the log evidence and, in posterior sds, of the free variables' means
        and sds; and on that of their cdfs and central quantiles. See also `error_of`.
    method
        What was done, in a sentence.
    exact
        Whether there is no chance in it.
    evaluations
        How many times a density was evaluated to reach it.
    """

    def __init__(self, whole: Bulk, rest: Integrated, exhaustive: bool = False) -> None:
        """`rest` is the integral over all the variables, or over those that were not removed.

        If `exhaustive`, quadrature over all of them gives whatever `rest` cannot.
        """
        self.exhaustive = exhaustive
        # Not `whole` itself, which may be a `Reference` that holds this integral.
        self._bulk = Bulk(whole.density, whole.seed, whole.starts)
        self._density, self.rest = whole.density, rest
        self.log_evidence, self.evaluations = rest.log_evidence, rest.evaluations
        self.exact, self.caveat = rest.exact, whole.density.caveat
        self.removed = tuple(n for n in self._density.shapes if n not in rest.density.shapes)
        done = rest if isinstance(rest, Quadrature) and not self.removed else None
        self._nested = OnDemand(self._bulk, done)
        self._restored = Restored(self._bulk, rest, self._nested if exhaustive else None)
        if exhaustive and isinstance(rest, Trapezoid):
            rest.stand_for(self._nested)

    @property
    def method(self) -> str:
        marginalised, left = self._restored.marginalised, [*self.rest.density.shapes]
        if not marginalised:
            return f"Posterior by {self.rest.method}."
        then = f", and {listed(left)} by {self.rest.method}" if left else ""
        return f"Posterior with {marginalised.method}{then}."

    # Marginals

    @cached_property
    def marginals(self) -> Mapping[str, Marginal]:
        return {name: self._restored[name] for name in self.names}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._density.shapes)

    @property
    def deterministics(self) -> dict[str, tuple[int, ...]]:
        """The shape of each of the model's Deterministics."""
        return self._restored.deterministics

    def _locate(self, label: str) -> tuple[str, tuple[int, ...] | None]:
        """The variable that a label names, and the element if it names one."""
        if label in self._density.shapes or label in self.deterministics:
            return label, None
        names, elements = [*self.names, *self.deterministics], self._restored.elements
        if not (elements and str(label).startswith(tuple(f"{name}[" for name in names))):
            raise InputError(f"no parameter is named {label!r}; there are {listed(names, 20)}")
        name, (column,) = elements.find(label, "posterior[...]")
        return name, tuple(map(int, np.unravel_index(column, elements.shapes[name])))

    def __getitem__(self, name: str) -> Marginal:
        name, index = self._locate(name)
        return self._restored[name] if index is None else element_of(self._restored[name], index)

    @cached_property
    def laws(self) -> dict[str, Marginal]:
        """The marginal of each single element, by a label such as `beta[1]`."""
        return {
            points.label(name, index): element_of(self._restored[name], index)
            for name, shape in self._density.shapes.items()
            for index in np.ndindex(shape)
        }

    @property
    def rows(self) -> dict[str, Marginal]:
        """The same marginals by the model's coords, such as `beta[age]`, as tables show them."""
        return dict(zip(self._density.labels, self.laws.values(), strict=True))

    # Errors

    @property
    def knows_every_law(self) -> bool:
        """Whether no free variable's marginal rests on draws, or has moments out of reach."""
        finite = (np.isfinite(self[name].sd()).all() for name in self.removed)
        return all(map(self._restored.knows, self.names)) and all(finite)

    @property
    def evidence_error(self) -> float:
        left = self.rest.density
        return self.rest.error + (2 * left.error if isinstance(left, Marginalised) else 0)

    def error_of(self, name: str, quantiles: bool = False) -> float:
        """`error` or `quantile_error` for one variable, which may be a Deterministic."""
        law = self._restored[self._locate(name)[0]]
        if not isinstance(law, Averaged):
            return self.evidence_error
        own = max(law.error, law.quantile_error if quantiles else 0)
        # Replicates measure the whole error; two rules share that of the panels under them.
        shared = self.evidence_error - (0 if self.exact else min(own, self.rest.error))
        return own + shared

    def has_chance(self, name: str, quantiles: bool = False) -> bool:
        """Whether that error is a statistical one."""
        law = self._restored[self._locate(name)[0]]
        return isinstance(law, Averaged) and (law.nodes if quantiles else law.moments).random

    @cached_property
    def error(self) -> float:
        return max([self.evidence_error, *map(self.error_of, self.removed)])

    @cached_property
    def quantile_error(self) -> float:
        return max(self.error_of(name, quantiles=True) for name in self.names)

    # The joint posterior

    @cached_property
    def _cloud(self) -> tuple[Point, Floats]:
        if self.exhaustive:
            return (self._nested() if self.removed else self.rest).weighted()
        nodes, point = self._restored.cloud()
        return point, nodes.weights

    @property
    def points(self) -> Point:
        """Nodes at which a smooth function's average, by `weights`, is its posterior mean.

        With variables integrated out each has a draw of those, so such an average has chance in it.
        """
        return self._cloud[0]

    @property
    def weights(self) -> Floats:
        return self._cloud[1]

    @quiet()
    def representatives(self, most: int) -> tuple[Point, NDArray[np.intp]]:
        """Points picked in proportion to the posterior, and how many picks each one got."""
        point, weights = self.rest.weighted()
        rows = np.searchsorted(np.cumsum(weights), (np.arange(most) + 0.5) / most)
        rows, counts = rows.clip(max=len(weights) - 1), np.ones(most, np.intp)
        if not self.removed:
            rows, counts = np.unique(rows, return_counts=True)
        rng = self._bulk.rng("representatives")
        return self._restored.completed(points.take(point, rows), len(rows), rng), counts

    @cached_property
    @quiet()
    def _maxima(self) -> list[Maximum]:
        if self.exhaustive:
            on_a_lattice = isinstance(self.rest, Trapezoid) and self.rest.only_maximum()
            return [on_a_lattice] if on_a_lattice else self._nested().maxima
        density = self._density
        found = [replace(polished(density, m), slack=1e-8) for m in self._bulk.local_modes[:32]]
        if density.discrete or not max(found, key=lambda maximum: maximum.logp).smooth:
            raise NotConverged(
                "the joint mode is not known: the density has discrete variables, or is highest "
                "at a bound or down a funnel. Use the means or medians"
            )
        return ranked(maximum for maximum in found if maximum.smooth)

    def _point(self, maximum: Maximum) -> Point:
        point = self._density.constrain(maximum.centre[None], maximum.state)
        return {name: values[0].astype(float) for name, values in point.items()}

    @property
    def modes(self) -> list[Point]:
        """The local maxima of the joint density, highest first."""
        return [self._point(maximum) for maximum in self._maxima]

    def joint_mode(self) -> Point:
        return only_mode(self._maxima, self._point, "the density")

    def logpdf(self, x: ArrayLike | None = None, /, **point: ArrayLike) -> Floats:
        known = self.deterministics if len(point) > len(self.names) else ()
        return super().logpdf(x, **{n: value for n, value in point.items() if n not in known})

    def joint_logpdf(self, point: Mapping[str, ArrayLike]) -> Floats:
        shapes, leads = self._density.shapes, []
        values = {name: numbers(point[name], name) for name in shapes}
        for name, shape in shapes.items():
            leads.append(values[name].shape[: values[name].ndim - len(shape)])
            if values[name].shape != leads[-1] + shape:
                raise InputError(f"{name} has shape {values[name].shape}, but must end in {shape}")
        batch = np.broadcast_shapes(*leads)
        rows = {n: np.broadcast_to(values[n], batch + s).reshape(-1, *s) for n, s in shapes.items()}
        with quiet():
            logp = self._density.logp(rows) - self.log_evidence
        for name in self._density.discrete:
            logp[(rows[name] % 1).reshape(len(logp), -1).any(axis=1)] = -np.inf
        return logp.reshape(batch)[()]

    @quiet()
    def joint_sample(self, size: Size, rng: np.random.Generator) -> Point:
        shape = as_shape(size)
        drawn = self.rest.draws(prod(shape), rng)
        point = self._restored.completed(drawn, prod(shape), rng)
        return {name: x.reshape(shape + x.shape[1:])[()] for name, x in point.items()}

    def sample(self, size: Size = (), rng: Rng = None) -> Any:
        """Independent draws. A dict of several variables has the Deterministics too."""
        draws = super().sample(size, rng)
        return self._with_deterministics(draws, as_shape(size)) if len(self.names) > 1 else draws

    def _with_deterministics(self, draws: Point, size: tuple[int, ...]) -> Point:
        names = [n for n, shape in self.deterministics.items() if prod(shape) <= _LARGEST_DRAWN]
        rows = {n: np.reshape(draws[n], (prod(size), *s)) for n, s in self._density.shapes.items()}
        values = self._restored.values(names, rows)
        return draws | {name: x.reshape(size + x.shape[1:])[()] for name, x in values.items()}

    def _datatree(self, draws: Point) -> Any:
        draws = self._with_deterministics(draws, draws[self.names[0]].shape[:2])
        return datatree(self._density.coords, draws, {}, self._density.data)

    # Display

    def blocks(self) -> Iterator[Block]:
        yield Heading(self.method[:-1])
        cheap = least_cost(self.rest.density) < costs.CLOUD / 2
        shapes = {**self._density.shapes, **(self.deterministics if cheap else {})}
        yield from Summary(self._density.coords, shapes, self._restored.__getitem__).blocks(
            self.error
        )
        mass = f"Log evidence {self.log_evidence:.10g}"
        if self.caveat:
            mass = f"Log integral {self.log_evidence:.10g} (no evidence: {self.caveat})"
        yield f"{mass}. Error at most {self.error:.1e} sd."

    def to_dict(self) -> dict[str, Any]:
        summary = Summary(self._density.coords, self._density.shapes, self._restored.__getitem__)
        found = {"log_evidence": self.log_evidence, "caveat": self.caveat, "error": self.error}
        found |= {"method": self.method, "evaluations": self.evaluations}
        return plain({"parameters": summary.rows(), **found})
